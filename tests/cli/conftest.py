"""Run the command in this process, as its entry point does."""

import json
import shlex
import sys
from dataclasses import dataclass

import pytest

from cubelike.cli.app import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    def refused(self, *words):
        """Check for one message, holding these words, and no result."""
        assert (self.code, self.out, self.err.count("\n")) == (1, "", 1), self
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """A function of a command line, which runs in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["cubelike", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Outcome(exit_.value.code or 0, *capsys.readouterr())

    return run
