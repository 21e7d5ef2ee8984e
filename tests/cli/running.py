"""The command, run in this process or in a real one."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "foldwise"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Ended:
    code: int
    out: str
    err: str

    @property
    def document(self):
        def refuse(word):
            raise AssertionError(f"{word} is not JSON")

        assert self.code in (0, 3), self.err
        return json.loads(self.out, parse_constant=refuse)

    @property
    def refusal(self):
        assert (self.code, self.out) == (2, ""), self.err
        assert len(self.err.splitlines()) == 1
        return self.err


def start(line, env=None, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(
        [*COMMAND, *shlex.split(line)], env=os.environ | ONE_THREAD | (env or {}), **streams | options
    )


def finish(process, given=None):
    try:
        out, err = process.communicate(given, timeout=180)
    finally:
        process.kill()
    return Ended(process.returncode, out, err)
