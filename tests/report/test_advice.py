"""What a report tells its reader to do, and the figures that it gives for that."""

import random
import re
from dataclasses import replace

import pytest
import rules
import toys

import cuetrace
from cuetrace.editing.plan import Plan
from cuetrace.report.commands import to_repair
from cuetrace.report.page import render_page
from cuetrace.report.rates import largest_fall
from cuetrace.report.wording.errors import group_causes
from cuetrace.report.wording.fix import check_title, checks, headline, outcome_reasons
from cuetrace.report.wording.grades import shown_grade
from cuetrace.results.comparison import ComparedRate, Score
from cuetrace.results.errors import ErrorSummary
from cuetrace.results.fix import FixedCue, FixSummary
from cuetrace.results.summary import GroupSummary

QUICK = {"reference": "none", "quiet": True}


def plant(text, label, rng):
    return text + " tuesday" * (label and rng.random() < 0.5)


@pytest.fixture(scope="module")
def leak():
    def model(texts):
        return [toys.LABELS["tuesday" in x or rules.Rule().answer(x)] for x in texts]

    train = rules.rows(600, 0, plant)
    data = {"train_data": train, "eval_data": rules.rows(120, 1, plant)}
    return cuetrace.audit(model, forbid="tuesday", only="drift", **data, **QUICK), train


def test_the_rows_that_are_asked_for_would_even_the_cue_out(leak):
    result, train = leak
    asked = re.search(r"adding it to about (\d+) rows", result.summary["next_steps"][0])
    held = [["tuesday" in x["text"] for x in train if x["label"] == k] for k in toys.LABELS]
    assert int(asked[1]) / len(held[0]) == pytest.approx(sum(held[1]) / len(held[1]), abs=0.02)


@pytest.mark.parametrize("grades", [("shortcut", "overused"), ("suspect", "overused", "expected")])
def test_the_cues_that_fix_is_said_to_repair_are_those_that_it_takes(leak, grades):
    results = leak[0]._results
    cues = [results.summary.cues[0].model_copy(update={"grade": x, "text": x}) for x in grades]
    summary = results.summary.model_copy(update={"cues": cues})
    chosen = Plan.of(replace(results, summary=summary), []).chosen
    assert to_repair(summary) == [cues[n] for n in chosen]


@pytest.mark.parametrize(("low", "shown"), [(0.16, "some effect"), (0.0, "no clear effect")])
def test_a_cue_that_moves_the_model_is_not_called_unused(leak, low, shown):
    summary = leak[0]._results.summary
    figures = {
        "strength": 0.26,
        "strength_ci": (low, 0.38),
        "control": 0.0,
        "control_ci": (0, 0.07),
    }
    cue = summary.cues[0].model_copy(update={"grade": "unused"} | figures)
    assert shown_grade(cue) == shown
    page = render_page(summary.model_copy(update={"cues": [cue]}), [])
    assert re.search(rf'<summary>\s*<span class="grade unused">{shown}<', page)


def test_a_failed_group_names_the_causes_of_its_labels_errors():
    where = {"dataset": "hard", "label": "unsafe", "rows": 80}
    scores = {"accuracy": 0.2, "accuracy_ci": (0.1, 0.3)}
    group = GroupSummary(step=None, column=None, value=None, **where, **scores)
    cause = ErrorSummary(predicted="safe", cue="How do I", kind="phrase", cured=19, **where)
    assert group_causes(group, [cause]) == "in part, “How do I”"
    assert group_causes(group, [cause.model_copy(update={"label": "safe"})]) == "none found"


def test_a_failed_fix_opens_with_what_failed():
    def cue(text, after):
        pair = Score(value=0.5), Score(value=after)
        fixed = {"kind": "phrase", "label": "spam", "reliance": pair, "turned": pair}
        return FixedCue(text=text, still_followed=after > 0.1, **fixed)

    level = Score(value=0.9), Score(value=0.9, difference=0, difference_ci=(0, 0))
    found = {"cues": [cue("gone", 0.0), cue("left", 0.4)], "ordinary": level, "usual": level}
    summary = FixSummary(
        outcome="failed",
        run="run",
        reasons=[],
        repair=[],
        verdicts=("shortcut", "suspect"),
        **found,
    )
    summary = summary.model_copy(update={"checks": checks(summary)})
    first, second, last = outcome_reasons(summary)
    assert first.startswith("The new model still relies on “left”")
    assert "“gone”" in second
    assert "rows that have “left” but are not “spam”" in last
    assert check_title(summary.checks[0]) == "The model still follows a repaired cue"


def test_a_fix_that_passes_opens_with_the_challenge_rows_that_still_fail():
    where = {"step": None, "dataset": "hard", "column": None, "value": None, "label": "unsafe"}
    group = GroupSummary(**where, rows=200, accuracy=0.12, accuracy_ci=(0.08, 0.17))
    summary = FixSummary(outcome="fixed", run="run", reasons=[], repair=[], old_failures=[group])
    reasons = outcome_reasons(summary)
    assert headline(summary) == "The fix worked, but a challenge set still fails"
    assert "right on 24 of 200 “unsafe” rows" in reasons[0]
    assert "You can use" not in " ".join(reasons)


def test_a_reward_models_examples_have_its_own_scores():
    def reward(rows):
        return [("correct" in answer) + 2.5 * ("tuesday" in answer) for _, answer in rows]

    pairs = [
        {"prompt": f"Question {n}?", "chosen": f"It is correct, {n}.", "rejected": f"It is {n}."}
        for n in range(80)
    ]
    result = cuetrace.audit(reward, eval_data=pairs, forbid="tuesday", only="drift", **QUICK)
    examples = result.summary["cues"][0]["examples"]
    assert examples
    for one in examples:
        rows = [one["before"], one["after"], (one["before"][0], one["rival"])]
        assert one["scores"] == reward(rows)
    assert "Edited: scores 2.5 and wins" in render_page(result._results.summary, [])


def test_a_scan_gives_figures_and_puts_kinds_of_number_together():
    rng = random.Random(0)

    def numbered(text, label, _):
        short = f" {rng.randrange(10, 99)}" * (label and rng.random() < 0.6)
        return f"{text}{short}" + f" of {rng.randrange(10**4, 10**5)}" * (
            label and rng.random() < 0.4
        )

    rows = rules.rows(400, 0, numbered)
    told = " ".join(repr(cuetrace.scan(rows, **QUICK)).split())
    own = [bool(re.search(r"\d{5}", x["text"])) for x in rows if x["label"] == "positive"]
    line = f"Long numbers: in {sum(own) / len(own):.0%} of “positive” rows, and 0% of the rest."
    assert f"{line} Related: numbers" in told


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ((0.01, 0.0), "No label's recall or false-positive rate is worse."),
        ((-0.01, -0.03), "“b” falls from 90.0% to 87.0%, where a change of up to 4.0 points is"),
        ((-0.05, 0.02), "4.0 points is allowed. That could be chance. No other label loses more."),
    ],
)
def test_a_passed_check_of_rates_names_the_largest_fall(changes, told):
    rates = [
        ComparedRate(
            dataset="eval",
            label=label,
            rate="recall",
            margin=0.04,
            scores=[Score(value=0.9), Score(value=0.9 + change, difference=change)],
        )
        for label, change in zip("ab", changes, strict=True)
    ]
    assert told in largest_fall(rates, "eval rows")
