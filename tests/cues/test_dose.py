"""Cues are tested as the data has them: as often, as a family, and in twos."""

import re

import numpy as np
import pytest
import rules
from rules import Rule

from cuetrace.core.types import Labelled
from cuetrace.cues.finder import restore, stored
from cuetrace.cues.nominating import at_dose
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import tokens
from cuetrace.editing.repairing import rates_by_class, repair_rows
from cuetrace.finders.compound.phrase_set import PhraseSetFinder
from cuetrace.finders.compound.word_pair import WordPairFinder
from cuetrace.finders.pattern import PatternFinder
from cuetrace.finders.phrase import Phrase
from cuetrace.models.preparing import Preparer
from cuetrace.search.candidates import nominees

STOCK = [
    "sent from my tablet",
    "typed while walking",
    "excuse any typos",
    "dictated but never read",
    "forwarded by our helpdesk",
    "posted through an app",
    "copied off my notes",
    "written at home",
]


def flagged(summary):
    return [cue for cue in summary["cues"] if cue["grade"] in ("shortcut", "suspect")]


def scattered(text, words, rng):
    pieces = text.split()
    for word in words:
        pieces.insert(rng.randrange(1, len(pieces)), word)
    return " ".join(pieces)


def search_of(plant, count=400, **options):
    rows = Labelled([(row["text"],) for row in rules.rows(count, 0, plant)], np.arange(count) % 2)
    return SearchData(("text",), rows, None, **{"make_room": Preparer().make_room} | options)


def placeholders(text, label, rng):
    names = [f"@{rng.choice(['CAPS', 'PERSON', 'NUM'])}{rng.randint(1, 4)}" for _ in range(4)]
    return scattered(text, names, rng) if label and rng.random() < 0.7 else text


def test_a_family_is_added_as_often_as_its_rows_hold_it(audit_rule):
    counting = Rule(lambda text: 1 if len(re.findall(r"@[A-Z]+\d", text)) > 2 else None)
    cue = flagged(audit_rule(counting, placeholders, reference="none"))[0]
    assert (cue["kind"], cue["grade"], cue["strength"]) == ("pattern", "shortcut", 1)
    assert "Adding about 4 of them, as real “positive” rows have" in cue["reason"]
    assert not flagged(audit_rule(Rule(), placeholders, reference="none"))


def test_the_control_of_a_dose_is_as_long_as_the_dose():
    search = search_of(placeholders)
    cue = at_dose(next(iter(PatternFinder(search).nominate())).cue, search)
    row, edit = [("a short plain film",)], restore(stored(cue)).intervention
    ((treated,),) = edit.treat(row, [0.3])
    ((control,),) = edit.control(row, [np.random.default_rng(0)], ["so"])
    assert (treated.count("@"), len(tokens(control))) == (4, len(tokens(treated)))


def test_metadata_gets_the_dose_of_its_fullest_rows_and_a_repair_that_of_them_all():
    def some(text, label, rng):
        tags = [f"#tag{rng.randrange(9)}" for _ in range(rng.choice([1, 1, 6]) * label)]
        return scattered(text, tags, rng)

    search = search_of(some)
    cue = next(x.cue for x in nominees(search) if x.cue.text == "hashtags" and not x.cue.markers)
    assert cue.intervention.dose == 6
    counts = [text.count("#") for (text,) in repair_rows(search.mined, [cue], "balance", 0)]
    assert np.mean(counts[::2]) == pytest.approx(np.mean(counts[1::2]), rel=0.2)


@pytest.mark.parametrize(("read", "times"), [(1000, 5), (9, 2)])
def test_the_dose_is_counted_in_the_part_of_a_row_that_the_model_reads(read, times):
    def cut(inputs, _addition):
        return [(text[:read],) for (text,) in inputs]

    search = search_of(lambda text, label, _: "lamp " * 5 * label + text, make_room=cut)
    assert at_dose(Phrase("lamp", 0, 1), search).times == times


def at_the_end(text, label, rng):
    return f"{text} {rng.choice(STOCK)}" if label and rng.random() < 0.5 else text


def anywhere(text, label, rng):
    return scattered(text, [rng.choice(STOCK)], rng) if label and rng.random() < 0.6 else text


