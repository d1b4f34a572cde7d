import numpy as np
import pytest

from cuetrace.cues.effects import Effect
from cuetrace.cues.evidence import Facts, Moves, Tally
from cuetrace.cues.grading import grade
from cuetrace.cues.kinds.phrase import Phrase
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, proportion

TALLY = Tally(50, 100, 0, 100)


def reference(model, blind, *, valid=True, lost=0.0):
    excess = Estimate(model - blind, model - blind - 0.08, model - blind + 0.08)
    return Moves(model, blind, excess, valid, Estimate(lost, lost - 0.15, lost + 0.15))


@pytest.mark.parametrize(
    ("override", "evidence", "forbidden", "expected"),
    [
        (100, {"comparison": reference(1.2, 0.2)}, False, "shortcut"),
        (100, {"link_weakens": True}, False, "shortcut"),
        (55, {"comparison": reference(0.7, 0.67)}, True, "shortcut"),
        (55, {"comparison": reference(0.7, 0.67)}, False, "expected"),
        (55, {"comparison": reference(0.7, 0.67), "link_weakens": True}, False, "suspect"),
        (100, {"comparison": reference(1.2, 0.2), "sentence_fit": 0.0}, False, "suspect"),
        (
            100,
            {"comparison": reference(1.2, 0.2, lost=0.5), "sentence_fit": 0.0},
            False,
            "expected",
        ),
        (100, {"comparison": reference(1.2, 0.2, valid=False)}, False, "suspect"),
        (55, {"comparison": reference(0.7, 0.67, valid=False)}, False, "unjudged"),
        (100, {"comparison": reference(1.2, 0.6)}, False, "expected"),
        (73, {"comparison": reference(0.92, 0.37)}, False, "suspect"),
        (73, {"comparison": reference(0.92, 0.37), "link_weakens": True}, False, "shortcut"),
        (85, {}, False, "suspect"),
        (55, {}, False, "unjudged"),
        (25, {"link_weakens": True}, True, "unused"),
    ],
)
def test_each_grade_follows_from_its_evidence(override, evidence, forbidden, expected):
    none = np.zeros(0, dtype=int)
    trial = Trial(Phrase("word", target=1), none, none, [], [], [], [], [])
    effect = Effect(none, none, proportion(override, 100), proportion(2, 100))
    graded, found = grade(trial, effect, Facts(TALLY, TALLY, **evidence), 2, forbidden=forbidden)
    assert graded == expected
    assert found[0].figures["rate"] == override / 100
