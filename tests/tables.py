"""Small made-up tables with a known truth."""

import numpy as np
import polars as pl

QUICK = {"models": ["ridge"], "diagnose": False}


def made_up(task="regression", rows=240, seed=0):
    """`a` acts linearly, `b` along a curve, `kind` by level; `noise` does nothing."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    kind = rng.choice(["p", "q", "r"], rows)
    signal = a + np.sin(2 * b) + (kind == "q") + rng.normal(scale=0.6, size=rows)
    y = {
        "regression": signal,
        "binary": (signal > 0.8).astype(int),
        "multiclass": np.array(["low", "mid", "top"])[np.digitize(signal, [-0.3, 1.0])],
    }[task]
    return pl.DataFrame({"a": a, "b": b, "noise": noise, "kind": kind, "y": y})


def flagged(result):
    return {(finding.code, finding.subject) for finding in result.findings if finding.status == "flagged"}


def flagged_codes(result):
    return {code for code, _ in flagged(result)}
