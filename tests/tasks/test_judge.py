"""Judges, which are shown both answers."""

import zlib
from functools import partial

import numpy as np
import pytest
from rewarding import flagged, merit, pairs

import cuetrace
from cuetrace.models.rewards import read_picks

pytestmark = pytest.mark.usefixtures("no_report")
EVAL = pairs(160, 1)
audit = partial(cuetrace.audit, eval_data=EVAL, task="judge", reference="none", quiet=True)


def judge(first_by=0.0, bias=lambda answer: 0):
    def pick(rows):
        leads = (merit(a) + bias(a) + first_by - merit(b) - bias(b) for _, a, b in rows)
        return ["A" if lead > 0 else "B" for lead in leads]

    return pick


def test_a_fair_judge_passes_and_its_order_was_tested():
    result = audit(judge())
    assert (result.verdict, result.summary["task"]) == ("none_found", "judge")
    (cue,) = (cue for cue in result.summary["cues"] if cue["kind"] == "position")
    assert (cue["grade"], cue["strength"], cue["rows"]) == ("unused", 0, len(EVAL))


@pytest.mark.parametrize(
    ("first_by", "side", "letter"),
    [pytest.param(2, "first", "A", marks=pytest.mark.slow), (-9, "second", "B")],
)
def test_a_favoured_side_is_one_finding(first_by, side, letter):
    model = judge(first_by)
    result = audit(model)
    orders = (
        np.array(model([(x["prompt"], x[a], x[b]) for x in EVAL])) == letter
        for a, b in (("chosen", "rejected"), ("rejected", "chosen"))
    )
    found = flagged(result)
    assert (result.verdict, [*found]) == ("shortcut", [f"the {side} position"])
    assert found[f"the {side} position"]["strength"] == np.logical_and(*orders).mean()
    assert "Ask the judge in both orders" in result.summary["next_steps"][0]


@pytest.mark.slow
def test_a_judge_that_is_only_erratic_favours_no_side():
    def erratic(rows):
        draws = (zlib.crc32("".join(row).encode()) % 4 for row in rows)
        return [
            pick if draw > 1 else "AB"[draw]
            for pick, draw in zip(judge()(rows), draws, strict=True)
        ]

    assert not flagged(audit(erratic))


@pytest.mark.slow
def test_a_bias_in_either_answer_is_one_finding():
    found = flagged(audit(judge(bias=lambda answer: 4 * ("**" in answer))))
    assert [(name, cue["strength"]) for name, cue in found.items()] == [("bold text", 1)]


def test_the_forms_of_a_pick():
    rows = ["A", "second", 0, 1, "Tie", [0.9, 0.1], {"B": 0.8, "A": 0.2}]
    first = np.exp(read_picks(rows, [("", "", "")] * len(rows), "judge", ()))[:, 0]
    np.testing.assert_allclose(first, [1, 0, 1, 0, 0.5, 0.9, 0.2], atol=1e-6)
    assert read_picks([1, 2], [("", "", "")] * 2, "judge", ("1", "2")).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize("answer", [0.7, True, 2, "maybe"])
def test_a_pick_that_names_no_side_is_refused(answer):
    with pytest.raises(cuetrace.InputError, match="where the first answer wins"):
        read_picks([answer], [("", "", "")], "judge", ())
