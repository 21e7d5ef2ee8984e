"""Whether a default `select` finds a signal that lies only in a date's parts, in one word, or in 600 levels."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.harness import Figure

ROWS, FRESH_ROWS, LEVELS, WORDS = 6000, 5000, 600, 400


def in_dates(rng, rows):
    dates = pl.Series([datetime(2020, 1, 1) + timedelta(minutes=int(m)) for m in rng.integers(2_000_000, size=rows)])
    hour, weekday, day = (part.to_numpy() for part in (dates.dt.hour(), dates.dt.weekday(), dates.dt.ordinal_day()))
    return dates, 2.0 * (weekday >= 6) + np.sin(hour / 24 * 2 * np.pi) + np.cos(day / 365 * 2 * np.pi)


def in_a_word(rng, rows, vocabulary, word, joint):
    has = rng.random(rows) < 0.4
    texts = [rng.permutation([*rng.choice(vocabulary, rng.integers(4, 12)), *[word] * int(each)]) for each in has]
    return [joint.join(text) for text in texts], 3.0 * has


def in_english(rng, rows):
    return in_a_word(rng, rows, ["".join(rng.choice(list("aeioubdklmnrst"), 5)) for _ in range(WORDS)], "broken", " ")


def in_chinese(rng, rows):
    return in_a_word(
        rng, rows, ["".join(map(chr, 0x4E00 + rng.integers(500, size=2))) for _ in range(WORDS)], "损坏", ""
    )


def in_levels(rng, rows):
    level = rng.integers(LEVELS, size=rows)
    return [f"shop{each}" for each in level], rng.normal(scale=1.5, size=LEVELS)[level]


def run() -> Iterator[Figure]:
    for planted in in_dates, in_english, in_chinese, in_levels:
        rng, rows = np.random.default_rng(0), ROWS + FRESH_ROWS
        cells, signal = planted(rng, rows)
        table = pl.DataFrame({"x": cells, "idle": rng.normal(size=rows), "y": signal + rng.normal(size=rows)})
        model = fw.select(table[:ROWS], "y", diagnose=False, jobs=1).model
        error = float(np.mean((model.predict(table[ROWS:]) - table["y"][ROWS:].to_numpy()) ** 2))
        name = (
            f"signal {planted.__name__.replace('_', ' ')}, of variance {signal.var():.1f}: MSE, where the noise's is 1"
        )
        yield Figure(name, f"{error:.3f}", "1.3", error <= 1.3)
