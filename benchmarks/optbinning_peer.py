"""optbinning's scorecard, in a virtual environment of its own so that its solvers stay out of ours.

This file is also the script that runs there, so at its top it imports nothing of ours.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-optbinning"
REQUIREMENTS = ("optbinning==1.0.*",)

# A table's columns, its target of 0 and 1, and which rows are for the test.
Split = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]


def optbinning_cards(splits: list[Split]) -> list[tuple[float, np.ndarray]]:
    """For each split, the CPU time of one fit, and the test rows' probabilities."""
    from benchmarks.adelie_peer import interpreter

    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder) / "question", Path(folder) / "answer"
        question.write_bytes(pickle.dumps(splits))
        subprocess.run([interpreter(ENVIRONMENT, REQUIREMENTS), "-I", __file__, question, answer], check=True)
        return pickle.loads(answer.read_bytes())


def _fitted(columns: dict[str, np.ndarray], y: np.ndarray, tested: np.ndarray) -> tuple[float, np.ndarray]:
    import pandas as pd
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    frame = pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype) for name, cells in columns.items()})
    categories = [name for name, cells in columns.items() if cells.dtype == object]
    card = Scorecard(BinningProcess(list(columns), categorical_variables=categories), LogisticRegression(max_iter=1000))
    with threadpool_limits(1):
        start = time.process_time()
        # By default it gives missing values no evidence, and scores worse.
        card.fit(frame[~tested], y[~tested], metric_missing="empirical")
        return time.process_time() - start, card.predict_proba(frame[tested])[:, 1]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    asked = pickle.loads(Path(sys.argv[1]).read_bytes())
    _fitted(*asked[0])  # Its first fit loads the solvers.
    Path(sys.argv[2]).write_bytes(pickle.dumps([_fitted(*split) for split in asked]))
