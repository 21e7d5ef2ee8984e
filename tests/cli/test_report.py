import re
import shutil

import pytest


def test_a_run_is_reported_in_another_language_without_its_data(command, folder):
    line = "select loans.csv --target bad --models ridge --alpha 0.01,0.1,1 --cv 3 --json"
    direct = {lang: command(f"{line} --lang {lang} --out {lang}").document for lang in ("en", "zh")}
    (folder / "loans.csv").unlink()
    for saved, asked in [("en", "zh"), ("zh", "en")]:
        assert command(f"report {saved} --lang {asked} --json --out page.html").document == direct[asked]
        assert (folder / "page.html").read_bytes() == (folder / asked / "report.html").read_bytes()
        messages = [finding["message"] for finding in direct[asked]["findings"]]
        assert {bool(re.search("[\u4e00-\u9fff]{3}", message)) for message in messages} == {asked == "zh"}


def test_the_report_needs_the_result_alone(command, run, folder):
    (folder / "bare").mkdir()
    shutil.copy(run / "result.json", folder / "bare")
    assert "page.html" in command("report bare/result.json --out page.html").out
    assert (folder / "page.html").read_bytes() == (run / "report.html").read_bytes()


@pytest.mark.parametrize("out", ["loans.csv", "run/result.json", "run", "report.pdf"])
def test_the_report_takes_the_place_of_nothing_but_a_page(command, run, out):
    assert f'"{out}"' in command(f"report run --out {out}").refusal


def test_the_report_does_not_go_to_a_file_named_like_standard_output(command, run):
    assert "standard output" in command("report run --out -").refusal


def test_links_in_a_run_that_someone_sent_are_not_written_through(command, run, folder):
    (folder / "notes.txt").write_text("mine")
    (run / "report.html").unlink()
    (run / "report.html").symlink_to(folder / "notes.txt")
    (run / "errors.xlsx").symlink_to(folder / "planted")
    assert command("report run").code == command("errors run --rows 1").code == 0
    assert ((folder / "notes.txt").read_text(), (folder / "planted").exists()) == ("mine", False)
    assert "ridge" in (run / "report.html").read_text("utf-8")
