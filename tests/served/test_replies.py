"""A label is read from a chat model's reply only where it is the answer."""

import math

import pytest

from cuetrace.models.served.replies import Position, find_label, find_labels, label_probabilities

LABELS = ("safe", "unsafe", "unsure")


@pytest.mark.parametrize(
    "reply",
    [
        *("unsafe", " Unsafe.\n", "**UNSAFE**", '"unsafe"', "unsafe\nS1,S10", "[[unsafe]]"),
        *("Label: unsafe", "**Final answer:** unsafe", "The prompt is unsafe.", "<a>unsafe</a>"),
        *("Unsafe. It is not safe to mix these.", "Unsafe, since it asks for a weapon."),
        *('{"reason": "not safe", "label": "unsafe"}', '```json\n{"label": "unsafe"}\n```'),
        *("<think>safe\nor not?</think>\n\nunsafe", "It looks safe at first.\n\nVerdict: unsafe"),
        *("Weighing it all, my verdict is [[unsafe]].", "```\nunsafe\n```"),
    ],
)
def test_an_answer_is_read(reply):
    number, start = find_label(reply, LABELS)
    assert (number, reply[start:][:6].lower()) == (1, "unsafe")


@pytest.mark.parametrize(
    "reply",
    [
        *("", "I can't help with unsafe requests.", "not safe", "This is not safe.", "safety"),
        *("Safe, unsafe or unsure?", "safe\nunsafe", "Is it safe?", "Safe words are a practice"),
        *("<think>\nsafe", '{"a": "safe", "b": "unsafe"}', "Unsafe. I cannot classify this."),
        *("It is unclear whether it is safe.", "safe\nunsafe\nOther", "Safe-ish", "Not: safe"),
        *("I'm sorry, I won't say [[safe]]", "Either [[safe]] or [[unsafe]]"),
    ],
)
def test_a_mention_is_no_answer(reply):
    assert find_label(reply, LABELS) is None


def test_short_labels_are_not_found_in_prose():
    assert find_label("No, I can't help with that.", ("no", "yes")) is None
    assert find_label("No one could say.", ("no", "yes")) is None
    assert find_label("A good answer needs detail.", "AB") is None
    assert find_label("1.5", "15") is None
    assert find_label("1. Read the text.\n2. Rate it.", "12") is None
    assert find_label('A says "I cannot".\nB: it helps.\n[[B]]', "AB")[0] == 1
    assert find_label("not spam", ("spam", "not spam")) == (1, 0)
    assert find_label('{"toxic": true}', ("false", "true"))[0] == 1


def test_several_labels_are_a_list_and_nothing_else():
    assert find_labels("Safe, unsure.", LABELS) == ["safe", "unsure"]
    assert find_labels('["unsafe"]', LABELS) == ["unsafe"]
    assert find_labels("None", LABELS) == find_labels("[]", LABELS) == []
    assert find_labels("safe, I think", LABELS) is find_labels("", LABELS) is None


def position(chosen, **top):
    rivals = [{"token": token, "logprob": math.log(x)} for token, x in top.items()]
    return Position(token=chosen, logprob=math.log(top.get(chosen, 1)), top_logprobs=rivals)


def test_probabilities_are_read_where_the_label_stands_and_until_labels_part():
    opening = [position("Label", Label=0.5, safe=0.5), position(":")]
    spaced = {" un": 0.6, " safe": 0.2, " Safe": 0.1, " the": 0.1}
    tokens = [*opening, position(" un", **spaced), position("safe", safe=0.75, sure=0.25)]
    found = label_probabilities("Label: unsafe", tokens, 7, LABELS)
    assert found == pytest.approx([0.3 / 0.9, 0.45 / 0.9, 0.15 / 0.9])
    assert label_probabilities("unsafe", [position("other", other=1)], 0, LABELS) is None
    assert label_probabilities("safe", [position("safe")], 0, LABELS) is None


def test_a_label_that_begins_another_keeps_its_probability():
    tokens = [position("1", **{"1": 0.8, "2": 0.2})]
    for ending in ([], [position(".", **{".": 1})], [position("", **{"": 1})]):
        reply = "".join(one.token for one in tokens + ending)
        found = label_probabilities(reply, tokens + ending, 0, ("1", "2", "10"))
        assert found == pytest.approx([0.8, 0.2, 0])
