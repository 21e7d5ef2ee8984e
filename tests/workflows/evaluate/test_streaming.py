"""Tiny parts give the result that memory does."""

import errno
import tempfile

import numpy as np
import polars as pl
import pytest
from distributed import Client, get_task_stream
from scipy.special import expit, softmax

import foldwise as fw
from benchmarks.loopback import loopback_cluster
from foldwise.core.errors import InputError
from foldwise.metrics.inference import grouping, ranking
from foldwise.workflows.evaluate import spill, workspace

ROWS, PART_ROWS = 5000, 400
CASES = {
    "paired": {"target": "y", "score": "smooth,tied,skewed", "cost": "fn=4"},
    "lower is positive": {"target": "y", "score": "tied", "lower_is_positive": True, "weight": "w", "bins": 7},
    "groups": {"target": "y", "score": "smooth,tied", "group": "user", "group_weight": "clicks", "weight": "w"},
    "many groups": {"target": "y", "score": "smooth", "group": "visit"},
    "levels": {"target": "y", "score": "smooth,tied", "by": "month"},
    "probabilities": {"target": "kind", "proba": "c,a,b", "weight": "w"},
    "labels": {"target": "kind", "pred": "guess,kind"},
    "regression": {"target": "amount", "pred": "smooth,tied", "n_features": 2, "group": "user"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted, so that the early batches show only one class and one amount. One user and one score dominate."""
    rng = np.random.default_rng(0)
    y = np.arange(ROWS) >= 3500
    smooth, kind = expit(y + rng.normal(size=ROWS) - 1), np.arange(ROWS)[::-1] * 3 // ROWS
    proba = softmax(np.eye(3)[kind] + rng.normal(size=(ROWS, 3)), axis=1)
    frame = pl.DataFrame(
        {
            "y": y.astype(int),
            "smooth": pl.Series(smooth).scatter([5, 4000], None),
            "tied": np.where(rng.random(ROWS) < 0.6, 0.5, smooth.round(1)),
            "skewed": np.exp(30 * rng.normal(size=ROWS)),
            "w": rng.exponential(size=ROWS) * (np.arange(ROWS) % 50 > 0),
            "clicks": rng.integers(4, size=ROWS),
            "user": np.where(rng.random(ROWS) < 0.4, "giant", rng.integers(200, size=ROWS).astype(str)),
            "visit": rng.integers(3000, size=ROWS),
            "month": rng.choice(["jan", "feb", "mar"], ROWS, p=[0.8, 0.15, 0.05]),
            "kind": np.array(list("abc"))[kind],
            "guess": np.array(list("ABC"))[proba.argmax(axis=1)],
            "amount": y * rng.exponential(size=ROWS),
            **dict(zip("abc", proba.T, strict=True)),
        }
    )
    folder = tmp_path_factory.mktemp("predictions")
    frame.write_csv(folder / "all.csv")
    for at, part in enumerate(frame.iter_slices(1800)):
        part.write_parquet(folder / f"{at}.parquet")
    return folder


@pytest.fixture
def spill_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(workspace, "PART_ROWS", (PART_ROWS, PART_ROWS))
    monkeypatch.setattr(workspace, "BATCH_BYTES", (200_000, 200_000))
    monkeypatch.setattr(spill, "MOST_RANGES", 6)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def leaves(node, path=""):
    if not isinstance(node, dict | list):
        return {path: node}
    items = node.items() if isinstance(node, dict) else enumerate(node)
    return {leaf: value for key, item in items for leaf, value in leaves(item, f"{path}/{key}").items()}


def assert_same(streamed, held):
    found, expected = leaves(streamed.to_dict()), leaves(held.to_dict())
    assert found.keys() == expected.keys()
    differing = {path: (found[path], value) for path, value in expected.items() if found[path] != value}
    rounded = {
        path for path, pair in differing.items() if {*map(type, pair)} == {float} and np.isclose(*pair, 1e-7, 1e-9)
    }
    assert {path: pair for path, pair in differing.items() if path not in rounded} == {}


@pytest.mark.parametrize("case", CASES)
def test_parts_give_the_whole_result_within_their_bound(case, folder, spill_folder, monkeypatch):
    held = fw.evaluate(folder / "*.parquet", **CASES[case])
    sorted_at_once = []

    def watched(real, position):
        return lambda *given: sorted_at_once.append(len(given[position]["score"])) or real(*given)

    monkeypatch.setattr(ranking, "map_ranges", watched(ranking.map_ranges, 1))
    monkeypatch.setattr(grouping, "group_aucs", watched(grouping.group_aucs, 0))
    assert_same(fw.evaluate(folder / "*.parquet", **CASES[case], memory="1KB"), held)
    assert max(sorted_at_once, default=0) <= PART_ROWS
    assert not list(spill_folder.iterdir())


def test_text_streams_beside_arrays(folder, spill_folder):
    options = {"target": "y", "score": "tied", "weight": np.linspace(1, 2, ROWS)}
    assert_same(fw.evaluate(folder / "all.csv", **options, memory="1KB"), fw.evaluate(folder / "all.csv", **options))


def test_one_early_score_above_one_leaves_no_probabilities(folder, spill_folder):
    result = fw.evaluate(folder / "all.csv", "y", score=np.append(2.0, np.full(ROWS - 1, 0.3)), memory="1KB")
    assert "not probabilities" in result.models["score"].metrics["brier"].reason


def test_a_late_fault_names_its_row_and_leaves_no_files(folder, spill_folder):
    with pytest.raises(InputError, match="row 5000"):
        fw.evaluate(folder / "all.csv", "y", score=np.append(np.zeros(ROWS - 1), np.inf), memory="1KB")
    assert not list(spill_folder.iterdir())


def test_a_full_disk_is_explained(folder, spill_folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spill.SpilledRows, "_write", full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        fw.evaluate(folder / "all.csv", "y", score="tied", memory="1KB")
    assert not list(spill_folder.iterdir())


def test_a_clusters_workers_summarise_the_parts(folder, spill_folder, monkeypatch):
    monkeypatch.setattr(workspace, "PART_ROWS", (1500, 1500))
    options = CASES["groups"]
    with loopback_cluster(2) as cluster, Client(cluster.address) as client, get_task_stream(client) as tasks:
        spread = fw.evaluate(folder / "*.parquet", **options, scheduler=cluster.address)
    assert len({task["worker"] for task in tasks.data}) == 2
    assert_same(spread, fw.evaluate(folder / "*.parquet", **options))
