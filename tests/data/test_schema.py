import json
from math import nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from foldwise.core.errors import InputError
from foldwise.core.results.document import plain, revive
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema, learn_schema


@pytest.fixture
def schema(read):
    table = read("x;home;code;day\n1,5;rent;1;13/01/1970\n-999;own;2;01/01/1970\n3;rent;2;NA\n", na="-999")
    learnt = learn_schema(table, table.names, categorical=["CODE"])
    return revive(Schema, json.loads(json.dumps(plain(learnt, "en"))))


def test_levels_go_by_falling_frequency(schema):
    kinds = [(feature.kind, feature.levels) for feature in schema.features]
    assert kinds == [("number", ()), ("category", ("rent", "own")), ("category", ("2", "1")), ("date", ())]


def test_new_rows_are_read_as_training_was(schema, read):
    table = read("Day;extra;code;Home;x\n02/01/1970;q;1,0;OWN ;1,234\n;q;NA;None;-999\n")
    X = schema.encode(table)
    assert_array_equal(X, [[1.234, 1, 1, 1], [nan, -1, nan, nan]])
    assert X.flags.c_contiguous
    assert schema.unseen(table) == {"home": ["None"]}
    assert schema.decode(X).rows() == [(1.234, "own", "1", 1.0), (None, None, None, None)]


def test_a_new_file_may_be_saved_in_another_way(schema, read):
    assert_array_equal(schema.encode(read("x,home,code,day\n1.234,own,2,01/13/1970\n")), [[1.234, 1, 0, 12]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,home,day\n1,own,1970-01-01\n", 'no column "code"'),
        ("x,home,code,day\nlots,own,1,1970-01-01\n", 'line 2 .* "lots"'),
        ("x,home,code,day\n1,own,1,45292\n", "must hold dates"),
    ],
)
def test_new_rows_that_do_not_fit(schema, read, text, cause):
    with pytest.raises(InputError, match=cause):
        schema.encode(read(text))


def test_an_array_is_matched_by_position(schema):
    rows = np.array([[2.5, "own", 2, "1970-01-03"]], dtype=object)
    assert_array_equal(schema.encode(read_table(rows)), [[2.5, 1, 0, 2]])
    with pytest.raises(InputError, match="3 columns, but the model has 4"):
        schema.encode(read_table(rows[:, :3]))


def test_some_columns_of_an_array():
    X = np.arange(6.0).reshape(2, 3)
    schema = learn_schema(read_table(X), ["x0", "x1"])
    for source in (X, X[:, :2], dict(zip("abc", X.T, strict=True))):
        assert_array_equal(schema.encode(read_table(source)), X[:, :2])
    with pytest.raises(InputError, match="4 columns"):
        schema.encode(read_table(np.ones((2, 4))))


def test_infinity_in_an_array_is_refused_with_its_place():
    with pytest.raises(InputError, match=r'"x1" .* row 2'):
        Schema.numeric(2).encode(read_table(np.array([[1, 2], [3, np.inf]])))


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr("foldwise.data.schema.MAX_LEVELS", 2)
    with pytest.raises(InputError, match=r"3 different levels.*--drop"):
        learn_schema(read_table({"id": list("abc")}), ["id"])
