"""A stock Connect client calls GetRows. `./dev examples` installs it first."""

import json
import os
import subprocess

from http_calls import Http, paper_table
from programs import ROOT

TOKEN = "a-token-for-the-example"


def test_a_connect_client_gets_rows_and_understands_errors(start_server, tmp_path):
    (tmp_path / "tokens").write_text(f"read {TOKEN}\n")
    web = Http(start_server("--http-listen", "127.0.0.1:0", "--token-file", "tokens"))

    def run(token):
        return subprocess.run(
            ["node", ROOT / "client/examples/node/http.js"],
            env=os.environ | {"POSENC_URL": web.url, "POSENC_TOKEN": token},
            capture_output=True,
            text=True,
            timeout=120,
        )

    result = run(TOKEN)
    assert result.returncode == 0, result.stderr
    as_json, as_binary = map(json.loads, result.stdout.splitlines())
    assert as_json == as_binary == paper_table(3, 4).ravel().tolist()
    assert "[unauthenticated] the token is not one of" in run(TOKEN[::-1]).stderr
