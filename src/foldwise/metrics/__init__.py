"""Every metric as a function: the truth first, then the prediction, and a float back.

>>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
0.75
>>> precision(["good", "bad", "bad"], ["bad", "bad", "good"], positive="bad", weight=[3, 1, 1])
0.25
>>> rmse([1.0, 2.0], [4.0, 5.0])
3.0
"""

from typing import TYPE_CHECKING

from foldwise.core.errors import UndefinedMetricWarning
from foldwise.metrics.functions import (
    adjusted_r2,
    fbeta,
    function_named,
    gauc,
    mean_cost,
    of_labels,
    of_labels_or_lists,
    of_lists,
    of_scores,
    of_values,
    pinball,
    tweedie_deviance,
    weighted_kappa,
)
from foldwise.metrics.inputs import RowsDroppedWarning
from foldwise.metrics.population import psi
from foldwise.metrics.scikit import scorer
from foldwise.metrics.tables import calibration_curve, confusion_matrix, gains_table, ks_curve, pr_curve, roc_curve

__all__ = [
    "RowsDroppedWarning",
    "UndefinedMetricWarning",
    "accuracy",
    "adjusted_r2",
    "auc",
    "average_precision",
    "balanced_accuracy",
    "bep",
    "bias",
    "brier",
    "calibration_curve",
    "confusion_matrix",
    "error_rate",
    "explained_variance",
    "f1",
    "fbeta",
    "fpr",
    "gains_table",
    "gamma_deviance",
    "gauc",
    "gini",
    "hit",
    "kappa",
    "ks",
    "ks_curve",
    "log_loss",
    "macro_f1",
    "macro_f1_harmonic",
    "macro_precision",
    "macro_recall",
    "mae",
    "mape",
    "mcc",
    "mean_cost",
    "micro_f1",
    "micro_precision",
    "micro_recall",
    "mrr",
    "mse",
    "ndcg",
    "pinball",
    "poisson_deviance",
    "pr_curve",
    "precision",
    "psi",
    "r2",
    "recall",
    "rmse",
    "rmsle",
    "roc_curve",
    "scorer",
    "specificity",
    "tweedie_deviance",
    "weighted_f1",
    "weighted_kappa",
]

auc = of_scores("auc")
gini = of_scores("gini")
ks = of_scores("ks")
average_precision = of_scores("average_precision")
bep = of_scores("bep")
log_loss = of_scores("log_loss")
brier = of_scores("brier")
ndcg = of_lists("ndcg")
hit = of_lists("hit")
mrr = of_lists("mrr")
# Left out of __all__, so that a star import does not hide the built-in.
map = of_lists("map")
mse = of_values("mse")
rmse = of_values("rmse")
mae = of_values("mae")
explained_variance = of_values("explained_variance")
r2 = of_values("r2")
bias = of_values("bias")
mape = of_values("mape")
rmsle = of_values("rmsle")
poisson_deviance = of_values("poisson_deviance")
gamma_deviance = of_values("gamma_deviance")
accuracy = of_labels("accuracy")
error_rate = of_labels("error_rate")
precision = of_labels_or_lists("precision")
recall = of_labels_or_lists("recall")
specificity = of_labels("specificity")
fpr = of_labels("fpr")
f1 = of_labels("f1")
balanced_accuracy = of_labels("balanced_accuracy")
kappa = of_labels("kappa")
mcc = of_labels("mcc")
macro_precision = of_labels("macro_precision")
macro_recall = of_labels("macro_recall")
macro_f1 = of_labels("macro_f1")
macro_f1_harmonic = of_labels("macro_f1_harmonic")
micro_precision = of_labels("micro_precision")
micro_recall = of_labels("micro_recall")
micro_f1 = of_labels("micro_f1")
weighted_f1 = of_labels("weighted_f1")

# A declared metric is a function here without more ado. The lines above also tell editors and type checkers of it.
if not TYPE_CHECKING:
    __getattr__ = function_named
