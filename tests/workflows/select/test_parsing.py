import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.workflows.select import SelectOptions
from foldwise.workflows.select.options import PARSERS

typed = st.text("0123456789:,.-+e_ =naifoltp٣²", max_size=12) | st.text(max_size=5) | st.floats() | st.integers()


@settings(max_examples=600)
@given(st.sampled_from(sorted(PARSERS)), typed | st.lists(typed, max_size=3))
def test_any_value_is_refused_or_read_to_one_that_reads_the_same(name, value):
    with contextlib.suppress(InputError):
        parsed = getattr(SelectOptions("t.csv", "y", **{name: value}), name)
        assert getattr(SelectOptions("t.csv", "y", **{name: parsed}), name) == parsed
