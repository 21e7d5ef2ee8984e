import polars as pl
import pytest

from foldwise import InputError
from foldwise.data.reader import read_table
from foldwise.diagnosis.tags import rank_tags, sheet_frame

WORST = pl.DataFrame({"line": [7, 3, 12, 5, 9], "error_share": [0.4, 0.1, 0.05, 0.03, 0.02]})


def test_the_sheet_has_an_empty_tag_column():
    sheet = sheet_frame(WORST, 2)
    assert sheet.to_dict(as_series=False) == {"line": [7, 3], "tag": [None, None], "error_share": [0.4, 0.1]}
    assert WORST.width == 2


@pytest.mark.parametrize("rows", [0, 2.5])
def test_a_sheet_has_a_whole_number_of_rows(rows):
    with pytest.raises(InputError, match="whole number"):
        sheet_frame(WORST, rows)


def test_tags_rank_by_error_not_by_count(tmp_path):
    path = tmp_path / "tags.csv"
    path.write_text('Line,Tag\n5,Blurry\n3,"blurry ， typo"\n7,wrong  label;typo\n12,blurry\n12,blurry\n9,\n', "utf-8")
    ranking = rank_tags(WORST, read_table(path))
    assert [(t.tag, t.rows) for t in ranking.tags] == [("typo", 2), ("wrong label", 1), ("Blurry", 3)]
    assert [t.error_share for t in ranking.tags] == pytest.approx([0.5, 0.4, 0.18])
    assert (ranking.rows, ranking.tagged_rows, ranking.tagged_error_share) == (5, 4, pytest.approx(0.58))


def test_the_spellings_of_a_tag_count_as_one():
    sheet = {"line": [7, 3, 12, 5], "tag": ["café", "cafe\u0301", "Café.", "ｃａｆé"]}
    assert [(t.tag, t.rows) for t in rank_tags(WORST, read_table(sheet)).tags] == [("café", 4)]


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        ({"line": [8], "tag": ["a"]}, "not among the worst rows"),
        ({"line": [7, None], "tag": ["a", "b"]}, "has a tag but nothing"),
        ({"line": [7], "tag": [" "]}, "is empty"),
        ({"line": [7], "tags": ["a"]}, "tag"),
    ],
)
def test_a_sheet_that_cannot_be_counted_is_refused(sheet, words):
    with pytest.raises(InputError, match=words):
        rank_tags(WORST, read_table(sheet))
