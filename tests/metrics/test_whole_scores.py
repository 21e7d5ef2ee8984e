import numpy as np
import polars as pl
import pytest

import foldwise as fw

TRUTH = [0, 1, 0, 1, 1, 0]
# Eight of the nine pairs are in order, and one is a tie.
STEPS = [0, 2, 1, 3, 4, 2]


@pytest.mark.parametrize(
    ("base", "kind"), [(2**60, np.int64), (-(2**60), np.int64), (2**64 - 9, np.uint64), (2**60, list)]
)
def test_whole_scores_beyond_a_floats_precision_keep_their_order(base, kind):
    score = kind([base + step for step in STEPS])
    assert fw.metrics.auc(TRUTH, score) == pytest.approx(8.5 / 9)
    assert fw.evaluate(target=TRUTH, score=score).models["score"].metrics["auc"].value == pytest.approx(8.5 / 9)


def test_in_a_file_they_do_too_and_read_in_parts_they_are_refused(tmp_path):
    table = pl.DataFrame({"y": [*TRUTH, 1] * 20_000, "s": [*(2**60 + step for step in STEPS), None] * 20_000})
    table.write_csv(tmp_path / "t.csv")
    assert fw.evaluate(tmp_path / "t.csv", "y", score="s").models["s"].metrics["auc"].value == pytest.approx(8.5 / 9)
    with pytest.raises(fw.InputError, match=r'"s" .* Subtract'):
        fw.evaluate(tmp_path / "t.csv", "y", score="s", memory="1MB")
