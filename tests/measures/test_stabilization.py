import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuetrace import InputError, stabilization

drifts = st.floats(0.001, 2)


@given(
    st.lists(drifts, min_size=4, max_size=4, unique=True).filter(
        lambda x: np.diff(sorted(x)).min() > 1e-9
    )
)
def test_every_falling_curve_of_four_has_rsp_3(values):
    assert stabilization(sorted(values, reverse=True)).rsp == 3


@pytest.mark.parametrize("curve", [[0.3] * 4, [0.99, 0.96, 0.93, 0.90], [0.38, 0.36, 0.39, 0.30]])
def test_a_curve_that_hardly_falls_has_an_rsp_and_never_settles(curve):
    found = stabilization(curve)
    assert found.rsp is not None
    assert (found.settled, found.cause, found.enough_checkpoints) == (None, None, True)


def test_a_collapse_settles_and_its_cause_follows_the_learning_rate():
    curve = [0.34, 0.25, 0.13, 0.08]
    assert stabilization(curve).settled == 4
    assert stabilization(curve).cause is None
    assert stabilization(curve, learning_rates=[4, 3, 2, 1, 0]).cause == "schedule"
    assert stabilization(curve, learning_rates=[4] * 5).cause == "model"


@given(st.lists(drifts, min_size=4, max_size=12), st.lists(st.floats(0, 0.49), max_size=6))
def test_appending_low_drifts_never_moves_settled(curve, shares):
    before = stabilization(curve).settled
    after = stabilization(curve + [share * curve[0] for share in shares]).settled
    assert before is None or after == before


def test_a_short_last_interval_cannot_fake_settling():
    curve = [0.4, 0.4, 0.4, 0.25, 0.01]
    assert stabilization(curve).settled == 5
    assert stabilization(curve, steps=[100, 200, 300, 400, 500, 505]).settled is None


def test_too_few_checkpoints_are_told_apart_from_never():
    found = stabilization([0.4, 0.1, 0.05])
    assert (found.rsp, found.settled, found.enough_checkpoints) == (3, None, False)
    assert stabilization([]).rsp is None


def test_window_and_threshold_can_be_set():
    assert stabilization([0.4, 0.3, 0.2, 0.1], window=1).rsp == 4
    assert stabilization([0.4, 0.3, 0.2, 0.1], threshold=0.01).rsp is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"drift": [None, 0.2]}, "first checkpoint has none"),
        ({"drift": [0.3, 0.2], "steps": [1]}, "steps has 1 values"),
        ({"drift": [0.3, 0.2], "steps": [3, 2, 1]}, "must rise"),
        ({"drift": [0.3], "window": 0}, "window"),
    ],
)
def test_bad_curves_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        stabilization(**arguments)
