"""The check that the build runs on every include."""

import subprocess

import pytest
from programs import ROOT


@pytest.mark.parametrize(
    ("source", "header", "is_allowed"),
    [
        ("core/engine/calls/a.cc", "core/base/text.h", True),
        ("client/cpp/a.cc", "wire/byte_buffers.h", True),
        ("client/cpp/in_process/a.cc", "core/engine/engine.h", True),
        ("core/store/a.h", "core/encodings/encoding.h", False),
        ("core/numerics/waves/a.cc", "core/formats/npy.h", False),
        ("core/engine/a.cc", "wire/byte_buffers.h", False),
        ("client/cpp/a.cc", "core/engine/engine.h", False),
        ("client/cpp/a.cc", "client/cpp/in_process/in_process.h", False),
        ("client/cli/a.cc", "server/server.h", False),
        ("core/unlisted/a.cc", "core/base/text.h", False),
    ],
)
def test_only_includes_that_point_down_pass(tmp_path, source, header, is_allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    script = ROOT / "cmake" / "CheckIncludes.cmake"
    result = subprocess.run(
        ["cmake", f"-DROOT={tmp_path}", "-P", script], capture_output=True, text=True
    )
    assert (result.returncode == 0) == is_allowed
    assert is_allowed or source in result.stderr
