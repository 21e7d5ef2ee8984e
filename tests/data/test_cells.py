import datetime as dt
from math import nan

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from foldwise.core.errors import InputError
from foldwise.data.cells.labels import evident_positive, unite
from foldwise.data.reader import Reading, read_table


def column(*cells, na=()):
    return read_table({"c": list(cells)}, Reading(na=na))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" 1", "+2.5 ", "1E3", ".5"], [1, 2.5, 1000, 0.5]),
        (["1,234", "12"], [1234, 12]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567.5"], [1234567.5]),
        (["12.3%", "0", "7 %"], [0.123, 0, 0.07]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["−1", "2-", "１２．５"], [-1, -2, 12.5]),
        (["1", "NA", "n/a", "#DIV/0!", "None", "-", "?", "", None, "NaN"], [1, *[nan] * 9]),
        (["1,5", "#NV", "#WERT!", "#¡DIV/0!", "#SPILL!"], [1.5, *[nan] * 4]),
        ([" $1,200.00 ", " $-   ", "-"], [1200, 0, nan]),
        (["R$ 1,50", "R$ 2"], [1.5, 2]),
        (["CHF 1.50", "2 CHF"], [1.5, 2]),
        (["¥1,200", "￥3.5"], [1200, 3.5]),
        (["TRUE", "false", "NA"], [1, 0, nan]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    assert_array_equal(column(*cells).numbers("c"), numbers)


@pytest.mark.parametrize("odd", ["about 3", "3O", "1,5", "1.2.3", "10²", "€3", "1_000"])
def test_one_typo_never_makes_categories(odd):
    with pytest.raises(InputError, match=f'row 3 has "{odd}"'):
        column("$1.5", "$2.25", odd, "4").kind("c")


@pytest.mark.parametrize(
    ("cells", "cause"), [(["5%", "7", "9%"], 'row 2 has "7"'), (["1", "-inf"], "infinite"), ([1.0, np.inf], "row 2")]
)
def test_numbers_that_cannot_be_used(cells, cause):
    with pytest.raises(InputError, match=cause):
        column(*cells).numbers("c")


def test_other_columns_settle_the_decimal_mark_or_it_is_refused(read):
    assert read("a;b\n1,234;0,5\n").numbers("a").tolist() == [1.234]
    assert read("a;b\n1,234;0.5\n").numbers("a").tolist() == [1234]
    assert read("a;b\n1.234;0,5\n").numbers("a").tolist() == [1234]
    for text in ("a;b\n1,234;5\n", "a;b\n1.234;5\n20;6\n"):
        with pytest.raises(InputError, match=r"line 2 .* decimal mark or a thousands"):
            read(text).numbers("a")


def test_one_comma_does_not_make_thousands_of_a_column():
    with pytest.raises(InputError, match='row 2 has "1,5"'):
        column("1.234", "1,5", "2.345", "7.125").numbers("c")


def test_measurements_with_units_are_not_levels():
    assert column("36 months", "60 months").kind("c") == "category"
    with pytest.raises(InputError, match="units"):
        column(*(f"{n} kg" for n in range(40))).kind("c")


def test_a_scale_with_an_open_end_is_levels():
    assert column(*["<1", "1", "2", "3", "4+", "NA"] * 5).kind("c") == "category"
    for cells in (
        ["1", "2", "3+"],
        ["1", "2"] * 9 + ["tow"],
        ["1.5", "2,5", "3.5"] * 5,
        [*map(str, range(40)), "40+"] * 5,
    ):
        with pytest.raises(InputError, match="mostly numbers"):
            column(*cells).kind("c")


def test_bands_are_not_negative_numbers():
    assert column("50-", "55-", "60-").kind("c") == "category"


def test_bytes_are_utf8_or_refused():
    assert column("是".encode()).labels("c").names == ["是"]
    with pytest.raises(InputError, match="not UTF-8"):
        column("是".encode("gbk"))


def test_codes_for_missing():
    assert_array_equal(column("1", "-999", "-999.00", "Unknown", na="-999,unknown").numbers("c"), [1, nan, nan, nan])
    assert_array_equal(column(1, -999, na=-999).numbers("c"), [1, nan])
    assert column("7", "007", na="7").groups("c").names == ["007"]


FORMS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%a, %d %b %Y",
    "%Y年%m月%d日",
]


@given(
    st.datetimes(dt.datetime(1971, 1, 1), dt.datetime(2060, 1, 1)),
    st.sampled_from(FORMS),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p"]),
)
def test_dates_as_people_write_them(moment, form, clock):
    moments = [moment.replace(microsecond=0), dt.datetime(2024, 1, 31)]
    days = [(each - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1) for each in moments]
    assert column(*(each.strftime(form + clock) for each in moments)).times("c").tolist() == days
    assert column(*(each.strftime(form) for each in moments)).times("c").tolist() == np.floor(days).tolist()
    assert read_table(pl.DataFrame({"c": moments})).times("c").tolist() == days


@pytest.mark.parametrize(
    "cell",
    [
        "1970/1/14 下午6:00",
        "1970年1月14日 星期三 18时00分",
        "14-JAN-70 06.00.00.000000 PM",
        "Wed Jan 14 18:00:00 UTC 1970",
        "14. 1. 1970 18:00",
        "19700114T180000",
        "1/14/1970 6:00 p.m.",
        "1970-01-14 13:00:00 EST",
    ],
)
def test_moments_as_programs_write_them(cell):
    assert column(cell).times("c").tolist() == [13.75]


def test_months_as_programs_write_them():
    assert_array_equal(column("Feb-70", "02/1970", "1970 Feb", "0000-00-00").times("c"), [31, 31, 31, nan])


def test_zones_months_and_missing_dates():
    assert_array_equal(column("1970-01-02T08:00+08:00", "1970-02", "Mar 1970", "NaT").times("c"), [1, 31, 59, nan])


def test_unclear_and_impossible_dates_are_refused():
    with pytest.raises(InputError, match='"01/02/2024" on row 2 could have the day or the month first'):
        column("01/01/2024", "01/02/2024").times("c")
    with pytest.raises(InputError, match="year first or last"):
        column("24-01-05", "24-01-31", "25-03-12").times("c")
    with pytest.raises(InputError, match='row 3 has "2024-02-30"'):
        column("2024-01-01", "2024-01-02", "2024-02-30").kind("c")
    with pytest.raises(InputError, match='row 3 has "01/13/2024"'):
        column("13/01/2024", "14/01/2024", "01/13/2024").times("c")


def test_spellings_of_a_label_are_merged_and_reported():
    table = column("yes", "No", "Yes ", "yes", None, "No.", "No")
    labels = table.labels("c")
    assert (labels.names, labels.codes.tolist(), labels.find(" YES")) == (["No", "yes"], [1, 0, 1, 1, -1, 0, 0], 1)
    assert table.findings[0].evidence == {"merged": {"No.": "No", "Yes": "yes"}}
    with pytest.raises(InputError, match='"No", "yes"'):
        labels.find("maybe")


def test_na_is_a_label_among_words_and_missing_among_numbers():
    assert column("None", "Mild", "NA", "#N/A").labels("c").names == ["Mild", "NA", "None"]
    labels = column("10", "NA", "9.0", "9").labels("c")
    assert (labels.names, labels.codes.tolist()) == (["9", "10"], [1, -1, 0, 0])


def test_groups_are_as_typed():
    assert len(column("007", "7", "7.0", "a", "A", " a").groups("c").names) == 5
    assert column(2**60 + 1, 2**60).groups("c").codes.tolist() == [1, 0]


@pytest.mark.parametrize("kind", [np.int8, np.uint64, np.float32, bool])
def test_typed_labels_keep_their_values(kind):
    labels = read_table({"c": np.array([1, 0, 1] * 50, dtype=kind)}).labels("c")
    assert (labels.values, labels.codes[:3].tolist()) == ([0, 1], [1, 0, 1])
    assert evident_positive(labels.names) == labels.names[1]


def test_columns_are_united_under_the_first_spelling():
    truth, guess = unite(column("cat", "Dog").labels("c"), column("dog", "ant", None).labels("c"))
    assert truth.names == guess.names == ["Dog", "ant", "cat"]
    assert (truth.codes.tolist(), guess.codes.tolist()) == ([2, 0], [0, 1, -1])
    assert unite(column(0, 1).labels("c"), column(True, False).labels("c"))[1].codes.tolist() == [1, 0]


@pytest.mark.parametrize(("weight", "cause"), [(-1, "negative"), (None, "missing"), (np.inf, "infinite")])
def test_bad_weights(weight, cause):
    with pytest.raises(InputError, match=f"{cause}.*row 2"):
        column(1.0, weight).weights("c")
