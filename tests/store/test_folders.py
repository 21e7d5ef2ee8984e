"""Claiming and finishing a run's folder."""

import errno
import json
import os
import resource
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from foldwise import InputError
from foldwise.store import layout
from foldwise.store.drafts import Draft
from tests.cli.running import finish, start

DRIFT = "drift loans.csv loans.csv"


def files(version):
    result = {"format": 1, "kind": "drift", "run": {"data_hash": version}}
    return {
        layout.RESULT: json.dumps(result).encode(),
        layout.REPORT: version.encode(),
        layout.SENTENCES: version.encode(),
    }


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def save(folder, version):
    with Draft(folder, "drift") as draft:
        draft.finish(files(version))


def save_and_die(folder, version, step):
    """Whether a real process died, with no cleaning up, just before its `step`th change to a folder."""
    if (child := os.fork()) == 0:
        steps = count()

        def mortal(change):
            return lambda *args, **kwargs: os._exit(1) if next(steps) == step else change(*args, **kwargs)

        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
            setattr(os, name, mortal(getattr(os, name)))
        try:
            save(folder, version)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_death_at_any_step_leaves_the_old_run_or_the_new(tmp_path):
    seen = []
    for step in count():
        folder = tmp_path / str(step)
        save(folder, "old")
        if not save_and_die(folder, "new", step):
            break
        found = {name: layout.locate(folder, name).read_bytes() for name in files("")}
        assert found in (files("old"), files("new"))
        if (folder / layout.RESULT).exists():  # What another program would see.
            assert {name: (folder / name).read_bytes() for name in found} in (files("old"), files("new"))
        seen.append(found[layout.REPORT])
        save(folder, "newest")
        assert contents(folder) == files("newest")
    assert set(seen) == {b"old", b"new"}


def test_a_new_run_keeps_what_the_user_put_in_the_folder(tmp_path):
    save(tmp_path, "old")
    (tmp_path / "errors.xlsx").write_bytes(b"tags")
    save(tmp_path, "new")
    assert contents(tmp_path) == files("new") | {"errors.xlsx": b"tags"}


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (".", "holds no foldwise run"),
        ("theirs", "holds no foldwise run"),
        ("loans.csv", "is a file"),
        ("loans.csv/run", "Cannot write"),
        ("report.html", "named like a file"),
        ("moved", "run of drift"),
        ("x" * 300, "Cannot write"),
    ],
)
def test_a_bad_folder_is_refused_before_the_work_and_left_alone(command, folder, out, words):
    (folder / "theirs").mkdir()
    (folder / "theirs/result.json").write_text('{"format": 1, "accuracy": 0.9}')
    save(folder / "moved", "old")
    before = contents(folder)
    assert words in command(f"select loans.csv --target absent --out {out}").refusal
    assert contents(folder) == before


def test_an_input_inside_the_run_is_not_overwritten(command, run):
    assert "overwrite" in command("select 'run/pred*.parquet' --target actual --out run").refusal


def test_bad_input_leaves_no_folder_and_harms_no_run(command, run, folder):
    before = contents(folder)
    for out in ("a/b/c", "run"):
        assert "absent" in command(f"select loans.csv --target absent --out {out}").refusal
    assert contents(folder) == before


def test_a_second_process_is_turned_away(folder):
    with Draft(folder / "run", "drift") as draft:
        assert "Another process" in finish(start(f"{DRIFT} --out run")).refusal
        draft.finish(files("first"))
    assert contents(folder / "run") == files("first")


def test_a_full_disk_is_explained_and_harms_no_earlier_run(command, folder):
    command(f"{DRIFT} --out run")
    before = contents(folder)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, hard))
    try:
        ended = [command(f"{DRIFT} --bins 3 --out run"), command("report run --lang zh")]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert "no room" in ended[0].refusal
    assert "磁盘空间不足" in ended[1].refusal
    assert contents(folder) == before


def test_a_read_only_folder_is_explained(command, folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    (folder / "sealed").mkdir(0o555)
    if os.access(folder / "sealed", os.W_OK):  # Permissions do not bind root.
        monkeypatch.setattr(Path, "mkdir", refuse)
    assert "read-only" in command(f"{DRIFT} --out sealed/run").refusal


def test_checkpoints_are_kept_apart_by_fingerprint_and_a_damaged_one_is_ignored(tmp_path):
    answer = {"scores": np.array([[0.1, np.nan]]), "converged": np.array(True)}
    with Draft(tmp_path, "select") as draft:
        draft.checkpoints("a").put("../fold 1", answer)
    with Draft(tmp_path, "select") as draft:
        np.testing.assert_equal(draft.checkpoints("a").get("../fold 1"), answer)
        assert draft.checkpoints("b").get("../fold 1") is None
        (file,) = tmp_path.rglob("*.npz")
        file.write_bytes(file.read_bytes().replace(np.float64(0.1).tobytes(), np.float64(0.2).tobytes()))
        assert draft.checkpoints("a").get("../fold 1") is None


def test_the_default_folder_is_the_same_works_unfinished_one_or_else_a_new_one(tmp_path):
    def begin(fingerprint):
        with Draft(tmp_path / "loans", "drift", numbering=True) as draft:
            draft.checkpoints(fingerprint).put("fold", {})
            return draft.folder.name

    assert [begin("a"), begin("b"), begin("b"), begin("a")] == ["loans", "loans-2", "loans-2", "loans"]
    with Draft(tmp_path / "loans", "drift") as busy:
        assert begin("a") == "loans-3"
        busy.finish(files("done"))
    assert begin("a") == "loans-3"


def test_only_one_draft_holds_a_folder(tmp_path):
    with Draft(tmp_path, "drift"), pytest.raises(InputError, match="Another process"), Draft(tmp_path, "drift"):
        pass
