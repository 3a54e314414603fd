"""Files that are too large for their flag, and running out of memory or threads."""

import resource
import subprocess

import numpy as np
import pytest
from programs import BIN_DIR

GIB = 1 << 30


def save_sparse(path, dtype, shape, **options):
    """A .npy file of zeros that takes no disk."""
    np.lib.format.open_memmap(path, "w+", dtype, shape, **options)


@pytest.fixture
def run_limited(posenc, tmp_path):
    """Expects exit code 2 and one line, under limits on memory and on file size."""
    program = (BIN_DIR / "posenc").read_bytes()
    if b"__asan_init" in program or b"__tsan_init" in program:
        pytest.skip("a sanitizer cannot start under a limit on address space")

    def run(command, program="posenc", memory=GIB, stack=1 << 20):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        result = subprocess.run(
            [BIN_DIR / program, *command.split()],
            cwd=tmp_path,
            env={**posenc.env, "MALLOC_ARENA_MAX": "1"},
            preexec_fn=limit,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
        return result.stderr

    np.save(tmp_path / "x.npy", np.ones((2, 3, 4), np.float32))
    return run


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("int64", (1 << 27,)), ("float32", (1 << 28,)), ("int32", (1 << 18, 1024))],
)
@pytest.mark.parametrize(
    "command",
    [
        "encode x.npy --starts",
        "encode x.npy --positions",
        "table --rotary --dim 8 --pairing half --length 1 --frequencies",
        "diagnose x.npy --positions",
        "diagnose x.npy --before x.npy --starts",
        "plot --dim 4 -o a.svg --positions",
        "plot x.npy -o a.svg --index",
        "plot x.npy -o a.svg --index 0 --rows 0:2 --positions",
        "positions --segments",
        "positions --segments 2,2 --offsets",
        "embed --vocab v --dim 4 --tokens 1,2 --starts",
        "table --length 1 --spec",
        "table --length 1 --model",
        "embed --vocab v --text a --words",
    ],
)
def test_a_large_file_is_refused_before_it_is_loaded(
    posenc, run_limited, tmp_path, command, dtype, shape
):
    if "--starts" in command and "--vocab" in command:
        posenc(*"store create --name v --as token --length 4 --dim 4".split())
    save_sparse(tmp_path / "large.npy", dtype, shape)
    error = run_limited(f"{command} large.npy")
    assert command.split()[-1] in error and "memory" not in error


@pytest.mark.parametrize("shape", [(1 << 27, 2), (1 << 29,)])
def test_a_table_refuses_positions_from_their_shape(run_limited, tmp_path, shape):
    save_sparse(tmp_path / "large.npy", "float32", shape)
    error = run_limited("table --dim 4 --positions large.npy")
    assert "--positions" in error and "memory" not in error


def test_too_many_frequencies_never_reach_a_server(posenc, tmp_path):
    command = "table --rotary --pairing half --length 1 --frequencies f.npy".split()
    save_sparse(tmp_path / "f.npy", "float32", (1 << 24,))
    error = posenc.fails(*command, "--dim", 8, "--server", "unix:absent")
    assert "--frequencies" in error and "at most 32768" in error
    np.save(tmp_path / "f.npy", np.ones(32768))
    assert "[1, 2, 32768]" in posenc(*command, "--dim", 65536)


@pytest.mark.parametrize(
    ("command", "rows", "cause"),
    [
        ("diagnose large.npy", 1 << 19, "limit of 1 GiB"),
        ("diagnose large.npy --against large.npy", 3 << 16, "--against"),
        ("plot large.npy --kind error -o a.svg", 1 << 19, "limit of 1 GiB"),
        ("plot large.npy -o a.svg", 1 << 23, "a plot's limit"),
        ("store publish large.npy --name t", 3 << 20, "8 GiB"),
    ],
)
def test_a_fortran_order_file_past_a_limit_is_not_reordered(
    run_limited, tmp_path, command, rows, cause
):
    # Reordering it would break the limit on file size, with another error.
    save_sparse(tmp_path / "large.npy", "float32", (rows, 1024), fortran_order=True)
    assert cause in run_limited(command)


def test_running_out_of_memory_is_one_line(run_limited, tmp_path):
    save_sparse(tmp_path / "large.npy", "int64", (1 << 28,))
    error = run_limited("table --dim 4 --positions large.npy -o out.npy")
    assert error.startswith("posenc: out of memory")
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("room_for_threads", [0, 1, 3])
def test_running_out_of_threads_is_one_line(run_limited, room_for_threads):
    # Each thread's stack is as large as the limit on the first one's.
    memory = (4 * room_for_threads + 2) * GIB
    error = run_limited("--listen 127.0.0.1:0", "posenc-server", memory, stack=4 * GIB)
    assert error.startswith("posenc-server: cannot start a thread")


def test_a_client_with_no_threads_does_not_hang(run_limited, start_server):
    command = f"table --dim 4 --length 2 --server {start_server().address}"
    assert "cannot start a thread" in run_limited(
        command, memory=2 * GIB, stack=4 * GIB
    )
