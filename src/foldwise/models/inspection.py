"""New rows beside the training rows: which columns are blank, unknown or out of range, and whether that matters."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import LANGUAGES, Text, listing, say, translated
from foldwise.data.dataset import Dataset
from foldwise.data.placeholders import written_day
from foldwise.data.schema import UNSEEN
from foldwise.data.table import Table
from foldwise.data.texts import blanks, stacked_rows, texts_of
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor
from foldwise.models.profile import Profile
from foldwise.models.seen import SeenCount

CODES = ("unseen_level", "new_missing", "out_of_range")
# A share is surprising if chance gives it less often than one time in e to this power, which is about 10,000.
SURPRISE = 9.2
# And it matters if it is this many times the usual share, or this much more.
TIMES_USUAL, OVER_USUAL = 3.0, 0.1
# Blanks in a column that never had any are named from this share on, however few the rows.
FIRST_BLANKS = 0.1
# A column with this share of new levels in the folds holds text or keys, where a new one is no news.
ALWAYS_NEW = 0.9
# A column is broken if it is unusable in most of at least so many rows, and in this much more than the usual share.
LEAST_ROWS = 10
FAR_BEYOND = 0.3
# The model leans on broken columns if typical values in their place move its predictions by this share of their spread.
LEANING = 0.2
KEPT_ROWS = 512
TILE_CELLS = 2**16
LISTED_LEVELS = 20
LISTED_COLUMNS = 5


class Inspection:
    """Takes rows in batches, with the same outcome as for all at once. Without a profile it sees only unseen levels."""

    def __init__(self, pipeline: Pipeline, seen: SeenCount | None = None) -> None:
        self._seen = seen
        self._pipeline, self._profile, self._features = pipeline, pipeline.profile, pipeline.schema.features
        width = len(self._features)
        self.rows = 0
        self._missing, self._unseen, self._outside, self._wild, self._tiny = np.zeros((5, width), np.int64)
        self._least, self._greatest = np.full(width, np.nan), np.full(width, np.nan)
        self._categories = np.flatnonzero([feature.kind == "category" for feature in self._features])
        self._levels: dict[str, set[str]] = defaultdict(set)
        # Every `_stride`th row.
        self._kept, self._stride = np.empty((0, width)), 1

    def add(self, table: Table, X: Floats) -> None:
        """Take in a table's rows, and the same as the schema encodes them. They are passed on to any `seen`."""
        if self._seen is not None:
            self._seen.add(table, X)
        self.add_encoded(X, lambda: self._pipeline.schema.unseen(table))

    def add_encoded(self, X: Floats, unseen: Callable[[], Mapping[str, list[str]]]) -> None:
        """Take in encoded rows alone. `unseen` gives their new levels, and is asked only if they have any."""
        before, step = self._unseen.sum(), max(1, TILE_CELLS // X.shape[1])
        for start in range(0, len(X), step):
            self._count(X[start : start + step])
        if self._unseen.sum() > before:
            for name, levels in unseen().items():
                self._levels[name].update(levels)
        while self.rows + len(X) > KEPT_ROWS * self._stride:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        kept = X[-self.rows % self._stride :: self._stride]
        self._kept = stacked_rows([self._kept, kept]) if self.rows else kept.copy()
        self.rows += len(X)

    def _count(self, X: Floats) -> None:
        self._unseen[self._categories] += (X[:, self._categories] == UNSEEN).sum(axis=0)
        if self._profile is None:
            return
        ranges = self._profile.ranges
        _tally(self._missing, blanks(X))
        _tally(self._tiny, ranges.tiny(X))
        if (outside := ranges.outside(X)).any():
            _tally(self._outside, outside)
            _tally(self._wild, ranges.wild(X[outside.any(axis=1)]))
        self._least, self._greatest = (
            np.fmin(self._least, np.fmin.reduce(X)),
            np.fmax(self._greatest, np.fmax.reduce(X)),
        )

    def findings(self) -> list[Finding]:
        """A finding for each column and each way in which it is unlike training. Its evidence has the `rows`."""
        return [each for each in self._findings() if each.subject not in self._pipeline.schema.spare]

    def _findings(self) -> list[Finding]:
        if not (self._missing | self._unseen | self._outside | self._tiny).any():
            return []
        if (profile := self._profile) is None:
            return [self._unseen_level(j) for j in np.flatnonzero(self._unseen).tolist()]
        unseen = [self._unseen_level(j) for j in np.flatnonzero(self._unseen * (profile.unseen < ALWAYS_NEW)).tolist()]
        return [*unseen, *self._new_missing(profile), *self._out_of_range(profile)]

    def broken(self) -> list[str]:
        """The columns that are unusable in most rows, far beyond what the folds saw."""
        return [self._features[j].name for j in self._broken()]

    def refuse_if_unfit(self) -> None:
        """Raise if the model leans on broken columns."""
        if not len(broken := self._broken()) or not (names := self._leant_on(broken)):
            return
        causes = [each.message for each in self.findings() if each.subject in names[:LISTED_COLUMNS]]
        joined = Text.of({lang: " ".join(translated(cause, lang) for cause in causes) for lang in LANGUAGES})
        raise InputError(say("new_rows.refused", columns=listing(names), causes=joined))

    def _broken(self) -> Ints:
        if (profile := self._profile) is None or self.rows < LEAST_ROWS:
            return np.empty(0, np.int64)
        shrunk = self._shrunk(profile)
        counts = self._missing + self._unseen + self._outside + self._tiny * shrunk
        usual = profile.missing + profile.unseen + profile.outside + profile.tiny * shrunk
        share = counts / self.rows
        return np.flatnonzero((share > 0.5) & (share >= usual + FAR_BEYOND) & self._unusual(counts, usual, profile))

    def _leant_on(self, broken: Ints) -> list[str]:
        """Judged on these very rows, since even a slight weight does harm to a number that is a thousand times off."""
        assert self._profile is not None
        rng, predict = np.random.default_rng(0), self._pipeline.predictor.predict
        texts = [self._features[j].name for j in broken if self._features[j].name in self._profile.needed_texts]
        broken = broken[[self._features[j].kind != "text" for j in broken]]
        if texts or not len(broken):
            return texts
        given = self._kept[np.arange(KEPT_ROWS) % len(self._kept)]
        mended = given.copy()
        for j in broken:
            mended[:, j] = rng.permutation(np.resize(self._profile.typical[:, j], KEPT_ROWS))
        sound, limit = predict(mended), (LEANING * self._profile.spread) ** 2 * KEPT_ROWS

        def matter(columns: Ints) -> bool:
            rows = mended.copy()
            rows[:, columns] = given[:, columns]
            return not np.square(predict(rows) - sound).sum() <= limit

        if not matter(broken):
            return []
        alone = [j for j in broken[: 10 * LISTED_COLUMNS] if matter(np.array([j]))]
        return [self._features[j].name for j in alone or broken]

    def _unusual(self, counts: Ints, usual: Floats, profile: Profile) -> Bools:
        """Chernoff's bound, with both samples' noise. One more case is allowed than training had."""
        if not counts.any():
            return np.zeros(len(counts), bool)
        expected = np.minimum(usual + 1 / (profile.rows + 1), 1 - 1e-9)
        share = np.clip(counts / self.rows, expected, 1 - 1e-12)
        divergence = share * np.log(share / expected) + (1 - share) * np.log((1 - share) / (1 - expected))
        is_large = (share >= TIMES_USUAL * usual) | (share >= usual + OVER_USUAL)
        return np.asarray(is_large & (divergence / (1 / self.rows + 1 / profile.rows) >= SURPRISE))

    def _shrunk(self, profile: Profile) -> Bools:
        """Most of the numbers that are not 0 are tiny. One small value that all rows share, as a day's is, is not."""
        filled = np.count_nonzero(np.nan_to_num(self._kept), axis=0) / len(self._kept) * self.rows
        is_most = (2 * self._tiny > filled) & (self._least < self._greatest)
        return np.asarray(is_most & self._unusual(self._tiny, profile.tiny, profile))

    def _finding(self, code: str, key: str, j: int, rows: int, facts: Mapping[str, object], **more: object) -> Finding:
        name, counts = self._features[j].name, {"rows": int(rows), "total": self.rows}
        message = say(f"new_rows.{key}", column=name, **counts, **facts)
        return Finding(code, "flagged", name, message, counts | more)

    def _unseen_level(self, j: int) -> Finding:
        levels = sorted(self._levels[self._features[j].name])
        usual = None if self._profile is None else float(self._profile.unseen[j])
        evidence = {"levels": levels[:LISTED_LEVELS], "count": len(levels), "usual_share": usual}
        return self._finding(
            "unseen_level", "unseen_level", j, self._unseen[j], {"levels": listing(levels)}, **evidence
        )

    def _new_missing(self, profile: Profile) -> Iterator[Finding]:
        are_first = (profile.missing == 0) & (self._missing > 0) & (self._missing >= FIRST_BLANKS * self.rows)
        for j in np.flatnonzero(are_first | self._unusual(self._missing, profile.missing, profile)).tolist():
            usual = float(profile.missing[j])
            key = "more_missing" if usual else "first_missing"
            yield self._finding("new_missing", key, j, self._missing[j], {"usual": usual}, usual_share=usual)

    def _out_of_range(self, profile: Profile) -> Iterator[Finding]:
        many = self._unusual(self._outside, profile.outside, profile)
        shrunk = self._shrunk(profile) if self._tiny.any() else np.zeros(len(many), bool)
        ranges = profile.ranges
        for j in np.flatnonzero(many | shrunk | (self._wild > 0)).tolist():
            rows = self._outside[j] if many[j] else self._wild[j]
            key = "dates" if ranges.is_date[j] else "shrunk" if shrunk[j] and self._tiny[j] > rows else "numbers"
            ends = [float(end[j]) for end in (self._least, self._greatest, ranges.least, ranges.greatest)]
            shown = [written_day(end) if ranges.is_date[j] else end for end in ends]
            facts = dict(zip(("least", "greatest", "training_least", "training_greatest"), shown, strict=True))
            yield self._finding("out_of_range", key, j, self._tiny[j] if key == "shrunk" else rows, facts, **facts)


def needed_texts(predictor: Predictor, data: Dataset, spread: float) -> tuple[str, ...]:
    """The columns of free text without which the predictions for the training rows would move."""
    rows, needed = data.X[:: 1 + len(data) // KEPT_ROWS], []
    for j in texts_of(rows):
        without = rows.copy()
        without[:, j] = np.nan
        with suppress(InputError):  # A user's estimator that takes no blank text will say so itself.
            if np.square(predictor.predict(without) - predictor.predict(rows)).sum() > (LEANING * spread) ** 2 * len(
                rows
            ):
                needed.append(data.schema.features[j].name)
    return tuple(needed)


def _tally(counts: Ints, cells: Bools) -> None:
    if cells.any():
        counts += cells.sum(axis=0)
