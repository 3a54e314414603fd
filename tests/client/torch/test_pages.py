"""The guide's PyTorch examples run, and it shows what the experiment measured."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
from programs import ROOT


@pytest.mark.parametrize(
    ("name", "examples"), [("pytorch", 5), ("transformers", 1), ("audit", 3)]
)
def test_the_examples_of_a_page_run(server, cli, name, examples):
    page = (ROOT / f"docs/guide/{name}.md").read_text("utf-8")
    blocks, names = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL), {}
    assert len(blocks) >= examples
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                cli(*shlex.split(line)[1:])


@pytest.fixture
def experiment(monkeypatch, capsys):
    """Runs the experiment with these flags, and returns what it prints."""
    monkeypatch.syspath_prepend(ROOT / "tools/experiment")
    import run

    def call(*flags):
        monkeypatch.setattr(sys, "argv", ["run.py", "--output", ".", *map(str, flags)])
        run.main()
        return capsys.readouterr().out

    return call


def test_the_choosing_page_has_the_recorded_results(experiment):
    tables = experiment("--results", ROOT / "tools/experiment/results.json").split(
        "\n\n"
    )
    assert len(tables) == 3
    for table in tables:
        assert table in (ROOT / "docs/guide/choosing.md").read_text("utf-8")
    drawn = Path("choosing.svg").read_bytes()
    assert drawn == (ROOT / "docs/images/choosing.svg").read_bytes()


def test_a_short_experiment_runs_every_encoding(experiment, monkeypatch):
    monkeypatch.setattr("trial.TEST_STRINGS", 16)
    experiment("--seeds", 1, "--steps", 50)
    runs = json.loads(Path("results.json").read_text())
    assert len(runs) == 9
    for run in runs:
        assert run["accuracy"]["1x"]["recency"] > 0.4, "no better than guessing"


def test_the_answers_of_the_experiments_task(experiment):
    import task

    offset, recency = task.answers(torch.tensor([[9, 2, 7, 0, 8, 3]]))[0].T.tolist()
    none = task.NO_ANSWER
    assert offset == [none, none, none, 9, 2, 7]
    assert recency == [none, none, 2, 2, 0, 0]
