"""What a first run compiles. `benchmarks/bench_first_run.py` has the times."""

import gc
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import foldwise as fw
from foldwise.core.garbage import collection_paused
from foldwise.core.jit import Kernel
from foldwise.metrics.ranking import ordering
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
    monkeypatch.setattr(ordering, "_started", threading.Event())  # An earlier test may have started these kernels.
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


def test_a_kernel_cannot_make_an_array():
    """It keeps no counts of references, so the array would be freed too soon or never."""

    def copied(values):
        return values.copy()

    with pytest.raises(Exception, match=r"NRT|returning of array"):
        Kernel(copied)(np.ones(3))


def test_a_pause_that_ends_as_another_begins_leaves_the_collector_on(monkeypatch):
    first, is_enabled = collection_paused(), gc.isenabled
    first.__enter__()

    def asked_just_before_the_first_ends():
        answer = is_enabled()
        first.__exit__(None, None, None)
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", asked_just_before_the_first_ends)
        with collection_paused():
            pass
    enabled = gc.isenabled()
    gc.enable()
    assert enabled


READ_ONLY = """
import gc, os, subprocess, sys, tempfile
from foldwise.core import jit

@jit.kernel
def twice(x):
    return 2 * x

tempfile.tempdir = sys.argv[1]
print(twice(21), gc.isenabled(), "read" if twice._entry.stats.cache_hits else "compiled", flush=True)
if shared := jit.cache_environment():
    subprocess.run([sys.executable, *sys.argv], env=os.environ | shared, check=True)
"""


@pytest.mark.parametrize(("temporary", "ways"), [("temporary", ["compiled", "read"]), ("script.py", ["compiled"])])
def test_with_nowhere_to_cache_a_kernel_is_shared_through_a_temporary_folder_if_any(tmp_path, temporary, ways):
    (script := tmp_path / "script.py").write_text(READ_ONLY)
    (tmp_path / "temporary").mkdir()
    nowhere = {"NUMBA_CACHE_DIR": str(script / "cache"), "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    command = [sys.executable, script, tmp_path / temporary]
    done = subprocess.run(command, env=os.environ | nowhere, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f"42 True {way}" for way in ways]
    assert not any((tmp_path / "temporary").iterdir())
