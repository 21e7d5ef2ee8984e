"""Every figure of the report as an Altair chart, which `chart.save("figure.png")` writes as PNG, SVG or PDF.

Each function takes what `select`, `evaluate` or `drift` returned, and raises `InputError` where its figure does not
apply. A figure that is drawn for each model, family, metric or column comes as panels, unless a keyword names one.
"""

from foldwise.core.results.diagnosis import BiasVariance, BiasVarianceCurve, LearningCurve, ValidationCurve
from foldwise.plot import (
    choice,
    classes,
    drivers,
    error_terms,
    failures,
    fit,
    monitoring,
    ranking,
    regression,
    scorecard,
    shifts,
)
from foldwise.plot.export import Chart, draw

__all__ = [
    "actual_expected",
    "auc_by_group",
    "bias_variance",
    "bias_variance_curve",
    "bins",
    "calibration",
    "capture",
    "coefficient_path",
    "confusion",
    "differences",
    "effects",
    "fitted_curve",
    "gain",
    "importance",
    "ks",
    "leaderboard",
    "learning_curve",
    "lift",
    "metric_by_level",
    "pr",
    "predicted_actual",
    "psi_by_bin",
    "psi_by_column",
    "psi_by_period",
    "residual_distribution",
    "residuals",
    "roc",
    "score_distribution",
    "segments",
    "shift_effects",
    "split",
    "validation_curve",
    "worst_rows",
]


def split(result: object, *, lang: str | None = None) -> Chart:
    """The rows that each fold trains and validates on, and the test rows."""
    return draw("split", choice.split_figures, result, lang)


def leaderboard(result: object, *, lang: str | None = None) -> Chart:
    """Each family's best cross-validated score with one standard error, and the trivial predictor's."""
    return draw("leaderboard", choice.leaderboard_figures, result, lang)


def differences(result: object, *, metric: str | None = None, lang: str | None = None) -> Chart:
    """The difference between each pair of models, with its 95% interval."""
    return draw("differences", choice.differences_figures, result, lang, metric)


def validation_curve(result: object, *, family: str | None = None, lang: str | None = None) -> Chart:
    """Training and validation scores against degree, alpha or tree size; also of a `ValidationCurve`."""
    return draw("validation_curve", fit.validation_curve_figures, result, lang, family, also=(ValidationCurve,))


def coefficient_path(result: object, *, family: str | None = None, lang: str | None = None) -> Chart:
    """The largest standardised coefficients against alpha."""
    return draw("coefficient_path", fit.coefficient_path_figures, result, lang, family)


def bins(result: object, *, column: str | None = None, lang: str | None = None) -> Chart:
    """The rate of positives and the points in each bin of a scorecard's columns."""
    return draw("bins", scorecard.bins_figures, result, lang, column)


def learning_curve(result: object, *, lang: str | None = None) -> Chart:
    """Scores against the number of training rows, with the forecast; also of a `LearningCurve`."""
    return draw("learning_curve", fit.learning_curve_figures, result, lang, also=(LearningCurve,))


def bias_variance(result: object, *, lang: str | None = None) -> Chart:
    """The terms of the expected error; also of a `BiasVariance` or a `BiasVarianceCurve`."""
    return draw(
        "bias_variance", error_terms.bias_variance_figures, result, lang, also=(BiasVariance, BiasVarianceCurve)
    )


def bias_variance_curve(result: object, *, lang: str | None = None) -> Chart:
    """The terms of the expected error against complexity; also of a `BiasVarianceCurve`."""
    return draw("bias_variance_curve", error_terms.bias_variance_curve_figures, result, lang, also=(BiasVarianceCurve,))


def confusion(result: object, *, model: str | None = None, lang: str | None = None) -> Chart:
    """The confusion matrix, with the truth in rows, shaded by each row's shares."""
    return draw("confusion", classes.confusion_figures, result, lang, model)


def score_distribution(result: object, *, model: str | None = None, lang: str | None = None) -> Chart:
    """A histogram of the scores of each class, as shares of that class."""
    return draw("score_distribution", classes.score_distribution_figures, result, lang, model)


def roc(result: object, *, lang: str | None = None) -> Chart:
    """The true positive rate against the false positive rate.

    >>> import foldwise as fw
    >>> chart = roc(fw.evaluate(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8]))
    >>> chart.to_dict()["title"]
    'ROC curve'
    """
    return draw("roc", ranking.roc_figures, result, lang)


