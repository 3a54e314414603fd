"""What is particular to the engine in this process."""

import inspect
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import posenc
import pytest
from expected import (
    LLAMA,
    assert_rounded,
    assert_same,
    normal,
    run_python,
    sinusoids,
)
from programs import ENGINE_DIR

pytestmark = pytest.mark.usefixtures("engine")

PAPER = posenc.Sinusoidal(8)
WIDE = posenc.Sinusoidal(1024)

# With 64 columns of bfloat16, this is 2 GiB. The tests stop long before the end.
MANY_ROWS = 2**24


def test_the_extension_exports_only_its_init_function():
    extension = ENGINE_DIR / "_posenc_native/engine.abi3.so"
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", extension])
    assert symbols.split() == [b"PyInit_engine"]


def test_it_needs_no_program_no_grpc_and_no_disk(tmp_path):
    code = """
        import sys, posenc
        posenc.table(posenc.Sinusoidal(8), range(1000))
        posenc.resolve_model({"model_type": "llama"})
        print("grpc" in sys.modules)
    """
    assert run_python(code, env=os.environ | {"PATH": ""}) == "False"
    assert list(tmp_path.iterdir()) == []


def test_the_functions_are_the_client_s_methods():
    table = posenc.table(PAPER, range(40))
    assert_rounded(table, sinusoids(range(40), 8))
    assert_same(posenc.encode(np.zeros_like(table), PAPER), table)
    assert posenc.resolve_model(LLAMA).base == 500000
    assert posenc.diagnose(table[1:], PAPER).findings[0].code == "position_offset"
    assert "<svg" in posenc.plot(table).svg
    assert next(iter(inspect.signature(posenc.table).parameters)) == "spec"
    assert pickle.loads(pickle.dumps(posenc.table)) is posenc.table


def test_the_same_functions_call_a_server_once_it_has_an_address(relay, monkeypatch):
    here = posenc.table(PAPER, range(3))
    monkeypatch.setenv("POSENC_SERVER", relay.address)
    assert_same(posenc.table(PAPER, range(3)), here)
    assert relay.methods() == ["GetTable"]


def test_the_store_is_the_programs_own(cli, monkeypatch, tmp_path):
    posenc.Client().store.publish("first", normal(2, 4))
    assert "first@1" in cli("store", "list")
    monkeypatch.setenv("POSENC_STORE", str(tmp_path / "other"))
    posenc.Client().store.publish("second", normal(2, 4))
    assert "second@1" in cli("store", "list", "--store", tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "value"),
    [("POSENC_THREADS", "0"), ("POSENC_THREADS", "²"), ("POSENC_CACHE_SIZE", "big")],
)
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(posenc.InvalidArgumentError, match=f"{name}.*{value}"):
        posenc.table(PAPER, range(3))


def test_the_cache_s_size_is_a_variable(monkeypatch):
    monkeypatch.setenv("POSENC_CACHE_SIZE", "3MiB")
    assert posenc.Client().server_info().cache.capacity_bytes == 3 << 20


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_neither_the_input_nor_the_result_is_copied(local):
    x, out = np.zeros((2, 4096, 1024), "f4")
    assert peak_bytes(lambda: local.table(WIDE, range(4096), out=out)) < 100_000
    assert peak_bytes(lambda: local.encode(x, WIDE, out=out)) < 100_000
    assert peak_bytes(lambda: local.encode(x, WIDE)) < x.nbytes + 100_000


def test_a_tensor_is_not_copied(local, torch):
    x, out = torch.zeros(2, 4096, 1024, dtype=torch.bfloat16)
    assert peak_bytes(lambda: local.encode(x, WIDE, out=out)) < 100_000


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_long_table_which_leaves_other_threads_free(threads):
    code = f"""
        import os, signal, threading, time, numpy, posenc
        out = numpy.zeros(({MANY_ROWS}, 64), "u2")

        def interrupt():  # It runs only if the GIL is released.
            while not out[1].any():
                time.sleep(0.001)
            counts = []
            while len(counts) < 20 or max(counts) < {threads}:
                counts.append(count_threads() - before)
                time.sleep(0.001)
            print(max(counts))
            os.kill(os.getpid(), signal.SIGINT)

        def count_threads():
            return len(os.listdir("/proc/self/task"))

        # A shell's background job starts with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before = count_threads()
        threading.Thread(target=interrupt, daemon=True).start()
        try:
            posenc.table(posenc.Sinusoidal(64), range(len(out)), out=out)
        except KeyboardInterrupt:
            print(out[-1].any(), len(posenc.table(posenc.Sinusoidal(2), [1])))
    """
    env = os.environ | {"POSENC_THREADS": str(threads)}
    assert run_python(code, env=env).split() == [str(threads), "False", "1"]


def test_the_timeout_and_closing_stop_a_call():
    table = posenc.Sinusoidal(64), range(MANY_ROWS), "bfloat16"
    with pytest.raises(posenc.DeadlineExceededError, match="raise the timeout"):
        posenc.Client(timeout=0.01).table(*table, framework="raw")
    client = posenc.Client()
    with pytest.raises(posenc.FailedPreconditionError, match="closed"):
        client.table(WIDE, range(4096), progress=lambda *_: client.close())


