"""Times ONNX Runtime's RotaryEmbedding, on one thread and with bound buffers."""

import numpy as np
import onnxruntime
import timer
from onnx import TensorProto, helper

OPSET = 23  # The first with this operator.


def session_for(heads):
    inputs = dict.fromkeys(("x", "cos", "sin"), TensorProto.FLOAT)
    inputs["positions"] = TensorProto.INT64
    graph = helper.make_graph(
        [helper.make_node("RotaryEmbedding", list(inputs), ["y"], num_heads=heads)],
        "rope",
        [helper.make_tensor_value_info(*item, None) for item in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    model = helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", OPSET)]
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def rotate(order):
    head_dim = order.spec["rotary"]["head_dim"]
    positions = np.arange(order.rows)
    angles = np.outer(positions, 10000.0 ** (-np.arange(0, head_dim, 2) / head_dim))
    x = np.fromfile(order.input, np.float32).reshape(1, order.rows, order.dim)
    inputs = {
        "x": x,
        "cos": np.cos(angles).astype(np.float32),
        "sin": np.sin(angles).astype(np.float32),
        "positions": positions[None],
    }
    out = np.zeros_like(x)
    session = session_for(order.dim // head_dim)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y", "cpu", 0, np.float32, out.shape, out.ctypes.data)

    def work(keep, _kept_alive=inputs):
        session.run_with_iobinding(binding)
        return out

    return work


if __name__ == "__main__":
    onnxruntime.disable_telemetry_events()
    timer.serve(f"ONNX Runtime {onnxruntime.__version__}", {"rotate": rotate})
