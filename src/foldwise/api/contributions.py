"""Contributions and reasons as columns of a frame."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats

if TYPE_CHECKING:
    from foldwise.models.contributions.explainer import Explainer


class Contributions(pl.DataFrame):
    """A Polars frame whose rows add up to the predictions on its `scale`. A frame that is made from it has no scale.

    The scale is `prediction`, `log`, `log_odds`, `softmax` or `probability`. The values are Shapley values if `exact`,
    and else close to them.
    """

    scale: str | None = None
    exact: bool | None = None

    def __str__(self) -> str:
        return self._heading("{}\n") + super().__str__()

    def _repr_html_(self, **options: Any) -> str:
        return self._heading("<small>{}</small>") + super()._repr_html_(**options)

    def _heading(self, form: str) -> str:
        return "" if self.scale is None else form.format(f"scale: {self.scale}, exact: {self.exact}")


def contributions_frame(explainer: "Explainer", X: Floats) -> Contributions:
    """With more than two classes, each row of `X` has a row for each class."""
    from foldwise.api.predict import free_names

    values, base = explainer.contributions(X), explainer.base
    names = [feature.name for feature in explainer.pipeline.schema.features]
    own = {"base": pl.Series(np.tile(base, len(X)))}
    if len(base) > 1:
        row, label = np.divmod(np.arange(len(X) * len(base)), len(base))
        own = {"row": pl.Series(row), "class": pl.Series(explainer.pipeline.classes).gather(label), **own}
    columns = {free_names([name], names)[0]: cells for name, cells in own.items()}
    frame = Contributions(columns | {name: pl.Series(values[:, j].ravel()) for j, name in enumerate(names)})
    frame.scale, frame.exact = explainer.scale, explainer.formula.is_exact
    return frame


def reason_columns(explainer: "Explainer", X: Floats, prediction: Floats, count: int) -> dict[str, pl.Series]:
    names = pl.Series([*(feature.name for feature in explainer.pipeline.schema.features), None])
    places = explainer.reasons(X, prediction, count) % len(names)
    return {f"reason_{rank + 1}": names.gather(places[:, rank]) for rank in range(count)}
