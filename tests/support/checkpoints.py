"""Writes and reads checkpoints with NumPy alone."""

import json
import struct

import numpy as np

DTYPES = {"float16": "F16", "float32": "F32", "float64": "F64", "int64": "I64"}
DTYPES |= {"int8": "I8", "int32": "I32"}

# NumPy has no bfloat16, so those values are read as their bits.
READ_AS = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "BF16": "<u2", "I64": "<i8"}


def random_rows(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def save_safetensors(path, tensors, hole_bytes=0, metadata=None):
    """With `hole_bytes`, a tensor of that size comes first and takes no disk."""
    header, end = {}, hole_bytes
    if metadata:
        header["__metadata__"] = metadata
    if hole_bytes:
        header["layers"] = {"dtype": "U8", "shape": [end], "data_offsets": [0, end]}
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": DTYPES[tensor.dtype.name],
            "shape": tensor.shape,
            "data_offsets": [end, end + tensor.nbytes],
        }
        end += tensor.nbytes
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.seek(hole_bytes, 1)
        for tensor in tensors.values():
            file.write(tensor.data)
    return path


def read_safetensors(path):
    """Returns the tensors by name, and the metadata."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        values = np.frombuffer(
            content[start + begin : start + end], READ_AS[entry["dtype"]]
        )
        tensors[name] = values.reshape(entry["shape"])
    return tensors, metadata


def save_model(folder, tensors, prefix="", **config):
    """Without `config`, the folder gets no config.json."""
    folder.mkdir()
    named = {prefix + name: tensor for name, tensor in tensors.items()}
    save_safetensors(folder / "model.safetensors", named)
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return folder
