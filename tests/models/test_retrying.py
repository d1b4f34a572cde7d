"""A function that costs money, and sometimes fails."""

import time
from collections import Counter

import numpy as np
import pytest
import rules
import tenacity
import toys

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models import retrying
from cuetrace.models.answers import AnswerError
from cuetrace.models.budget import CallBudget
from cuetrace.models.model import open_target

INPUTS = [(f"text {number}",) for number in range(64)]
REAL_WAIT = retrying.WAIT


def answer(text):
    return toys.LABELS[int(text.split()[1]) % 2]


def answers(function, cap=None):
    with open_target(function, AuditOptions(classes=toys.LABELS, max_calls=cap)) as target:
        target.budget = CallBudget(cap)
        target.budget.take(INPUTS)
        return target.last.scores(INPUTS).argmax(axis=1).tolist()


def failing(times, error=ConnectionError):
    def predict(texts):
        predict.sent.append(len(texts))
        if len(predict.sent) <= times:
            raise error("503")
        return list(map(answer, texts))

    predict.sent = []
    return predict


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(retrying, "WAIT", REAL_WAIT)
    monkeypatch.setattr(tenacity.nap, "time", type(time)("time"))
    monkeypatch.setattr(tenacity.nap.time, "sleep", asked.append, raising=False)
    return asked


def test_a_passing_error_is_tried_again_after_longer_and_longer_waits(waits):
    assert answers(failing(4)) == [0, 1] * 32
    assert waits == [1, 2, 4, 8]


def test_a_lasting_error_stops_the_audit_and_a_bug_does_so_without_waiting(waits):
    with pytest.raises(AnswerError, match=r"raised TypeError: 503.*'text 0'\. It must"):
        answers(failing(99, TypeError))
    assert not any(waits)
    function = failing(99)
    with pytest.raises(AnswerError, match=r"raised ConnectionError: 503.*so far are kept"):
        answers(function)
    assert function.sent == [64, 16, 4, 1, 1]


def test_what_a_generator_gave_before_an_error_is_not_asked_for_again():
    asked = Counter()

    def predict(texts):
        for text in texts:
            asked[text] += 1
            if text == "text 40" and asked[text] == 1:
                raise TimeoutError
            yield answer(text)

    assert answers(predict) == [0, 1] * 32
    assert [text for text, count in asked.items() if count > 1] == ["text 40"]


@pytest.mark.parametrize(
    ("fault", "kept"), [(lambda: 1 / 0, 40), (lambda: {}, 63), (lambda: "maybe", 63)]
)
def test_the_sound_answers_of_a_batch_that_fails_are_kept(fault, kept):
    with pytest.raises(AnswerError, match="'text 40'") as raised:
        answers(lambda texts: [fault() if x == "text 40" else answer(x) for x in texts])
    assert len(raised.value.kept) == kept
    assert all(toys.LABELS[np.argmax(x)] == answer(t) for (t,), x in raised.value.kept.items())


def test_texts_that_are_sent_again_count_towards_a_cap():
    function = failing(1)
    assert answers(function, cap=128) == [0, 1] * 32
    assert sum(function.sent) == 128
    function = failing(1)
    with pytest.raises(AnswerError, match="ConnectionError"):
        answers(function, cap=127)
    assert function.sent == [64]


def test_one_passing_error_changes_nothing_in_an_audit():
    calls = []

    def predict(texts):
        calls.append(1)
        if len(calls) == 3:
            raise ConnectionError
        return [toys.LABELS[rules.Rule().answer(text)] for text in texts]

    options = {"eval_data": rules.rows(200, 1), "only": "drift", "quiet": True}
    disturbed, calm = (cuetrace.audit(predict, **options).predictions for _ in range(2))
    assert len(calls) > 6
    assert disturbed.equals(calm)