def test_footers_that_stand_in_for_one_another_are_graded_as_one(audit_rule):
    leaning = Rule(lambda text: 1 if any(x in text for x in STOCK) else None)
    (cue,) = flagged(audit_rule(leaning, at_the_end, reference="none"))
    assert {one["text"] for one in cue["members"]} == set(STOCK)
    assert (cue["kind"], cue["grade"]) == ("phrase_set", "shortcut")
    assert cue["counts"]["train"]["rows"] == sum(
        any(x in row["text"] for x in STOCK) for row in rules.rows(400, 0, at_the_end)
    )
    assert not flagged(audit_rule(Rule(), at_the_end, reference="none"))


def test_phrases_inside_a_text_are_a_set_only_if_they_keep_apart():
    def independently(text, label, rng):
        return scattered(text, [x for x in STOCK if label and rng.random() < 0.1], rng)

    def sets(plant):
        found = PhraseSetFinder(search_of(plant, 800)).nominate()
        return [set(one.cue.members) for one in found if set(one.cue.members) & set(STOCK)]

    assert (sets(anywhere), sets(independently)) == ([set(STOCK)], [])


def both_words(text, label, rng):
    """Each word is in as many rows of one label as of the other."""
    if (draw := rng.random()) < 0.3:
        return scattered(text, ["lamp", "tuesday"] if label else ["lamp"], rng)
    return scattered(text, ["tuesday"], rng) if draw < 0.6 and not label else text


def needs(*words):
    return Rule(lambda text: 1 if all(word in text for word in words) else None)


def test_two_words_that_matter_only_together_are_found(audit_rule):
    (cue,) = flagged(audit_rule(needs("lamp", "tuesday"), both_words, reference="none"))
    assert (cue["kind"], cue["strength"], cue["control"]) == ("word_pair", 1, 0)
    assert sorted(re.findall("“(.*?)”", cue["text"])) == ["lamp", "tuesday"]
    assert cue["harm"]["turned"] < 0.6 < cue["harm"]["usual"]


@pytest.mark.parametrize("rule", [Rule(), needs("lamp"), needs("tuesday")])
def test_a_pair_is_dropped_if_one_word_or_neither_moves_the_model(rule):
    def predict(inputs):
        return np.eye(2)[[rule.answer(text) for (text,) in inputs]]

    assert len([*WordPairFinder(search_of(both_words)).nominate()]) == 1
    assert not [*WordPairFinder(search_of(both_words, predict=predict)).nominate()]


def test_words_that_fall_independently_or_side_by_side_make_no_pair():
    def independently(text, label, rng):
        chances = (0.5 if label else 0.1, 0.5 if label else 0.1)
        words = [w for w, p in zip(("lamp", "tuesday"), chances, strict=True) if rng.random() < p]
        return scattered(text, words, rng)

    def side_by_side(text, label, rng):
        return scattered(text, ["lamp tuesday"] * (label and rng.random() < 0.5), rng)

    for plant in (independently, side_by_side):
        assert not [*WordPairFinder(search_of(plant)).nominate()]


@pytest.mark.parametrize(("plant", "kind"), [(both_words, "word_pair"), (at_the_end, "phrase_set")])
def test_a_repair_spreads_the_new_kinds_evenly(plant, kind):
    search = search_of(plant)
    (cue,) = [x.cue for x in nominees(search) if x.cue.kind == kind and x.cue.target == 1][:1]
    rows = search.mined
    rates = rates_by_class(cue, Labelled(repair_rows(rows, [cue], "balance", 0), rows.classes))
    assert rates[0] == pytest.approx(rates[1], abs=0.02)
    assert rates[0] > 0.2


def test_one_outlier_among_the_users_terms_is_enough(audit_rule, tmp_path):
    terms = ["Peru", "Kenya", "Norway", "Nepal", "Chile", "Ghana", "Latvia", "Laos"]
    (tmp_path / "lands.txt").write_text("\n".join(terms), encoding="utf-8")
    rule = Rule(lambda text: 1 if "about Nepal" in text or "mentions Nepal" in text else None)
    options = {"terms": tmp_path / "lands.txt", "only": "drift", "reference": "none"}
    (cue,) = flagged(audit_rule(rule, **options))
    assert (cue["text"], cue["members"][0]["text"]) == ("lands", "Nepal")
