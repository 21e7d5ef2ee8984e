"""What a first run compiles. `benchmarks/bench_first_run.py` has the times."""

import gc
import subprocess
import sys

import numba
import numpy as np
import pytest

import foldwise as fw
from foldwise.core.jit import Kernel, kernel
from tests.tables import made_up

# Together these take most of the 5 s that a first run may add. Time any other before it joins them.
AFFORDABLE = {"_minimise", "_bin", "_add_leaves", "_replay"}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_small_selection_calls_few_kernels_with_one_signature_each(task, monkeypatch, small_forests):
    called, call = set(), Kernel.__call__

    def noting(self, *arguments):
        kinds = [(a.dtype, a.ndim, a.flags.c_contiguous, a.flags.writeable) for a in arguments if np.ndim(a)]
        called.add((self.__name__, *kinds))
        return call(self, *arguments)

    monkeypatch.setattr(Kernel, "__call__", noting)
    fw.select(made_up(task, rows=120), "y", cv=2, effort=0.25, jobs=1).predict(made_up(task, rows=5, seed=1))
    names = [name for name, *_ in called]
    assert {"_minimise", "_add_leaves"} <= set(names) <= AFFORDABLE
    assert len(names) == len(set(names))


def test_the_small_commands_load_no_compiler(credit_csv):
    code = f"""
import sys
from foldwise.cli.entry import exit_code
credit = {str(credit_csv)!r}
assert exit_code(["evaluate", credit, "--target", "Price", "--pred", "Amount"]) == 0
assert exit_code(["drift", credit, credit]) == 0
sys.exit(str(sorted({{"altair", "llvmlite", "pydantic", "scipy.stats", "sklearn", "sqlglot"}} & set(sys.modules))))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "[]\n"


def test_a_kernel_runs_with_nowhere_to_cache_it(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator", raising=False)
    assert kernel(lambda x: 2 * x)(21) == 42
    assert gc.isenabled()
