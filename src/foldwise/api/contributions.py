"""Contributions as a frame."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foldwise.api.predict import explainer_of, free_names
from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.options.study import NewRowsOptions
from foldwise.core.options.values import names
from foldwise.data.reader import Reading, read_table

if TYPE_CHECKING:
    from foldwise.models.contributions.explainer import Explainer
    from foldwise.models.estimator import Model


class Contributions(pl.DataFrame):
    """A Polars frame whose rows add up to the predictions on its `scale`. A frame that is made from it has no scale.

    The scale is `prediction`, `log`, `log_odds`, `softmax` or `probability`. The values are Shapley values if `exact`,
    and else close to them.

    They are exact except behind a link, as in a blend of probabilities, over more than 8 columns. There the exact
    values before the link are multiplied by its slope, as the shap package does. A network over more than 4
    columns is treated likewise, layer by layer.

    With more than two classes, each row gets a line for each class, under `row` and `class`. If a feature is
    called `base`, `row` or `class`, ours becomes `base_2`, `row_2` or `class_2`.
    """

    scale: str | None = None
    exact: bool | None = None

    def __str__(self) -> str:
        return self._heading("{}\n") + super().__str__()

    def _repr_html_(self, **options: Any) -> str:
        return self._heading("<small>{}</small>") + super()._repr_html_(**options)

    def _heading(self, form: str) -> str:
        return "" if self.scale is None else form.format(f"scale: {self.scale}, exact: {self.exact}")


def contributions_of(model: "Model", options: NewRowsOptions) -> tuple[Contributions, list[Finding]]:
    """With what `predict` would find in the rows. Those that it would refuse are refused."""
    from foldwise.models.inspection import Inspection

    explainer, inspection = explainer_of(model), Inspection(model.pipeline)
    table = read_table(options.data, Reading(options.encoding, options.sheet, names(options.na)))
    X = model.encoded(table)
    inspection.add(table, X)
    if not options.anyway:
        inspection.refuse_if_unfit()
    return _frame(explainer, X), [*table.findings, *inspection.findings()]


def _frame(explainer: "Explainer", X: Floats) -> Contributions:
    """With more than two classes, each row of `X` has a row for each class."""
    values, base = explainer.contributions(X), explainer.base
    features = [feature.name for feature in explainer.pipeline.schema.features]
    own = {"base": pl.Series(np.tile(base, len(X)))}
    if len(base) > 1:
        row, label = np.divmod(np.arange(len(X) * len(base)), len(base))
        own = {"row": pl.Series(row), "class": pl.Series(explainer.pipeline.classes).gather(label), **own}
    columns = {free_names([name], features)[0]: cells for name, cells in own.items()}
    frame = Contributions(columns | {name: pl.Series(values[:, j].ravel()) for j, name in enumerate(features)})
    frame.scale, frame.exact = explainer.scale, explainer.formula.is_exact
    return frame
