"""The record of how a result was made."""

import sys

import numpy as np
import polars as pl

from foldwise.core.options.declaration import Options
from foldwise.core.results.common import Run


def describe_run(options: Options, seed: int, data_hash: str) -> Run:
    """A run's record: the options that were given, the data's hash and the libraries' versions."""
    libraries = {"python": sys.version.split()[0], "numpy": np.__version__, "polars": pl.__version__}
    return Run(seed, options.record(), data_hash, libraries=libraries)
