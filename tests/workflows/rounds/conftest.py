import numpy as np
import polars as pl
import pytest

import foldwise as fw


@pytest.fixture
def houses():
    """Prices that follow the product of two columns."""

    def make(rows=240, seed=0, first_key=0):
        random = np.random.default_rng(seed)
        width, depth, idle, noise = random.normal(size=(4, rows))
        price = 2 * width * depth + width + noise
        keys = [f"h{number:04}" for number in range(first_key, first_key + rows)]
        return pl.DataFrame({"key": keys, "width": width, "depth": depth, "idle": idle, "price": price})

    return make


@pytest.fixture
def select():
    def quick(table, target="price", **options):
        return fw.select(table, target, **{"models": "linear", "diagnose": False, "jobs": 1} | options)

    return quick
