import sys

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
