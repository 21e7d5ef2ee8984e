"""What is shown of a classifier that gives no probabilities: its margins or its decisions, never their stand-ins."""

import math
from dataclasses import replace

import numpy as np

from foldwise.core.results.selection import Threshold
from foldwise.metrics.sample import Sample
from foldwise.models.pipeline import Pipeline
from foldwise.models.user.margins import unsquashed


def as_given(sample: Sample, pipeline: Pipeline) -> Sample:
    """The predictions as the model itself gives them. Metrics of probabilities are then undefined, with the reason."""
    if pipeline.predictor.gives == "estimates":
        return sample
    if pipeline.has_margin:
        threshold = float(unsquashed(sample.threshold))
        return replace(sample, prediction=unsquashed(sample.prediction), form="scores", threshold=threshold)
    decided = sample.predicted_classes().astype(np.float64)
    return replace(sample, prediction=decided, form="labels", n_classes=sample.class_count())


def cut_off_in_use(planned: Threshold, pipeline: Pipeline) -> Threshold:
    """The search's cut-off, unless the fitted estimator brought its own."""
    if pipeline.threshold is None or math.isnan(planned.value):
        return planned
    is_own = pipeline.threshold != planned.value or (planned.source == "default" and pipeline.has_margin)
    source = "estimator" if is_own else planned.source
    if pipeline.has_margin:
        return replace(planned, value=round(float(unsquashed(pipeline.threshold)), 12), source=source, scale="margin")
    return replace(planned, value=pipeline.threshold, source=source)
