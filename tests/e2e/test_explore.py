"""`posenc explore` starts a server and a browser, and leaves no server behind."""

import contextlib
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from http_calls import Http, paper_table, table_request
from numpy.testing import assert_array_equal
from programs import BIN_DIR, eventually


@pytest.fixture
def explore(posenc, tmp_path):
    """Starts it with a browser that only writes its address to `opened`."""
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" >new && mv new opened\n')
    browser.chmod(0o700)
    posenc.env["BROWSER"] = str(browser)
    with contextlib.ExitStack() as stack:

        def start(*flags):
            process = posenc.start("explore", *flags, start_new_session=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            line = process.stdout.readline()
            assert line.startswith("The explorer is at "), process.stderr.read()
            return process, Http(url=line.split()[-1])

        yield start


def is_gone(web):
    with contextlib.suppress(ConnectionError), web.connect():
        return False
    return True


def test_it_opens_the_browser_and_stops_on_ctrl_c(explore, posenc, tmp_path):
    posenc.env |= {"POSENC_TOKEN_FILE": "for-a-shared-server", "POSENC_LISTEN": "no"}
    process, web = explore()
    assert web.address[0] == "127.0.0.1"
    eventually((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text() == web.url + "\n"
    assert b"<html" in web.request("GET", "/").ok()
    table = web.post("/v1/table", table_request(5, 4)).array()
    assert_array_equal(table, paper_table(5, 4))

    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == 0
    assert process.stderr.read() == ""
    assert is_gone(web)


def test_the_server_stops_if_the_command_is_killed(explore, tmp_path):
    process, web = explore("--no-browser")
    web.request("GET", "/").ok()
    process.kill()
    eventually(lambda: is_gone(web))
    assert not (tmp_path / "opened").exists()


def test_it_reads_the_user_s_store(explore, posenc, tmp_path):
    np.save(tmp_path / "rows.npy", paper_table(5, 4, start=7))
    posenc(*"store publish rows.npy --name mine".split())
    answer = explore()[1].post("/v1/table", {"spec": {"learned": {"name": "mine"}}})
    assert_array_equal(answer.array(), paper_table(5, 4, start=7))


def test_without_a_browser_it_says_so_and_goes_on(explore, posenc):
    posenc.env["BROWSER"] = "no-such-browser"
    process, web = explore()
    assert "open that address yourself" in process.stderr.readline()
    web.request("GET", "/").ok()


def test_a_port_in_use_is_one_line_that_names_the_flag(explore, posenc):
    address = explore()[1].url.removeprefix("http://")
    message = posenc.fails("explore", "--listen", address)
    assert message.startswith(f'posenc: --listen: cannot listen on "{address}": ')
    assert message.count("\n") == 1


def test_a_missing_server_is_named(tmp_path):
    alone = shutil.copy(BIN_DIR / "posenc", tmp_path)
    result = subprocess.run([alone, "explore"], capture_output=True, text=True)
    assert result.returncode == 2
    assert f"{tmp_path}/posenc-server" in result.stderr
