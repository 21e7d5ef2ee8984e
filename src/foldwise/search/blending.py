"""The blend of out-of-fold predictions, scored as fairly as a single model would be.

In each fold, the members and their weights come from the other folds alone. So does the single model that the blend
must beat, since the winner's own `cv` is flattered by having won.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.words import say
from foldwise.metrics.declaration import mean_of_loss
from foldwise.models.family import BLEND, family_of
from foldwise.models.grid import BLEND_TRAIN_FOLDS, train_sample
from foldwise.models.scorer import Scorer
from foldwise.models.simple import mix
from foldwise.search.blend_weights import greedy_weights
from foldwise.search.pooling import Pooled, fold_scores, fold_weights, pool
from foldwise.search.recipe import Recipe
from foldwise.search.trials import Contender, CrossValidation, scored_candidate

# Under leave-one-out, or with very many folds, weights are fitted for this many parts of the folds.
MOST_PARTS = 20
WEIGHT_ROWS = 20_000

Mixture = tuple[list[int], Floats]


@dataclass(frozen=True)
class Blended:
    contender: Contender
    recipe: Recipe
    beats_single: bool


def blend(contenders: Sequence[Contender], validation: CrossValidation) -> Blended | None:
    """None where no mixture improves on a single model."""
    members = [contender for contender in contenders if contender.ok and contender.converged]
    members = [member for member in members if member.trial is None or member.trial.grid.gives_estimates]
    if len({member.trial for member in members}) < 2:
        return None
    predictions = cache(lambda member: members[member].out_of_fold())
    part_of_fold, part_of_row = _parts(validation)
    losses_on = _standings(members, validation, part_of_fold, part_of_row)
    parts = np.arange(part_of_fold.max() + 1)

    def fitted_on(used: Bools, scored: Ints | None = None) -> Mixture:
        span = used[part_of_row]
        # Folds may overlap, as a ShuffleSplit's do. The `scored` rows are then left out of the other folds too.
        apart = span if scored is None else span & ~np.isin(validation.folds.validation_rows, scored)
        if not apart.any():
            return [final[0]], np.ones(1)
        overlaps = not np.array_equal(apart, span)
        pool_ = _leading(members, _losses_in(members, validation, apart) if overlaps else losses_on(used))
        return pool_, _weights([predictions(m) for m in pool_], np.flatnonzero(apart), validation)

    final, weights = fitted_on(np.ones(len(parts), dtype=np.bool_))
    if np.count_nonzero(weights) < 2:
        return None
    blended, single = np.empty_like(predictions(final[0])), np.empty_like(predictions(final[0]))
    mixtures, repeat = [], parts // (len(parts) // validation.folds.repeats)
    for part in parts:
        rows = part_of_row == part
        pool_, shares = fitted_on((parts != part) & (repeat == repeat[part]), validation.folds.validation_rows[rows])
        mixtures.append((pool_, shares))
        blended[rows] = mix([predictions(m)[rows] for m in pool_], shares)
        single[rows] = predictions(pool_[0])[rows]
    pooled, as_loss = _pooled(blended, validation), validation.scorer.metric.as_loss
    if not np.isfinite(pooled.cv):
        return None
    kept = [(members[m], float(weight)) for m, weight in zip(final, weights, strict=True) if weight]
    train = _train_scores(members, [mixtures[part] for part in part_of_fold[:BLEND_TRAIN_FOLDS]], validation)
    params: dict[str, object] = {"weights": {c.candidate.name: w for c, w in kept}}
    candidate = scored_candidate(BLEND.name, BLEND.name, params, train, pooled)
    recipe = Recipe(tuple((c.trial.grid, c.setting) for c, _ in kept if c.trial), tuple(w for _, w in kept))
    candidate = replace(candidate, single_cv=_pooled(single, validation).cv)
    if validation.scorer.metric.ranks_lists and np.isnan(train).all():
        candidate = replace(candidate, reason=say("top_k.blend_train"))
    beats = bool(as_loss(pooled.cv) < as_loss(candidate.single_cv))
    return Blended(Contender(candidate, (), _constant(blended), pooled.folds), recipe, beats)


def _constant(predictions: Floats) -> Callable[[], Floats]:
    return lambda: predictions


def _parts(validation: CrossValidation) -> tuple[Ints, Ints]:
    """The part of each fold, and of each out-of-fold row."""
    folds = validation.folds
    repeat, fold = np.divmod(np.arange(len(folds)), folds.count)
    per_repeat = min(folds.count, MOST_PARTS)
    part_of_fold = repeat * per_repeat + fold % per_repeat
    return part_of_fold, np.repeat(part_of_fold, np.diff(folds.bounds))


def _standings(
    members: Sequence[Contender], validation: CrossValidation, of_fold: Ints, of_row: Ints
) -> Callable[[Bools], Floats]:
    """The members' losses over some of the parts, in the order that their `cv` there would have."""
    folds = validation.folds
    scorer = validation.scorer
    if scorer.metric.over_repeats:  # Such a metric orders models as the mean of its row loss does.
        scorer = Scorer(mean_of_loss(scorer.metric.loss_in(validation.data.task)))

    def pooled(used: Bools) -> Floats:
        return _losses_in(members, replace(validation, scorer=scorer), used[of_row])

    if folds.scheme == "loo" and not scorer.metric.rows:
        return pooled
    mass = np.bincount(of_fold, fold_weights(validation.data, folds)).astype(np.float64)
    if len(mass) == len(folds) and folds.scheme != "loo" and scorer is validation.scorer:
        values = np.stack([member.fold_values for member in members])
    else:
        spans = [np.flatnonzero(of_row == part) for part in range(len(mass))]
        every = (member.out_of_fold() for member in members)
        values = np.array([[scorer(validation.data, folds.validation_rows[s], p[s]) for s in spans] for p in every])
    losses, undefined = scorer.metric.as_loss(values), np.isnan(values)
    # A member that is undefined where others are not is taken to be the worst there.
    worst = np.where(undefined.all(axis=0), 0.0, np.where(undefined, -np.inf, losses).max(axis=0))
    losses = np.where(undefined, worst, losses)
    return lambda used: losses[:, used] @ mass[used]


