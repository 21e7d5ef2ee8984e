"""Real processes, stopped by real signals in the middle of a selection."""

import signal

import pytest

from foldwise.cli import main
from tests.cli.running import finish, start

ESTIMATOR = """
import os, signal
from contextlib import suppress
from pathlib import Path
from sklearn.linear_model import Ridge
from foldwise import Search

class Counted(Ridge):
    def fit(self, X, y):
        with open("fits", "a") as log:
            log.write(".")
        if "STOP_WITH" in os.environ and len(Path("fits").read_text()) == 8:
            with suppress(KeyboardInterrupt):  # As scikit-learn's networks do.
                signal.raise_signal(int(os.environ["STOP_WITH"]))
        return super().fit(X, y)

search = Search(Counted(), {"alpha": [0.1, 1.0]})
"""
SELECT = "select loans.csv --target debt --models linear --estimator counted:search --no-diagnose --jobs 1 --json"


@pytest.fixture
def count_fits(folder):
    (folder / "counted.py").write_text(ESTIMATOR)

    def since_last_time():
        fits = len((folder / "fits").read_text())
        (folder / "fits").write_text("")
        return fits

    return since_last_time


@pytest.mark.parametrize(
    ("stop", "code", "out"),
    [(signal.SIGKILL, -9, "--out runs/loans"), (signal.SIGINT, 130, "")],
)
def test_a_stopped_run_resumes_to_the_same_result(command, folder, count_fits, stop, code, out):
    whole = command(f"{SELECT} --out whole").document
    all_fits = count_fits()

    def heed_interrupts():  # A shell's background job is born ignoring them.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    stopped = finish(start(f"{SELECT} {out}", {"STOP_WITH": str(int(stop))}, preexec_fn=heed_interrupts))
    assert (stopped.code, stopped.out, count_fits()) == (code, "", 8)
    assert "Traceback" not in stopped.err
    assert "unfinished" in command("report runs/loans").refusal

    assert command(f"{SELECT} {out}").document == whole
    assert count_fits() <= all_fits - 6
    assert [path.name for path in (folder / "runs").iterdir()] == ["loans"]
    for name in ("result.json", "predictions.parquet", "errors.parquet", "report.html"):
        assert (folder / "runs/loans" / name).read_bytes() == (folder / "whole" / name).read_bytes()
    assert not (folder / "runs/loans/unfinished.foldwise").exists()


def test_a_polite_kill_unwinds_and_keeps_the_finished_fits(folder, count_fits, monkeypatch, capfd):
    monkeypatch.setenv("STOP_WITH", str(int(signal.SIGTERM)))
    monkeypatch.setattr("sys.argv", ["foldwise", *SELECT.split()])
    interrupt, kill = signal.getsignal(signal.SIGINT), signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        with pytest.raises(SystemExit, match="143"):
            main()
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, kill)
    assert "resumes" in capfd.readouterr().err
    assert [path.name for path in (folder / "runs/loans/unfinished.foldwise").iterdir()] == ["checkpoints"]


@pytest.mark.parametrize("change", ["seed", "cell", "nothing"])
def test_changed_data_or_options_reuse_nothing(command, folder, loans, count_fits, monkeypatch, change):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("foldwise.store.drafts.Draft.finish", interrupt)
        assert command(f"{SELECT} --out run").code == 130
    all_fits = count_fits()
    if change == "cell":
        edited = loans.clone()
        edited[0, "score"] = 0.123
        edited.write_csv("loans.csv")
    assert command(f"{SELECT} --out run {'--seed 1' if change == 'seed' else ''}").code == 0
    assert (count_fits() == all_fits) == (change != "nothing")
