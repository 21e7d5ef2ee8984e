import inspect
import pickle
import shutil

import numpy as np
import polars as pl
import pytest

import foldwise as fw


@pytest.fixture
def outcomes(study, loans):
    return [study, fw.evaluate(loans, "bad", score="score", by="city"), fw.drift(loans, loans.head(50))]


def test_every_public_name_is_there():
    assert [name for name in fw.__all__ if getattr(fw, name) is None] == []
    assert dir(fw) == sorted(fw.__all__)
    assert not hasattr(fw, "selct")


def test_verbs_have_true_signatures():
    parameters = inspect.signature(fw.select).parameters
    assert list(parameters)[:2] == ["data", "target"]
    assert {parameters[name].kind for name in list(parameters)[2:]} == {inspect.Parameter.KEYWORD_ONLY}
    assert (parameters["diagnose"].default, parameters["out"].default) == (True, None)
    assert "`models`" in fw.select.__doc__
    with pytest.raises(TypeError, match=r"select\(\) got an unexpected keyword argument 'testsize'"):
        fw.select("loans.csv", "bad", testsize=0)


def test_the_verbs_write_nothing_unasked(folder):
    fw.select("loans.csv", "bad", models=["ridge"], diagnose=False)
    fw.evaluate("loans.csv", "bad", score="score")
    fw.drift("loans.csv", "loans.csv")
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


def test_outcomes_come_back_from_disk_and_from_pickle(outcomes, tmp_path):
    for outcome in outcomes:
        loaded = fw.load(outcome.save(tmp_path / outcome.kind))
        assert (type(loaded), repr(loaded)) == (type(outcome), repr(outcome))
        assert [loaded.to_dict(lang) for lang in ("en", "zh")] == [outcome.to_dict(lang) for lang in ("en", "zh")]
        assert pickle.loads(pickle.dumps(outcome)).to_dict() == outcome.to_dict()


def test_outcomes_show_themselves(outcomes, tmp_path):
    for outcome, word in zip(outcomes, ["ridge", "score", "debt"], strict=True):
        assert len(repr(outcome)) < 200
        assert word in outcome.summary()
        assert outcome._repr_html_().startswith("<iframe")
        assert 'lang="zh' in outcome.report(tmp_path / "page.html", lang="zh").read_text("utf-8")
        assert "findings" in dir(outcome)
        assert not hasattr(outcome, "fundings")


def test_a_loaded_study_outlives_its_folder_and_can_be_saved_again(run, study, loans, folder):
    loaded = fw.load(run)
    shutil.rmtree(run)
    again = fw.load(loaded.save(folder / "copy"))
    np.testing.assert_array_equal(again.model.predict_proba(loans), study.model.predict_proba(loans))
    assert again.predictions.equals(study.predictions)
    assert again.errors(5).equals(study.errors(5))


@pytest.mark.parametrize(("metric", "pick"), [("log_loss", min), ("auc", max)])
def test_the_leaderboard_is_best_first(loans, metric, pick):
    study = fw.select(loans, "bad", models=["lasso"], alpha=[10, 0.01, 0.2], metric=metric, diagnose=False)
    board = study.leaderboard
    assert board["cv"][0] == pick(candidate.cv for candidate in study.candidates)
    assert board["cv"].is_sorted(descending=metric == "auc")
    assert board.filter("chosen")["name"].to_list() == [board["name"][0]] == [study.chosen.name]


def test_the_language_reaches_errors_and_is_remembered(loans):
    with pytest.raises(fw.InputError, match="列"):
        fw.evaluate(loans, "absent", score="score", lang="zh")
    with pytest.raises(fw.InputError, match='no language "fr"'):
        fw.drift(loans, loans, lang="fr")
    judged = fw.evaluate(loans.with_columns(-pl.col("score")), "bad", score="score", lang="zh")
    assert judged.to_dict() == judged.to_dict("zh") != judged.to_dict("en")
    assert "lang" not in judged.run.options


def test_predict_warns_of_its_findings(study):
    with pytest.warns(UserWarning, match="Rome"):
        scored = study.predict({"city": ["Rome", "Oslo"], "debt": [3, -3]})
    assert scored["prediction"].to_list() == ["yes", "no"]


def test_tags_can_be_ranked_from_a_frame(study):
    tagged = study.errors(3).with_columns(tag=pl.Series(["a", "b", "b"]))
    assert {tag.tag: tag.rows for tag in study.rank_tags(tagged).tags} == {"a": 1, "b": 2}
