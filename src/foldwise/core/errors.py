"""What foldwise raises and warns of."""


class InputError(ValueError):
    """Bad input or usage. It is a `ValueError`, whose message gives the fact, the place and the way out."""


class UndefinedMetricWarning(UserWarning):
    """A value is undefined for these rows, and NaN was returned."""


class NotConvergedWarning(UserWarning):
    """A solver stopped before it reached the optimum."""


class SeenRowsWarning(UserWarning):
    """A model was given rows that it was fitted on, so scores on them flatter it."""


class UnlikeTrainingWarning(UserWarning):
    """In some of the rows given to a model, a column is blank, out of range or at a level that training never saw."""
