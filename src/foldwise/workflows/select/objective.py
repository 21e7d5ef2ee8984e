"""The loss that is minimised and the metric that chooses, where each may follow from the other or from a parameter."""

from foldwise.core.errors import InputError
from foldwise.core.losses import LOSSES, POISSON, Loss, exposure_degree, find_loss
from foldwise.core.options.declaration import flag
from foldwise.core.options.select import SelectOptions
from foldwise.core.words import say
from foldwise.metrics.own import declared_name
from foldwise.metrics.registry import Metric, find_metric

PARAMETERS = ("power", "quantile")


def given_parameters(options: SelectOptions) -> dict[str, float]:
    return {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}


def requested_loss(options: SelectOptions) -> Loss | None:
    """The loss that the options name or imply. None leaves it to the task."""
    given, metric = given_parameters(options), _declared_metric(options)
    # Only a loss that names the metric follows from it. MAE, say, is often wanted of a least-squares fit.
    own = metric.loss if metric and metric.loss and metric.loss.metric == metric.name.partition("@")[0] else None
    if options.loss is not None:
        loss: Loss | None = find_loss(options.loss)
    else:
        owners = (each for each in LOSSES.values() if given.keys() & each.parameters)
        loss = next(owners, own or (None if options.exposure is None else POISSON))
    if loss is None:
        return None
    if own and own.name == loss.name:
        given = own.parameters | given
    # A parameter may be the metric's alone, as when a least-squares fit is judged by the pinball loss.
    judging = () if metric is None else metric.parameters
    loss = loss.given(
        **{name: value for name, value in given.items() if name in loss.parameters or name not in judging}
    )
    if options.exposure is not None:
        exposure_degree(loss)
    return loss


def bound_metric(metric: Metric, loss: Loss, options: SelectOptions) -> Metric:
    """The metric at the power or quantile that was given."""
    return metric.given(**loss.parameters | given_parameters(options))


def refuse_for_classes(options: SelectOptions, task_label: str) -> None:
    """Raise for an option that means nothing to a target of classes."""
    for name in (*PARAMETERS, "exposure"):
        if getattr(options, name) is not None:
            raise InputError(say("losses.regression_only", flag=flag(name), task=task_label))


def _declared_metric(options: SelectOptions) -> Metric | None:
    name = None if options.metric is None else declared_name(options.metric)
    if name is None:
        return None
    try:
        return find_metric(name)
    except InputError:  # It is refused later, with the metrics of the target's own task.
        return None