def pr(result: object, *, lang: str | None = None) -> Chart:
    """Precision against recall, with the break-even point."""
    return draw("pr", ranking.pr_figures, result, lang)


def ks(result: object, *, lang: str | None = None) -> Chart:
    """The shares of positives and of negatives taken against depth, with their widest gap."""
    return draw("ks", ranking.ks_figures, result, lang)


def gain(result: object, *, lang: str | None = None) -> Chart:
    """The precision so far against depth."""
    return draw("gain", ranking.gain_figures, result, lang)


def capture(result: object, *, lang: str | None = None) -> Chart:
    """The recall so far against depth, which some texts call cumulative gain."""
    return draw("capture", ranking.capture_figures, result, lang)


def lift(result: object, *, lang: str | None = None) -> Chart:
    """The gain over the share of positives, against depth."""
    return draw("lift", ranking.lift_figures, result, lang)


def calibration(result: object, *, lang: str | None = None) -> Chart:
    """The observed share of positives against the predicted probability, with 95% intervals."""
    return draw("calibration", classes.calibration_figures, result, lang)


def auc_by_group(result: object, *, lang: str | None = None) -> Chart:
    """A histogram of the groups' own AUCs."""
    return draw("auc_by_group", ranking.auc_by_group_figures, result, lang)


def psi_by_column(result: object, *, lang: str | None = None) -> Chart:
    """The PSI of the columns that moved most."""
    return draw("psi_by_column", shifts.psi_by_column_figures, result, lang)


def psi_by_bin(
    result: object, *, column: str | None = None, level: str | None = None, lang: str | None = None
) -> Chart:
    """Each bin's share of the two samples, for the columns that moved most or for `column`."""
    return draw("psi_by_bin", lambda drift: shifts.psi_by_bin_figures(drift, column, level), result, lang, column)


def psi_by_period(result: object, *, lang: str | None = None) -> Chart:
    """The PSI at each level of `by`, for the columns that moved most: lines over periods, and otherwise bars."""
    return draw("psi_by_period", shifts.psi_by_period_figures, result, lang)


def shift_effects(result: object, *, lang: str | None = None) -> Chart:
    """In drift from a run, what each column's shift does to the mean score."""
    return draw("shift_effects", monitoring.shift_effects_figures, result, lang)


def metric_by_level(result: object, *, metric: str | None = None, lang: str | None = None) -> Chart:
    """In drift from a run, the metric at each level of `by`, against the test interval."""
    return draw("metric_by_level", monitoring.metric_by_level_figures, result, lang, metric)


def predicted_actual(result: object, *, lang: str | None = None) -> Chart:
    """Actual against predicted values, for a sample of the rows with the extremes."""
    return draw("predicted_actual", regression.predicted_actual_figures, result, lang)


def actual_expected(result: object, *, lang: str | None = None) -> Chart:
    """The mean target against the mean prediction in bands of the prediction; for a quantile, the share covered."""
    return draw("actual_expected", regression.actual_expected_figures, result, lang)


def residuals(result: object, *, lang: str | None = None) -> Chart:
    """Actual minus predicted, against predicted."""
    return draw("residuals", regression.residuals_figures, result, lang)


def residual_distribution(result: object, *, lang: str | None = None) -> Chart:
    """A histogram of actual minus predicted."""
    return draw("residual_distribution", regression.residual_distribution_figures, result, lang)


def fitted_curve(result: object, *, lang: str | None = None) -> Chart:
    """The chosen model's predictions along the only feature, over a sample of the rows."""
    return draw("fitted_curve", regression.fitted_curve_figures, result, lang)


def importance(result: object, *, lang: str | None = None) -> Chart:
    """How much worse the metric gets when each leading column is shuffled, with 95% intervals."""
    return draw("importance", drivers.importance_figures, result, lang)


def effects(result: object, *, column: str | None = None, lang: str | None = None) -> Chart:
    """The mean prediction along each leading column, and where the rows lie."""
    return draw("effects", drivers.effect_figures, result, lang, column)


def segments(result: object, *, lang: str | None = None) -> Chart:
    """The loss in each weak segment, beside that of the other rows."""
    return draw("segments", failures.segments_figures, result, lang)


def worst_rows(result: object, *, lang: str | None = None) -> Chart:
    """The rows with the largest loss: out of fold, or of an evaluation with features."""
    return draw("worst_rows", failures.worst_rows_figures, result, lang)
