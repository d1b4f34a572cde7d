import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuetrace import Data, InputError
from cuetrace.core.digest import rng_for
from cuetrace.data.labels.matching import match_labels, shared_classes, spell
from cuetrace.data.reading import read_examples
from cuetrace.data.sampling import hold_out, stratified

NLI = ["contradiction", "entailment", "neutral"]


def examples(labels, **options):
    rows = [{"text": f"row {n // 2}", "label": label} for n, label in enumerate(labels)]
    return read_examples(Data(rows, **options), "eval")


def match(labels, model, says=None, asked=None):
    """`says` is the model label that each file label's rows are given."""
    data = examples(list(labels) * 40)
    evidence = says and (lambda: (data.labels, np.array(list(says) * 40)))
    return match_labels(data, model, asked, evidence)


@given(st.permutations(NLI), st.sampled_from([str.upper, str.title, " {} ".format]))
def test_names_match_in_any_order_and_case(model, respell):
    found = match(map(respell, NLI), model).to_model
    assert {name.lower(): model[own[0]] for name, own in found.items()} == {x: x for x in NLI}


@given(st.permutations(range(3)))
def test_unnamed_model_labels_take_the_order_that_fits(says):
    found = match(NLI, ["LABEL_0", "LABEL_1", "LABEL_2"], says)
    assert found.inferred
    assert [found.to_model[name][0] for name in NLI] == says


def test_an_order_is_not_guessed_from_a_model_that_knows_nothing():
    with pytest.raises(InputError, match="--label-map"):
        match(["bad", "good"], ["LABEL_0", "LABEL_1"], [0, 0])


def test_numbers_in_another_order_stop_the_audit_until_confirmed():
    with pytest.raises(InputError, match="0=entailment,1=neutral,2=contradiction"):
        match("012", NLI, [1, 2, 0])
    asked = dict(zip("012", NLI, strict=True))
    assert match("012", NLI, [1, 2, 0], asked).to_model == {"0": (0,), "1": (1,), "2": (2,)}


def test_three_model_labels_meet_two_file_labels_by_their_top_label():
    found = match(["entailment", "non-entailment"], NLI).to_model
    (classes,) = shared_classes([found], NLI)
    # Summed, the other two labels would win the first row.
    scores = classes.scores(np.log([[0.3, 0.4, 0.3], [0.2, 0.3, 0.5]]))
    assert [classes.names[k] for k in scores.argmax(axis=1)] == ["entailment", "non-entailment"]


def test_three_file_labels_meet_two_model_labels():
    found = match(NLI, ["entailment", "not_entailment"]).to_model
    assert found == {"contradiction": (1,), "entailment": (0,), "neutral": (1,)}


@given(st.lists(st.integers(1, 80), min_size=2, max_size=5), st.integers(30, 100))
def test_a_sample_has_its_size_and_a_few_rows_of_every_label(sizes, size):
    labels = np.repeat(range(len(sizes)), sizes)
    rows = stratified(labels, size, rng_for("test"))
    assert len(set(rows)) == min(size, len(labels))
    assert (np.bincount(labels[rows]) >= np.minimum(sizes, 5)).all()


def test_a_holdout_keeps_equal_texts_on_one_side():
    data = examples("aabb" * 50)
    kept, held = hold_out(data, 0.2, seed=0)
    assert sorted(data.take(held).labels) == ["a"] * 20 + ["b"] * 20
    assert not set(data.take(kept).inputs) & set(data.take(held).inputs)


@pytest.mark.parametrize(
    "typed",
    [
        "Billing, refunds=entailment,score>=4=neutral",
        "score>=4 = neutral, Billing, refunds = entailment",
        ["Billing, refunds=entailment", "score>=4=neutral"],
        '{"Billing, refunds": "entailment", "score>=4": 2}',
    ],
)
def test_a_typed_map_may_name_labels_with_commas_and_equals_signs(typed):
    found = match(["Billing, refunds", "score>=4"], NLI, asked=Data([], label_map=typed).label_map)
    assert found.to_model == {"Billing, refunds": (1,), "score>=4": (2,)}


def test_a_suggested_map_survives_the_shell():
    (typed,) = shlex.split(spell({"Billing, refunds": (1,), "score>=4": (0, 2)}, NLI))
    wanted = {"Billing, refunds": ["entailment"], "score>=4": ["contradiction", "neutral"]}
    assert Data([], label_map=typed).label_map == wanted
