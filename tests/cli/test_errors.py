import numpy as np
import polars as pl
import pytest


def test_the_sheet_holds_the_worst_rows_with_their_lines(command, run, folder, loans):
    assert "run/errors.xlsx" in command("errors run --rows 20").out
    sheet = pl.read_excel(run / "errors.xlsx", drop_empty_cols=False)
    assert (sheet.columns[:2], len(sheet)) == (["line", "tag"], 20)
    assert sheet["loss"].is_sorted(descending=True)
    rows = loans[sheet["line"] - 2]
    assert (sheet["debt"].to_list(), sheet["city"].to_list()) == (rows["debt"].to_list(), rows["city"].to_list())
    assert command("errors run --json").document["out"] == "run/errors-2.xlsx"


def test_a_csv_sheet_opens_cleanly_in_excel(command, run, folder):
    command("errors run --out worst.csv")
    assert (folder / "worst.csv").read_bytes().startswith(b"\xef\xbb\xbfline,tag,")
    sheet = pl.read_csv(folder / "worst.csv")
    assert set(sheet["city"]) == {"北京", "'=1+1", "Oslo"}
    assert sheet["debt"].min() < 0  # A negative number is left a number.


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_tags_are_ranked_by_their_error_and_never_overwritten(command, run, folder, study, encoding):
    command("errors run --out worst.csv")
    sheet = pl.read_csv(folder / "worst.csv")
    tagged = sheet.with_columns(tag=pl.Series(["[/typo]", *["错标"] * 9, *[None] * 90]))
    (folder / "worst.csv").write_text(tagged.write_csv(), encoding)
    line = f"errors run --tags worst.csv --encoding {encoding}"
    tags = command(f"{line} --json").document["tags"]
    assert [(tag["tag"], tag["rows"]) for tag in tags] == [("错标", 9), ("[/typo]", 1)]

    seen = study.predictions.filter(pl.col("split") != "test")
    losses = np.sort(-np.log(np.where(seen["actual"] == "yes", seen["probability_yes"], seen["probability_no"])))[::-1]
    assert [tag["error_share"] for tag in tags] == pytest.approx(
        np.array([losses[1:10].sum(), losses[0]]) / losses.sum()
    )
    assert "[/typo]" in command(line).out
    assert "has tags in it" in command("errors run --out worst.csv").refusal


@pytest.mark.parametrize("flags", ["--sheet A", "--tags t.csv --rows 5", "--tags t.csv --out x.csv"])
def test_flags_that_would_do_nothing_are_refused(command, run, flags):
    assert flags.split()[-2] in command(f"errors run {flags}").refusal
