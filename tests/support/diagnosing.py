"""Runs `posenc diagnose` on arrays, for the end-to-end tests."""

import json

import numpy as np
import pytest

EXIT_CODES = {"ok": 0, "fault": 1, "unknown": 3}


class Answer(dict):
    """What `--json` printed."""

    @property
    def codes(self):
        return [finding["code"] for finding in self["findings"]]

    @property
    def first(self):
        return self["findings"][0]

    @property
    def text(self):
        messages = [finding["message"] for finding in self["findings"]]
        return "\n".join([self["summary"], *messages, *self["notes"]])


@pytest.fixture
def diagnose(posenc, tmp_path):
    """Takes the subject or its file's name, flags, and arrays by their flags."""

    def run(subject, *flags, **arrays):
        if not isinstance(subject, str):
            np.save(tmp_path / "subject.npy", subject)
            subject = "subject.npy"
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
            flags += ("--" + name.replace("_", "-"), f"{name}.npy")
        with posenc.start("diagnose", subject, "--json", *flags) as process:
            stdout, stderr = process.communicate(timeout=300)
        assert process.returncode != 2, stderr
        answer = Answer(json.loads(stdout))
        assert process.returncode == EXIT_CODES[answer["verdict"]]
        print(answer.text)
        return answer

    return run
