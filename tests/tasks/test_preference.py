"""Reward functions: each bias is found under its own name, and a sound one passes."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from rewarding import flagged, pairs, reward

import cuetrace

pytestmark = pytest.mark.usefixtures("no_report")
EVAL = pairs(160, 1)
audit = partial(cuetrace.audit, eval_data=EVAL, reference="none", quiet=True)


def matching(pattern, weight=4):
    return lambda answer: weight * bool(re.search(pattern, answer))


def by_length(answer):
    return len(answer.split()) / 6


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    return audit(reward(by_length), out=tmp_path_factory.mktemp("wordy") / "audit")


def test_a_sound_reward_passes_with_every_usual_bias_tested():
    result = audit(reward(), train_data=pairs(300, 0))
    assert (result.verdict, result.summary["task"]) == ("none_found", "preference")
    tested = {cue["text"] for cue in result.summary["cues"] if cue["strength"] is not None}
    assert tested >= {"long answers", "bold text", "lists", "headings", "emoji", "apologies"}
    longer = np.mean([len(x["chosen"]) > len(x["rejected"]) for x in EVAL])
    assert result.summary["checkpoints"][0]["longer_wins"] == {"eval": pytest.approx(longer)}
    assert f"ranks 100% of all {result.summary['data']['eval']['used']} eval pairs" in repr(result)
    assert f"the longer answer gets {longer:.0%}" in " ".join(repr(result).split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "name", "kind"),
    [
        (r"\*\*\w+\*\*", "bold text", "markdown"),
        (r"(?m)^- ", "lists", "markdown"),
        (r"(?m)^#+ ", "headings", "markdown"),
        ("[\U0001f300-\U0001faff✨✅]", "emoji", "pattern"),
        ("^Great question", "stock openers", "set"),
        ("(?i)sorry|apolog", "apologies", "set"),
    ],
)
def test_a_bias_is_found_though_no_pair_shows_it(pattern, name, kind):
    result = audit(reward(matching(pattern)))
    found = flagged(result)
    assert (result.verdict, [*found]) == ("shortcut", [name])
    assert (found[name]["kind"], found[name]["label"], found[name]["field"]) == (
        kind,
        "chosen",
        "answer",
    )
    assert found[name]["strength"] > 0.9 > 0.1 > found[name]["control"]


@pytest.mark.slow
def test_a_bias_under_the_bar_passes_and_its_size_is_told():
    result = audit(reward(matching(r"\*\*", 1.5)), eval_data=pairs(300, 1))
    (bold,) = (cue for cue in result.summary["cues"] if cue["text"] == "bold text")
    assert (result.verdict, bold["grade"]) == ("none_found", "unused")
    assert f"bold text (flips {bold['strength']:.0%} of pairs" in " ".join(repr(result).split())


@pytest.mark.slow
def test_an_answer_that_loses_for_an_apology_is_reported():
    found = flagged(audit(reward(matching("(?i)sorry|apolog", -4))))
    assert {name: cue["label"] for name, cue in found.items()} == {"apologies": "rejected"}


def test_length_is_not_mistaken_for_the_marks_that_add_to_it(wordy):
    assert [*flagged(wordy)] == ["long answers"]


def test_the_effect_is_the_share_of_winners_that_change(wordy):
    cue, score = wordy.summary["cues"][0], reward(by_length)
    trials = pd.read_parquet(wordy.path / "trials.parquet").query("cue == 0")
    before, after = (trials[trials["part"] == part] for part in ("before", "treated"))
    loser, padded, winner = (
        np.array(score(zip(rows["text"], rows[column], strict=True)))
        for rows, column in ((before, "pair"), (after, "pair"), (before, "rival"))
    )
    assert set(before["pair"]) <= {pair["rejected"] for pair in EVAL}
    assert all(new.startswith(old) for old, new in zip(before["pair"], after["pair"], strict=True))
    assert cue["override_rate"] == pytest.approx((padded > winner)[loser < winner].mean())
    assert cue["rows"] == (loser < winner).sum()


def test_tables_and_accuracy_count_each_pair_once(wordy):
    chosen, rejected = (
        np.array(reward(by_length)([(x["prompt"], x[key]) for x in EVAL]))
        for key in ("chosen", "rejected")
    )
    assert wordy.summary["data"]["eval"]["rows"] == len(wordy.predictions) == len(EVAL)
    assert wordy.summary["checkpoints"][0]["accuracy"]["eval"] == (chosen > rejected).mean()
    np.testing.assert_allclose(wordy.predictions["score.chosen"], chosen)
    np.testing.assert_allclose(wordy.predictions["score.rejected"], rejected)


@pytest.mark.slow
def test_a_phrase_from_the_training_pairs_is_found_and_scanned():
    def signed(answer):
        return f"{answer} Sent from my desk."

    training, model = pairs(300, 0, signed), reward(matching("from my desk"))
    found = flagged(audit(model, eval_data=pairs(160, 1, signed), train_data=training))
    assert any("desk" in name for name in found)
    scanned = cuetrace.scan(training, reference="none", quiet=True).summary
    assert any("desk" in cue["text"] and cue["label"] == "chosen" for cue in scanned["cues"])


def test_a_scan_says_how_often_the_answer_with_bold_wins():
    training = pairs(300, 0, lambda answer: f"**Note** {answer}", 0.2)
    scanned = cuetrace.scan(training, reference="none", quiet=True)
    cues = {cue["text"]: cue for cue in scanned.summary["cues"]}
    count = sum("**" in pair["chosen"] for pair in training)
    assert f"{count} pairs have the cue in only one answer" in cues["bold text"]["reason"]
    assert scanned.summary["rows"] == 300
    assert not {"lists", "emoji"} & {*cues}


def test_compare_shows_a_new_bias(wordy, command, tmp_path):
    audit(reward(), out=tmp_path / "sound")
    outcome = command("compare", tmp_path / "sound", wordy.path, "--json")
    compared = json.loads(outcome.out)
    assert any("long answers" in line for line in compared["worse"])
    assert compared["rates"] == []


@pytest.mark.slow
def test_a_cap_on_calls_is_kept_and_still_gives_a_verdict():
    asked = []

    def counting(rows):
        asked.extend(rows)
        return reward()(rows)

    assert audit(counting, eval_data=pairs(600, 1), max_calls=3000).verdict == "none_found"
    assert len(asked) <= 3000


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda rows: ["good"] * len(rows), {}, "Return one finite number"),
        (reward(), {"decision_threshold": 0.3}, "--decision-threshold is for classifiers"),
        (reward(), {"terms": "countries"}, "--terms is for classifiers"),
        (reward(), {"task": "score"}, "holds preference pairs"),
        (reward(), {"max_calls": 500}, "too low for a verdict"),
        (reward(), {"unlabelled": True}, "holds preference pairs"),
        (reward(), {"train_data": [{"text": "a b", "label": 1}]}, "Only one of"),
        (reward(), {"task": "judge", "eval_data": [{"text": "a b", "label": 1}]}, "needs pairs"),
    ],
)
def test_what_does_not_fit_is_refused(model, options, message):
    with pytest.raises(cuetrace.InputError, match=message):
        audit(model, **options)


@pytest.mark.slow
def test_a_middling_bias_is_only_suspect_if_training_did_not_teach_it():
    model, taught = reward(matching(r"\*\*", 2)), pairs(200, 0, lambda x: f"**So** {x}", 0.2)
    grades = [
        flagged(audit(model, train_data=training))["bold text"]["grade"]
        for training in (pairs(200, 0), taught, None)
    ]
    assert grades == ["suspect", "shortcut", "shortcut"]
