"""Derived columns, from the option to the saved model."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import foldwise as fw
from foldwise.store.checksums import KEY, sealed_model

AREA = pl.col("width") * pl.col("depth")


@pytest.mark.parametrize("models", ["linear", {"mine": LinearRegression()}])
def test_the_saved_model_takes_raw_rows(houses, select, tmp_path, models):
    options = {"models": models, "id": "key", "drop": ["depth", "half"], "refit": True}
    derived = select(houses().to_pandas(), derive={"half": "depth/2", "area": "2*half*Width"}, **options)
    by_hand = select(houses().with_columns(area=AREA, half=0).to_pandas(), **options)
    new = houses(30, 1).drop("price", "key")
    expected = by_hand.model.predict(new.with_columns(area=AREA))
    new.write_csv(tmp_path / "new.csv")
    loaded = fw.load(derived.save(tmp_path / "run"))
    scored = loaded.predict(tmp_path / "new.csv")
    assert scored.columns == [*new.columns, "prediction"]
    np.testing.assert_allclose(scored["prediction"], expected)
    # A column of the derived one's name is not believed.
    np.testing.assert_allclose(derived.model.predict(new.with_columns(area=0.0).to_pandas()), expected)
    assert sorted(loaded.model.feature_names_in_) == ["depth", "idle", "width"]
    with pytest.raises(fw.InputError, match="depth"):
        loaded.predict(new.drop("depth"))


def test_it_serves_beside_features_a_test_file_and_as_a_key(houses, select):
    derive = ["area=width*depth", "label=key || '/x'"]
    study = select(houses(), features=["width"], derive=derive, id="label", test=houses(50, 1, 1000))
    assert study.result.model.coefficients == pytest.approx({"width": 1, "area": 2}, abs=0.2)
    assert study.predictions["label"][-1] == "h1049/x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"derive": "copy=PRICE*2"}, "reads the target"),
        ({"derive": ["copy=price", "more=copy+1"], "drop": "copy"}, "reads the target"),
        ({"derive": "dear=price>0", "target": "dear"}, "cannot be derived"),
        ({"derive": "number=substr(key, 2)", "id": "key"}, "--id"),
        ({"derive": "Width=depth*2"}, "already has"),
        ({"derive": "idle=depth*2", "features": "width"}, "already has"),
        ({"derive": "area=widht*depth"}, "width"),
        ({"derive": "width*depth"}, "NAME=EXPRESSION"),
        ({"derive": "width>=depth"}, "NAME=EXPRESSION"),
        ({"derive": ["a=width", "a=depth"]}, "twice"),
    ],
)
def test_what_cannot_be_derived_is_refused(houses, select, options, message):
    with pytest.raises(fw.InputError, match=message):
        select(houses(), **options)


@pytest.mark.parametrize("text", ["width - avg(width) OVER ()", "width * (SELECT count(*) FROM read_csv('notes.csv'))"])
def test_an_expression_in_a_saved_run_is_checked_again(houses, select, tmp_path, text):
    study = select(houses(), derive="area=width*depth", out=tmp_path / "run")
    file = tmp_path / "run" / "model.json"
    spec = json.loads(file.read_text().replace("width*depth", text))
    del spec[KEY]
    file.write_text(json.dumps(sealed_model(spec, file.with_suffix(".npz").read_bytes(), study.result)))
    with pytest.raises(fw.InputError, match=r'derives "area" in a way that is not allowed.*only its own row'):
        _ = fw.load(tmp_path / "run").model