def _losses_in(members: Sequence[Contender], validation: CrossValidation, span: Bools) -> Floats:
    """The members' losses over some of the out-of-fold rows, taken together."""
    scorer, rows = validation.scorer, validation.folds.validation_rows[span]
    values = [scorer(validation.data, rows, member.out_of_fold()[span]) for member in members]
    return np.asarray(scorer.metric.as_loss(np.array(values)))


def _leading(members: Sequence[Contender], losses: Floats) -> list[int]:
    """The best setting of each family's best grids, best first."""
    leading: list[int] = []
    seen, grids = set(), Counter[str]()
    for m in np.argsort(losses, kind="stable").tolist():
        if (
            members[m].trial not in seen
            and grids[members[m].candidate.family] < family_of(members[m].candidate.family).blend_members
        ):
            seen.add(members[m].trial)
            grids[members[m].candidate.family] += 1
            leading.append(m)
    return leading


def _weights(predictions: list[Floats], positions: Ints, validation: CrossValidation) -> Floats:
    # Label and ranking metrics move in steps, so weights are fitted on a smooth loss and only judged by the metric.
    data = validation.data
    loss = validation.scorer.metric.loss_in(data.task)
    positions = positions[:: 1 + len(positions) // WEIGHT_ROWS]
    rows = validation.folds.validation_rows[positions]
    sampled = np.stack([prediction[positions] for prediction in predictions])
    return greedy_weights(loss, data.y[rows], sampled, None if data.weight is None else data.weight[rows])


def _pooled(predictions: Floats, validation: CrossValidation) -> Pooled:
    data, folds, scorer = validation.data, validation.folds, validation.scorer
    values = np.empty(0) if folds.scheme == "loo" else fold_scores(scorer, data, folds, predictions)
    return pool(scorer, data, folds, values, _constant(predictions))


def _train_scores(members: Sequence[Contender], mixtures: Sequence[Mixture], validation: CrossValidation) -> Floats:
    scores = []
    for number, (pool_, shares) in enumerate(mixtures):
        used = [members[m] for m, share in zip(pool_, shares, strict=True) if share]
        fitted = [
            c.trial.grid.in_fold(validation.data, validation.folds, c.trial.in_order, c.setting, number)
            for c in used
            if c.trial
        ]
        rows = validation.folds[number].train
        sampled = rows[train_sample(len(rows))]
        # A sample of the rows has shorter lists, which are easier to rank.
        is_cut = validation.scorer.metric.ranks_lists and len(sampled) < len(rows)
        scores.append(
            np.nan if is_cut else validation.scorer(validation.data, sampled, mix(fitted, shares[shares > 0]))
        )
    return np.array(scores)
