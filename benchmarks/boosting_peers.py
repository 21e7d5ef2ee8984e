"""Other tools' models of a table, each on one thread. A peer gives predictions for the test rows."""

import tempfile
from importlib.util import find_spec

import pandas as pd
from sklearn.model_selection import train_test_split

WATCHED_SHARE = 0.15
MOST_ITERATIONS, PATIENCE = 5000, 50


def _as_boosters_read(train, test, target):
    """Dates as their parts, and text as categories. Then the rows to fit, those to watch, and the test rows."""
    both = pd.concat([train, test], ignore_index=True)
    y = both.pop(target)[: len(train)]
    for name in both.select_dtypes("datetime"):
        dates = both[name].dt
        parts = {"hour": dates.hour, "weekday": dates.day_of_week, "day": dates.day, "month": dates.month}
        both = both.assign(
            **{f"{name}_{part}": values for part, values in parts.items()}, **{name: both[name].astype("int64")}
        )
    levels = list(both.select_dtypes(exclude="number"))
    both[levels] = both[levels].fillna("missing").astype("category")
    return *train_test_split(both[: len(train)], y, test_size=WATCHED_SHARE, random_state=0), both[len(train) :], levels


def lightgbm(train, test, target):
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    X, X_watched, y, y_watched, X_test, _ = _as_boosters_read(train, test, target)
    numeric = y.dtype.kind in "if"
    model = (LGBMRegressor if numeric else LGBMClassifier)(n_estimators=MOST_ITERATIONS, n_jobs=1, verbose=-1)
    model.fit(X, y, eval_set=[(X_watched, y_watched)], callbacks=[early_stopping(PATIENCE, verbose=False)])
    return model.predict(X_test) if numeric else model.predict_proba(X_test)


def catboost(train, test, target):
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, X_watched, y, y_watched, X_test, levels = _as_boosters_read(train, test, target)
    numeric = y.dtype.kind in "if"
    model = (CatBoostRegressor if numeric else CatBoostClassifier)(thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(X, y, cat_features=levels, eval_set=(X_watched, y_watched), early_stopping_rounds=PATIENCE)
    return model.predict(X_test) if numeric else model.predict_proba(X_test)


def autogluon(train, test, target):
    from autogluon.tabular import TabularPredictor

    numeric = train[target].dtype.kind in "if"
    kind = {"problem_type": "regression", "eval_metric": "mse"} if numeric else {"eval_metric": "log_loss"}
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(target, path=folder, verbosity=0, **kind)
        model.fit(train, num_cpus=1, excluded_model_types=["NN_TORCH", "FASTAI"])
        return (model.predict(test) if numeric else model.predict_proba(test).sort_index(axis=1)).to_numpy()


PEERS = {"AutoGluon": autogluon, "CatBoost": catboost, "LightGBM": lightgbm}


def is_installed(name):
    return find_spec(PEERS[name].__name__) is not None
