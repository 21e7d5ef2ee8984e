import numpy as np
import polars as pl
from distributed import Client
from sklearn.linear_model import Ridge

import foldwise as fw


def test_a_study_on_a_cluster_equals_the_local_one(cluster, credit_csv):
    rows = pl.read_csv(credit_csv, infer_schema=False).head(300)
    options = {"models": ["ridge", "boosting"], "cv": 3}
    local = fw.select(rows, "Status", **options, jobs=1)
    remote = fw.select(rows, "Status", **options, scheduler=cluster.address)
    assert remote.to_dict() == local.to_dict()
    assert remote.predictions.equals(local.predictions)


def test_nested_fits_run_on_the_workers_of_a_client(cluster, tmp_path):
    log = tmp_path / "processes"

    class Logged(Ridge):
        def fit(self, X, y):
            import os

            with log.open("a") as file:
                print(os.getpid(), file=file)
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(60, 2))
    options = {"models": {"mine": Logged()}, "nested": True, "cv": 3, "diagnose": False}
    with Client(cluster.address, set_as_default=False) as client:
        remote = fw.select(X, X[:, 0], **options, scheduler=client)
    workers = {worker.pid for worker in cluster.workers.values()}
    assert sum(int(process) in workers for process in log.read_text().split()) >= 3 + 3 * 3
    assert remote.to_dict() == fw.select(X, X[:, 0], **options, jobs=1).to_dict()
