"""What programs are written against."""

import json

import numpy as np
import polars as pl
import pytest
from jsonschema import Draft202012Validator

import foldwise as fw
from scripts.write_interface import interface, promised, shown
from scripts.write_schema import SCHEMA_FILE, results_schema


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA_FILE.read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_nothing_that_was_promised_has_gone():
    assert sorted(promised() - interface()) == []


def test_what_the_manual_shows_is_promised():
    assert sorted(shown(interface()) - promised()) == [], "python -m scripts.write_interface"
    assert {"fw.Study.model.predict_proba", "fw.select(test_size)", "foldwise select --no-diagnose"} <= promised()
    assert "fw.Study.model.score_table" in interface() - promised()


def test_the_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_bytes()) == results_schema(), "python -m scripts.write_schema"


@pytest.mark.parametrize(
    "line",
    [
        "select loans.csv --target bad --models ridge --champion score --cost fn=5",
        "select loans.csv --target city --models ridge --test-size 0 --no-diagnose",
        "select loans.csv --target score --features debt --models polynomial --degree 1:3 --nested --cv 3",
        "evaluate loans.csv --target bad --score score,debt --by city --group city --cost fn=2 --require auc>0.5",
        "evaluate loans.csv --target debt --pred score",
        "drift loans.csv loans.csv --by city --require psi<1",
        "predict run loans.csv --out p.csv",
        "errors run",
    ],
)
def test_what_the_commands_print_fits_the_schema(command, run, validator, line):
    validator.validate(command(f"{line} --json").document)


def test_ranked_tags_and_undefined_values_fit_the_schema(study, validator):
    validator.validate(study.rank_tags(study.errors(3).with_columns(tag=pl.lit("typo"))).to_dict())
    one_class = fw.evaluate(target=np.ones(5), score=np.linspace(0, 1, 5)).to_dict()
    assert one_class["models"]["score"]["metrics"]["auc"]["value"] is None
    validator.validate(one_class)


def test_the_schema_notices_a_wrong_result(study, validator):
    result = study.to_dict()
    assert validator.is_valid(result)
    assert not validator.is_valid(result | {"better": "sideways"})
    assert not validator.is_valid(result | {"estimate": {"value": 1}})
