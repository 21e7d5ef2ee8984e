import re
import shutil

import pytest


@pytest.mark.parametrize(("first", "second"), [("en", "zh"), ("zh", "en")])
def test_a_run_is_reported_in_another_language_without_its_data(command, folder, first, second):
    line = "select loans.csv --target bad --models ridge --json"
    command(f"{line} --lang {first} --out run")
    direct = command(f"{line} --lang {second} --out direct").document
    (folder / "loans.csv").unlink()
    assert command(f"report run --lang {second} --json").document == direct
    assert (folder / "run/report.html").read_bytes() == (folder / "direct/report.html").read_bytes()
    assert {bool(re.search("[\u4e00-\u9fff]{3}", f["message"])) for f in direct["findings"]} == {second == "zh"}


def test_the_report_needs_the_result_alone(command, run, folder):
    (folder / "bare").mkdir()
    shutil.copy(run / "result.json", folder / "bare")
    assert "page.html" in command("report bare/result.json --out page.html").out
    assert (folder / "page.html").read_bytes() == (run / "report.html").read_bytes()


@pytest.mark.parametrize("out", ["loans.csv", "run/result.json", "run", "report.pdf"])
def test_the_report_takes_the_place_of_nothing_but_a_page(command, run, out):
    assert f'"{out}"' in command(f"report run --out {out}").refusal
