"""Jobs are closures, which travel by value: the workers need not import the tests."""

import os
import time

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.search.execution.jobs import Job

DATA = Dataset(np.arange(20.0).reshape(10, 2), np.arange(10.0), Schema.numeric(2))


def sum_times(factor, pause=0.0, before=None):
    def work(data):
        if before:
            before()
        time.sleep(pause)
        return {"sum": np.array(factor * data.y.sum()), "process": np.array(os.getpid())}

    return Job(f"times {factor}", work)


def sums(answers):
    return [float(answer["sum"]) for answer in answers]
