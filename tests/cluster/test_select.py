import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from distributed import Client
from sklearn.linear_model import Ridge

import foldwise as fw


def test_a_study_on_a_cluster_equals_the_local_one(cluster, credit_csv):
    rows = pl.read_csv(credit_csv, infer_schema=False).head(150)
    options = {"models": ["ridge", "boosting"], "cv": 2}
    local = fw.select(rows, "Status", **options, jobs=1)
    remote = fw.select(rows, "Status", **options, scheduler=cluster.address)
    assert remote.to_dict() == local.to_dict()
    assert remote.predictions.equals(local.predictions)


def test_lists_are_ranked_on_a_cluster_as_they_are_here(cluster):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    grades, user = np.digitize(X[:, 0] + rng.normal(size=200), [0, 1]), np.arange(200) // 10
    options = {"group": user, "metric": "ndcg@3", "models": {"mine": Ridge()}, "cv": 2, "diagnose": False}
    local, remote = (fw.select(X, grades, **options, **at) for at in ({"jobs": 1}, {"scheduler": cluster.address}))
    assert remote.to_dict() == local.to_dict()


def test_nested_fits_run_on_the_workers_of_a_client_and_are_resumed(cluster, tmp_path, monkeypatch):
    log = tmp_path / "processes"

    class Logged(Ridge):
        def fit(self, X, y):
            import os

            with log.open("a") as file:
                print(os.getpid(), file=file)
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(60, 2))
    options = {"models": {"mine": Logged()}, "nested": True, "cv": 3, "diagnose": False}
    workers = {str(worker.pid) for worker in cluster.workers.values()}
    with Client(cluster.address, set_as_default=False) as client:
        with monkeypatch.context() as patch:
            patch.setattr("foldwise.store.drafts.Draft.finish", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                fw.select(X, X[:, 0], **options, scheduler=client, out=tmp_path / "run")
        assert sum(process in workers for process in log.read_text().split()) >= 3 + 3 * 3
        log.write_text("")
        remote = fw.select(X, X[:, 0], **options, scheduler=client, out=tmp_path / "run")
    assert not workers & set(log.read_text().split())
    assert remote.to_dict() == fw.select(X, X[:, 0], **options, jobs=1, out=tmp_path / "local").to_dict()


def test_a_users_metric_travels_to_workers_and_only_its_own_fits_are_resumed(cluster, tmp_path, monkeypatch):
    log = tmp_path / "processes"

    def error_to_the(power):
        def error(truth, prediction):
            import os

            with log.open("a") as file:
                print(os.getpid(), file=file)
            return np.mean(abs(truth - prediction) ** power)

        return fw.Metric(error)

    def called_on_workers(metric, stop=False):
        log.write_text("")
        with monkeypatch.context() as patch, suppress(SystemExit):
            if stop:
                patch.setattr("foldwise.store.drafts.Draft.finish", lambda *_: sys.exit())
            studies.append(fw.select(X, y, **options, metric=metric, scheduler=cluster.address, out=tmp_path / "run"))
        return bool({str(worker.pid) for worker in cluster.workers.values()} & set(log.read_text().split()))

    X, studies = np.random.default_rng(0).normal(size=(60, 3)), []
    X, y = X[:, 1:], X.sum(axis=1)
    options = {"models": {"mine": Ridge()}, "cv": 2, "diagnose": False}
    assert called_on_workers(error_to_the(1), stop=True)
    assert called_on_workers(error_to_the(3), stop=True)
    assert not called_on_workers(error_to_the(3))
    # Under a budget, fits run in other processes of this machine.
    local = fw.select(X, y, **options, metric=error_to_the(3), jobs=1, budget=600)
    assert (studies[0].chosen.cv, studies[0].estimate) == (local.chosen.cv, local.estimate)
