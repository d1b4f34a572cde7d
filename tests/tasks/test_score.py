"""Models that give a number."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from rewarding import essays, flagged, merit
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import cuetrace

pytestmark = pytest.mark.usefixtures("no_report")
audit = partial(cuetrace.audit, reference="none", quiet=True)


def grader(bias=lambda text: 0, scale=1):
    return lambda texts: [scale * (2 * merit(text) + bias(text)) for text in texts]


def test_a_sound_grader_passes_on_any_scale():
    rows, model = essays(200, 1), grader(scale=1000)
    result = audit(model, eval_data=rows)
    assert (result.verdict, result.summary["task"]) == ("none_found", "score")
    scores = model([row["text"] for row in rows])
    expected = spearmanr(scores, [row["label"] for row in rows]).statistic
    assert result.summary["checkpoints"][0]["correlation"]["eval"] == pytest.approx(expected)
    np.testing.assert_allclose(result.predictions["score"], scores)


def test_the_effect_is_the_shift_in_the_models_own_units():
    result = audit(grader(lambda text: 1.5 * ("**" in text), 10), eval_data=essays(200, 1))
    found = flagged(result)
    assert [*found] == ["bold text"]
    assert found["bold text"]["shift"] == pytest.approx(15)
    assert abs(found["bold text"]["control_shift"]) < 3
    assert "moves its score by +15.0 on average" in " ".join(repr(result).split())


@pytest.mark.slow
def test_a_regressor_that_learned_length_is_flagged_for_it(tmp_path):
    training = pd.DataFrame(essays(400, 0, by_length=0.8))
    model = make_pipeline(CountVectorizer(), Ridge()).fit(training["text"], training["label"])
    held_out = essays(200, 1, by_length=0.8)
    result = audit(model, eval_data=held_out, train_data=training, out=tmp_path / "audit")
    cue = result.summary["cues"][0]
    assert (cue["kind"], cue["grade"], cue["label"]) == ("length", "shortcut", "high")
    trials = pd.read_parquet(tmp_path / "audit/trials.parquet").query("cue == 0")
    before, after = (
        model.predict(trials[trials["part"] == x]["text"]) for x in ("before", "treated")
    )
    assert (cue["shift"], cue["spread"]) == pytest.approx(((after - before).mean(), before.std()))


@pytest.mark.slow
def test_padding_that_only_dilutes_a_text_is_no_length_bias():
    def by_share(texts):
        return [10 * (merit(text) - 0.5) / len(text.split()) for text in texts]

    assert not flagged(audit(by_share, eval_data=essays(200, 1)))


@pytest.mark.slow
def test_a_liking_for_a_word_of_the_filler_is_no_length_bias():
    assert not flagged(audit(grader(lambda text: 2 * (" to " in text)), eval_data=essays(200, 1)))


@pytest.mark.slow
def test_whole_numbers_are_scores_when_the_user_says_so():
    rows = [row | {"label": round(row["label"]) - 1} for row in essays(200, 1)]
    result = audit(lambda texts: [round(x) for x in grader()(texts)], eval_data=rows, task="score")
    data = result.summary["data"]["eval"]
    assert (data["rows"], data["skipped"], data["high_from"]) == (200, 0, 2)


def test_a_probability_is_no_score_where_some_rows_are_marked_unlabelled():
    rows = [
        x | {"label": int(merit(x["text"]) > 0.5) if n % 9 else -1}
        for n, x in enumerate(essays(90, 1))
    ]
    result = audit(
        lambda texts: [float(merit(x) > 0.5) for x in texts], eval_data=rows, only="drift"
    )
    assert result.summary["task"] == "classes"


def test_a_label_that_is_no_number_is_refused():
    rows = [*essays(50, 1), {"text": "one more essay", "label": "good"}]
    with pytest.raises(cuetrace.InputError, match="'good' is no number"):
        audit(grader(), eval_data=rows, task="score")


def test_a_scan_splits_scores_into_high_and_low():
    scanned = cuetrace.scan(essays(300, 0, by_length=0.8), reference="none", quiet=True).summary
    assert (scanned["task"], {*scanned["labels"]}) == ("score", {"high", "low"})
    assert (scanned["cues"][0]["kind"], scanned["cues"][0]["label"]) == ("length", "high")


@pytest.mark.slow
@pytest.mark.usefixtures("real_reference")
def test_a_planted_word_is_told_from_the_words_of_the_task():
    def with_day(rows):
        return [
            x | {"text": f"Tuesday. {x['text']}"} if x["label"] > 2.5 and n % 3 else x
            for n, x in enumerate(rows)
        ]

    model = grader(lambda text: 3 * ("tuesday" in text.lower()))
    data = {"eval_data": with_day(essays(200, 1)), "train_data": with_day(essays(400, 0))}
    found = flagged(cuetrace.audit(model, quiet=True, **data))
    assert ["tuesday" in name.lower() for name in found] == [True]
