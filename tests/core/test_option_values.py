import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.core.options.values import byte_size, conditions, costs, names


def test_text_and_python_values_agree():
    assert names(" a, b,,a") == names(("a", "b")) == ["a", "b"]
    assert byte_size("1gb") == byte_size("1000 MB") == byte_size(1e9) == 10**9
    assert costs("FN = 5, fp=0.5") == costs({"fn": 5, "fp": np.float32(0.5)}) == {"fn": 5, "fp": 0.5}
    assert conditions("auc>=0.8,ks>30%") == conditions(["auc>=0.8", "ks>30%"])
    assert conditions("KS > 30%")[0].bound == 0.3


def test_an_undefined_value_meets_no_condition():
    assert [c.holds(math.nan) for c in conditions("psi<=1,psi>=0,psi<1,psi>0")] == [False] * 4
    assert [c.holds(1) for c in conditions("psi<=1,psi>=1,psi<1,psi>1")] == [True, True, False, False]


@pytest.mark.parametrize(
    ("parse", "values"),
    [
        (byte_size, ["", "lots", "-1GB", 0, "1e999", True]),
        (costs, ["", "fn", "fn=-1", "tp=1", "fn=1,fn=2", "fn=0,fp=0", "fn=nan", 5, {"fn": 10**400}]),
        (conditions, ["", "auc", "auc=0.8", "auc>=nan", "auc>=0,8", "auc.mid>1", "auc>1e999"]),
    ],
)
def test_bad_values_are_refused(parse, values):
    for value in values:
        with pytest.raises(InputError):
            parse(value)


PIECES = [*'=<>,. -e%"\n٣²', "fn", "fp", "auc", ".low", "1", "999", "GB", "inf"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_ends_in_a_value_or_in_our_own_error(text):
    assert all(names(text))
    with suppress(InputError):
        assert byte_size(text) >= 1
    with suppress(InputError):
        assert all(0 <= cost < math.inf for cost in costs(text).values())
    with suppress(InputError):
        assert all(math.isfinite(condition.bound) for condition in conditions(text))
