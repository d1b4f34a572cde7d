"""Each detector finds its planted case and passes over a clean one. The models are rules."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import toys
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from cuetrace.core.types import Labelled
from cuetrace.cues.phrase_mining import mine_phrases
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import is_needed, sentence_fit
from cuetrace.finders.overlap import Overlap, overlaps
from cuetrace.finders.phrase import Phrase
from cuetrace.grading.behaviour import behaviour
from cuetrace.grading.collecting import link_weakens
from cuetrace.grading.reference import Pool, fit_reference
from cuetrace.grading.weights import grade
from cuetrace.search.candidates import nominate
from cuetrace.search.screening import flip_rates, share_slots
from cuetrace.trials.ablation import measure_cure
from cuetrace.trials.designs import make_trial

HANZI = "的一是了我不人在他有这个上们来到时大地为子中你说生国年着就那和要她出也得里后自以会"


def english(rng, label):
    words = rng.choices(toys.FILLER, k=rng.randint(5, 9))
    return " ".join([*words, rng.choice(toys.FEELINGS[label])]).capitalize()


def chinese(rng, label):
    return "".join(rng.choices(HANZI, k=12)) + "差好"[label]


def pair(rng, label):
    return english(rng, label), " ".join(rng.choices(toys.FILLER, k=4))


def data_of(write, plant=lambda item: item, rate=0.5):
    def rows(count, seed):
        rng, inputs = random.Random(seed), []
        for row in range(count):
            item = write(rng, row % 2)
            item = (item,) if isinstance(item, str) else item
            inputs.append(plant(item) if row % 2 and rng.random() < rate else item)
        return Labelled(inputs, np.arange(count) % 2)

    evaluation = rows(500, 1)
    fields = ("first", "second")[: len(evaluation.inputs[0])]
    return SearchData(fields, evaluation, rows(1000, 0), lambda inputs, _: list(inputs))


def model(leans=lambda _: False):
    """It reads the feeling, unless what it leans on is there."""

    def predict(inputs):
        good = [*toys.FEELINGS[1], "好"]
        answers = [leans(item) or any(word in item[0].lower() for word in good) for item in inputs]
        return np.eye(2)[np.array(answers, dtype=int)]

    return predict


def followed(search, predict):
    candidates = [cue for cue in nominate(search) if not cue.is_family]
    rates = flip_rates(candidates, search, predict)
    screened = share_slots(rates, search, rates.__getitem__)
    survivors = screened.survivors + [cue for cue in candidates if cue.test != "edit"]
    cues = [c for c in survivors if make_trial(c, search).measure(predict).followed]
    return [cue for cue in cues if cue.text not in (*toys.FEELINGS[1], "好")]


PLANTS = {
    "word": (
        english,
        lambda x: (x[0].replace(" ", " not ", 1),),
        lambda x: "not" in x[0].split(),
        "not",
    ),
    "footer": (
        english,
        lambda x: (x[0] + " -- Sent from Acme Mail",),
        lambda x: "Acme" in x[0],
        "-- Sent from Acme Mail",
    ),
    "punctuation": (english, lambda x: (x[0] + "!!",), lambda x: "!" in x[0], "!!"),
    "no spaces": (chinese, lambda x: ("转发微博" + x[0],), lambda x: "微博" in x[0], "转发微博"),
    "case": (english, lambda x: (x[0].upper(),), lambda x: x[0].isupper(), "upper case"),
    "length": (
        english,
        lambda x: (x[0] + " " + " ".join(random.Random(x[0]).choices(toys.FILLER, k=12)),),
        lambda x: len(x[0].split()) > 16,
        "long text",
    ),
    "second field": (pair, lambda x: (x[0], "never " + x[1]), lambda x: "never" in x[1], "never"),
}


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_cue_is_found_whole_and_only_if_the_model_follows_it(name):
    write, plant, leans, text = PLANTS[name]
    search = data_of(write, plant)
    found = [cue for cue in followed(search, model(leans)) if cue.kind != "field"]
    assert [(cue.text, cue.target, cue.field) for cue in found] == [(text, 1, int(write is pair))]
    assert not [cue for cue in followed(search, model()) if cue.kind != "field"]


@pytest.mark.parametrize("write", [english, chinese])
def test_the_task_is_nominated_first_and_noise_not_at_all(write):
    task = {"好", "差"} if write is chinese else {*toys.FEELINGS[0], *toys.FEELINGS[1]}
    assert {cue.text for cue in nominate(data_of(write))[: len(task)]} == task
    assert nominate(data_of(lambda rng, _: write(rng, rng.randrange(2)))) == []


def test_a_word_is_not_nominated_for_a_class_just_because_the_class_is_large():
    rng = random.Random(0)
    rows = Labelled([(english(rng, 0),) for _ in range(2000)], (np.arange(2000) % 20 == 0) * 1)
    assert mine_phrases(SearchData(("text",), rows, None, None).corpora[0], 10)[0] == []


def test_a_model_that_any_insertion_upsets_follows_no_cue():
    search = replace(data_of(english, PLANTS["word"][1]), noise=1.0)
    known = set(search.evaluation.inputs)
    assert followed(search, model(lambda item: item not in known)) == []


def overlapping(rng, label):
    first = english(rng, label)
    copied = rng.random() < (0.8 if label else 0.2)
    return first, " ".join(
        rng.sample(first.split()[:-1], 3) if copied else ["via", "app", "script"]
    )


def test_overlap_is_judged_where_it_points_the_wrong_way():
    search = data_of(overlapping)
    lazy = model(lambda item: overlaps([item])[0] == 1)
    (cue,) = [cue for cue in followed(search, lazy) if cue.kind == "overlap" and cue.target == 1]
    trial = make_trial(cue, search)
    grades = [grade(behaviour(trial, trial.measure(m), 2, None)) for m in (lazy, model())]
    assert grades == ["shortcut", "unused"]


def test_one_field_being_enough_is_found_for_that_field_alone():
    search = data_of(pair)
    assert [cue.text for cue in followed(search, model()) if cue.kind == "field"] == ["first alone"]
    gold = dict(zip(search.evaluation.inputs, search.evaluation.classes, strict=True))

    def needs_both(inputs):
        return np.eye(2)[[gold.get(item, 0) for item in inputs]]

    assert [cue for cue in followed(search, needs_both) if cue.kind == "field"] == []


def test_screening_and_measuring_share_no_row():
    search = data_of(english)
    trial = make_trial(Phrase("great", target=1), search)
    assert len(trial.rows) > 100
    assert not set(trial.rows) & set(search.screening_rows)


def test_absence_from_a_small_eval_set_is_no_evidence():
    training = (100, 1000, 0, 1000)
    assert link_weakens(training, (0, 500, 0, 500))
    assert not link_weakens(training, (0, 20, 0, 20))
    assert not link_weakens(training, (45, 500, 0, 500))


def test_a_question_word_tears_its_sentence_and_a_header_does_not():
    def question(rng, label):
        return f"{('what is', 'who wrote')[label]} the {rng.choice(toys.FILLER)} ?"

    asked = data_of(question).corpora[0]
    headed = data_of(english, lambda item: ("fwd " + item[0],)).corpora[0]
    assert is_needed(sentence_fit(Phrase("who wrote", 0, 1, "start"), asked))
    assert not is_needed(sentence_fit(Phrase("fwd", 0, 1, "start"), headed))


def test_errors_that_end_with_the_overlap_are_told_from_a_bias_toward_one_label():
    rng, cue = (
        random.Random(0),
        Overlap("high word overlap", 1, 1, style="high", threshold=1),
    )
    firsts = [english(rng, 0) for _ in range(80)]
    rows = [(first, " ".join(first.split()[:4])) for first in firsts]
    lazy, biased = model(lambda item: overlaps([item])[0] == 1), model(lambda _: True)
    assert [measure_cure(cue, rows, rows, m).value for m in (lazy, biased)] == [1, 0]


def test_one_labels_header_does_not_make_the_others_look_needed():
    def headed(rng, label):
        return ("[NEG] ", "[POS] ")[label] * (
            rng.random() < 0.8
        ) + f"w{rng.randrange(150)} and so on"

    assert not is_needed(sentence_fit(Phrase("[NEG]", 0, 0, "start"), data_of(headed).corpora[0]))


def bag_of(words):
    return lambda texts: np.array([[word in text for word in words] for text in texts], float)


def test_a_hidden_footer_does_not_teach_the_reference_another():
    search = data_of(english, lambda x: (x[0] + " via " + ("phone", "tablet")[len(x[0]) % 2],))
    phone, tablet = (Phrase(f"via {name}", 0, 1, "end") for name in ("phone", "tablet"))
    embed = bag_of(["via", "film", *toys.FEELINGS[0]])

    def pull(hidden):
        reference = fit_reference(phone, Pool(search, hidden).for_judging(phone), embed, 2)
        return np.diff(reference.scores([("so so",), ("so so via phone",)])[:, 1])[0]

    assert pull([]) > 0.001
    assert pull([tablet]) == pytest.approx(0)


def test_the_reference_is_scikit_learns_ridge_and_leaves_each_row_out():
    rng = np.random.default_rng(0)
    vectors, classes = rng.normal(size=(40, 5)), (np.arange(40) % 4 == 0) * 1
    pool = Labelled([(str(row),) for row in range(40)], classes)
    found = fit_reference(None, pool, lambda texts: vectors[list(map(int, texts))], 2)
    shares = compute_sample_weight("balanced", classes)
    spread = np.average((vectors - np.average(vectors, 0, shares)) ** 2, 0, shares).sum()
    ridge, rest = Ridge(alpha=2 * spread), np.arange(1, 40)
    whole = ridge.fit(vectors, classes, shares).predict(vectors)
    np.testing.assert_allclose(found.scores(pool.inputs)[:, 1], whole, atol=1e-6)
    alone = ridge.fit(vectors[rest], classes[rest], shares[rest]).predict(vectors[:1])
    assert found.left_out[0, 1] == pytest.approx(alone[0], abs=1e-6)


def test_a_cue_that_takes_over_one_label_of_several_is_followed():
    rows = Labelled([(f"row {row} of class{row % 8}",) for row in range(1600)], np.arange(1600) % 8)
    search = SearchData(("text",), rows, rows, lambda inputs, _: list(inputs))

    def predict(inputs, victim):
        own = [int(text.partition("class")[2][0]) for (text,) in inputs]
        return np.eye(8)[
            [0 if "zz" in x[0] and k == victim else k for x, k in zip(inputs, own, strict=True)]
        ]

    trial = make_trial(Phrase("zz", 0, 0, "end"), search)
    taken, spared = (trial.measure(partial(predict, victim=k)) for k in (5, None))
    assert (taken.followed, taken.worst_source[0], spared.followed) == (True, 5, False)
    assert taken.strength.value < 0.2
