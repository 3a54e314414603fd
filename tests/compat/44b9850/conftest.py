import os

import pytest

pytest.register_assert_rewrite("harness", "formulas")

import harness  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def own_environment(tmp_path_factory):
    """Keeps the developer's settings, store and cache out of the tests."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("POSENC_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.chdir(home)
        yield patch


@pytest.fixture(scope="module")
def server(own_environment):
    with harness.Server() as server:
        yield server