def test_a_stream_may_be_read_slower_than_the_timeout():
    stream = posenc.Client(timeout=0.5).iter_table(WIDE, range(600))
    first = next(stream)
    threading.Event().wait(0.6)
    assert_rounded(np.concatenate([first, *stream]), sinusoids(range(600), 1024))


def test_an_interrupted_upload_leaves_no_file(local, tmp_path):
    def interrupt(done, _total):
        if done > 1 << 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept_traceback:  # noqa: F841
        local.store.publish("t", normal(1024, 1024), progress=interrupt)
    sizes = [path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()]
    assert max(sizes) < 1000 and local.store.list() == []


def test_a_table_larger_than_the_machine_raises(local, monkeypatch):
    monkeypatch.setattr("posenc._native._resources", lambda _: (1, 100 << 20))
    with pytest.raises(posenc.OutOfMemoryError, match="0.125 GiB.*iter_table"):
        local.table(WIDE, range(32768))


def test_a_huge_view_is_checked_before_it_is_copied(local):
    x = np.broadcast_to(np.float32(1), (2**20, 2**20, 8))
    with pytest.raises(posenc.InvalidArgumentError, match="limit of 64 GiB"):
        local.encode(x, PAPER)


def test_a_client_that_the_first_release_pickled_runs_here(monkeypatch):
    monkeypatch.setenv("PATH", "")
    pickled = pickle.dumps(posenc.Client(), protocol=0)
    released = pickled.replace(
        b"_transport\nopen_transport", b"_connection\nConnection"
    )
    assert released != pickled
    assert_rounded(pickle.loads(released).table(PAPER, [1]), sinusoids([1], 8))


def test_running_out_of_memory_or_threads_never_aborts():
    code = """
        import resource, numpy, posenc
        spec = posenc.Sinusoidal(1024)
        table = posenc.table(spec, range(16384))
        out = numpy.empty_like(table)
        size = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (size + (6 << 20),) * 2)
        for call in (
            lambda: posenc.table(spec, range(2**20)),
            lambda: posenc.diagnose(table, spec),
        ):
            try:
                call()
            except MemoryError as error:
                print(isinstance(error, posenc.Error))
        posenc.table(spec, range(16384), out=out)
        print(out.data.cast("B") == table.data.cast("B"))
    """
    env = os.environ | {"POSENC_THREADS": "16", "MALLOC_ARENA_MAX": "1"}
    assert run_python(code, env=env).split() == ["True"] * 3


def test_the_thread_s_rounding_mode_changes_no_bit(local):
    code = """
        import ctypes, platform, sys, posenc
        upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
        libm = ctypes.CDLL("libm.so.6")
        assert libm.fesetround(upward) == 0
        table = posenc.table(posenc.Sinusoidal(1024), range(1024))
        assert libm.fegetround() == upward
        sys.stdout.write(table[::64].tobytes().hex())
    """
    table = np.frombuffer(bytes.fromhex(run_python(code)), "f4").reshape(16, 1024)
    assert_rounded(table, sinusoids(range(0, 1024, 64), 1024))


BUSY = """
    import itertools, os, sys, threading, numpy, posenc
    client, x = posenc.Client(), numpy.zeros((2048, 256), "f4")

    def work(step):
        spec = posenc.Sinusoidal(256, base=100 + step)
        assert (client.encode(x, spec) == client.table(spec, range(2048))).all()

    def keep_working():
        for step in itertools.count():
            work(step)

    for _ in range(2):
        threading.Thread(target=keep_working, daemon=True).start()
"""


def test_a_child_that_is_forked_in_the_middle_of_a_call_works():
    code = f"""{BUSY}
    for step in range(30):
        work(step)
        if os.fork() == 0:
            for next_step in range(step, step + 3):
                work(next_step)
            os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(code).split() == ["0"] * 30


def test_python_exits_cleanly_while_daemon_threads_are_in_a_call():
    for _ in range(3):
        assert run_python(f"{BUSY}\n    work(0); print('done')") == "done"


def test_forked_children_publish_side_by_side(local):
    code = """
        import os, numpy, posenc
        client = posenc.Client()
        client.store.publish("t", numpy.zeros((1, 1)))
        for child in range(4):
            if os.fork() == 0:
                for _ in range(5):
                    client.store.publish("t", numpy.full((64, 4096), child + 1.0))
                os._exit(0)
        print(*(os.wait()[1] for _ in range(4)))
    """
    assert run_python(code) == "0 0 0 0"
    firsts = [local.table(version.spec)[0, 0] for version in local.store.list()]
    assert sorted(firsts) == [0, *np.repeat([1, 2, 3, 4], 5)]


def test_forked_data_loader_workers_encode(torch, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(f"""if True:{BUSY}
    import functools, torch
    spec = posenc.Sinusoidal(8)
    table = posenc.table(spec, range(3), framework="torch")
    loader = torch.utils.data.DataLoader(
        torch.zeros(4, 3, 8), batch_size=None, num_workers=2,
        collate_fn=functools.partial(posenc.encode, spec=spec),
        multiprocessing_context="fork")
    print([torch.equal(item, table) for item in loader])
    """)
    output = subprocess.check_output([sys.executable, script], text=True, timeout=300)
    assert output == "[True, True, True, True]\n"
