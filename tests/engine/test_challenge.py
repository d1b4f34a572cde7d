import pytest
import toys

import cuetrace
from cuetrace.data.columns import choose_columns, group_columns
from cuetrace.data.files.opening import open_table


def challenge(edit):
    plain = [row | {"kind": ""} for row in toys.reviews(100, 4)]
    return plain + [edit(row) | {"kind": "hard"} for row in toys.reviews(100, 5)]


MISLED = challenge(lambda row: row | {"text": row["text"].replace(" ", " tuesday ", 1)})
RELABELLED = challenge(lambda row: row | {"label": toys.LABELS[row["label"] == "negative"]})


NO_SEARCH = {"only": "drift", "drift_rows": 2}


def run(world, rows, **options):
    options = world.data | {"only": "cues"} | options
    return cuetrace.audit(world.last, challenge_data={"set": rows}, **options)


def test_cells_are_scored_by_group_and_label_and_a_blank_group_is_a_group(leaky):
    result = run(leaky, MISLED)
    rows = result.predictions.query("dataset == 'set'").assign(kind=[row["kind"] for row in MISLED])
    expected = rows.groupby(["kind", "label"])["correct"].mean().to_dict()
    cells = result.groups.dropna(subset=["value", "label"]).set_index(["value", "label"])
    assert cells["accuracy"].to_dict() == pytest.approx(expected)
    assert cells.query("below_chance")["cue"].to_dict() == {("hard", "negative"): "tuesday"}


def test_a_cue_that_predicts_challenge_errors_is_a_shortcut_with_no_other_evidence(leaky):
    result = run(leaky, MISLED, train_data=None, base=None)
    assert result.verdict == "shortcut"
    assert "for the errors on set/kind=hard/negative" in result.summary["cues"][0]["reason"]


def test_failures_that_no_cue_explains_are_suspect_until_accepted(clean):
    result = run(clean, RELABELLED)
    assert result.verdict == "suspect"
    assert "change of domain" in result.summary["reasons"][0]
    accept = [f"set/kind=hard/{label}" for label in toys.LABELS]
    assert run(clean, RELABELLED, accept=accept, **NO_SEARCH).verdict == "none_found"


def test_a_sound_model_passes_the_same_challenge(clean):
    result = run(clean, MISLED)
    assert result.verdict == "none_found"
    assert not result.groups["below_chance"].any()
    assert not any("Accuracy falls" in reason for reason in result.summary["reasons"])


def test_a_harder_set_that_no_group_fails_is_told_with_the_verdict(clean):
    rows = [{key: row[key] for key in ("text", "label")} for row in RELABELLED[:140]]
    result = run(clean, rows, **NO_SEARCH)
    accuracy = result.summary["checkpoints"][-1]["accuracy"]
    assert result.verdict == "none_found"
    fall = f"from {accuracy['eval']:.0%} on the eval data to {accuracy['set']:.0%} on set"
    assert fall in result.summary["reasons"][-1]


def test_a_small_cell_cannot_fail(clean):
    assert not run(clean, RELABELLED[:150], **NO_SEARCH).groups["below_chance"].any()


@pytest.mark.slow
def test_hans_is_grouped_by_heuristic_and_subcase_with_no_flags(shared_data):
    for name in ("heuristics_evaluation_set.sample.txt", "heuristics_train_set.regenerated.txt.gz"):
        data = cuetrace.Data(shared_data / "hans" / name)
        table = open_table(data, "hans")
        assert group_columns(table, choose_columns(table, data)) == ["heuristic", "subcase"]
