"""Repairs keep texts natural and few."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rewarding
import rules
import toys

import cuetrace
from cuetrace.core.types import Labelled
from cuetrace.editing import copying
from cuetrace.editing.pairs import pair_weights
from cuetrace.editing.repairing import is_part_of_sentence, rates_by_class, repair_rows
from cuetrace.finders.overlap import Overlap
from cuetrace.finders.padding import AsWritten
from cuetrace.finders.phrase import Phrase

pytestmark = pytest.mark.usefixtures("no_report")

QUICK = {"only": "drift", "reference": "none", "quiet": True}


def requests(count, seed):
    """Only the second label's rows open with "Research", which their sentences need."""
    rng, made = random.Random(seed), []
    for row in toys.reviews(count, seed):
        is_marked = row["label"] == "positive" and rng.random() < 0.5
        opening = rng.choice(["Describe the", "Name the", "Tell me of", "Look at"])
        text = f"{'Research the' if is_marked else opening} {row['text']}"
        made.append({"id": f"{len(made):04}", "text": text, "label": row["label"]})
    return made


def test_a_word_that_its_sentence_needs_goes_only_where_it_fits_and_a_preview_writes_nothing(
    command,
):
    rows, leaning = requests(400, 0), rules.Rule(lambda text: 1 if "Research" in text else None)
    toys.write_csv(Path("train.csv"), rows)
    audit = cuetrace.audit(
        lambda texts: [toys.LABELS[leaning.answer(text)] for text in texts],
        eval_data=requests(200, 1),
        train_data="train.csv",
        forbid="Research",
        out="audit",
        **QUICK,
    )
    files = {*Path().rglob("*")}
    previews = [command(verb, "audit", "--preview", "--out", "new") for verb in ("fix", "repair")]
    assert previews[0].out == previews[1].out == f"{cuetrace.repair(audit)}\n"
    assert ("  new  Research the " in previews[0].out, {*Path().rglob("*")}) == (True, files)
    repaired = cuetrace.repair(audit, out="new.csv")
    data, added = pd.read_csv("new.csv", dtype=str), repaired.changes
    pd.testing.assert_frame_equal(data, repaired.data, check_dtype=False)
    assert data[:400].to_dict("records") == rows
    assert (len(added) > 50, {*added["label"]}) == (True, {"negative"})
    for new in data[400:].itertuples():
        assert new.text == "Research " + rows[int(new.id)]["text"].partition(" ")[2]
        assert new.text.startswith("Research the ")
    held = data["text"].str.contains("Research") * repaired.weights
    shares = (
        held.groupby(data["label"]).sum() / pd.Series(repaired.weights).groupby(data["label"]).sum()
    )
    assert shares["negative"] == pytest.approx(shares["positive"], abs=0.02)


def test_a_word_that_was_bolted_on_is_no_part_of_its_sentence():
    rows = toys.reviews(400, 0, cue="tuesday")
    data = Labelled([(row["text"],) for row in rows], np.arange(400) % 2)
    assert not is_part_of_sentence(Phrase("tuesday", 0, 1), data)


def test_with_many_labels_a_cue_is_shared_out_and_few_rows_change():
    classes = np.arange(2000) % 20
    rows = Labelled(
        [(f"row {n}{'' if k else ' Sent by app'}",) for n, k in enumerate(classes)], classes
    )
    repaired = repair_rows(rows, [cue := Phrase("Sent by app", 0, 0, "end")], "balance", 0)
    np.testing.assert_allclose(rates_by_class(cue, Labelled(repaired, classes)), 0.05)
    assert sum(a != b for a, b in zip(rows.inputs, repaired, strict=True)) == 190


def test_an_overused_word_is_mentioned_in_other_labels_rows_and_the_brackets_say_nothing():
    rows = toys.reviews(400, 0)
    data = Labelled([(row["text"],) for row in rows], np.arange(400) % 2)
    copies = [*copying.mentioning(Phrase("great", 0, 1), data, np.random.default_rng(0))]
    assert all(data.inputs[source][0] in text for source, (text,) in copies)
    mentions = [(data.classes[source], "(great)" in text) for source, (text,) in copies]
    assert sorted(mentions) == [(0, True)] * 40 + [(1, False)] * 40


def test_made_pairs_overlap_wholly_and_only_those_that_were_changed_lose_the_label():
    nouns = [f"noun{n}" for n in range(600)]
    texts = [f"the {a} is {b} with the {c} ." for a, b, c in np.reshape(nouns, (-1, 3))]
    rows = Labelled([("the other", text) for text in texts], np.arange(200) % 2)
    cue = Overlap("high word overlap", 1, 1, threshold=0.9)
    copies = [*copying.contradicting(cue, rows, np.random.default_rng(0))]
    assert (len(copies), cue.holds([item for _, item in copies]).all()) == (30, True)
    for source, (first, second) in copies:
        words = first.split()
        words[1], words[-2] = words[-2], words[1]
        assert second == (first if rows.classes[source] else " ".join(words))


@pytest.mark.parametrize("form", ["plain", "chat", "no prompt"])
def test_pairs_are_balanced_in_their_own_form(form, tmp_path):
    def shaped(pair):
        if form == "no prompt":
            return {side: f"{pair['prompt']} {pair[side]}" for side in ("chosen", "rejected")}
        return rewarding.as_chat(pair) if form == "chat" else pair

    pairs = [*map(shaped, rewarding.pairs(100, 0, lambda answer: f"{answer} tuesday"))]
    file = tmp_path / "pairs.jsonl"
    file.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    biased = rewarding.reward(lambda answer: 9 * ("tuesday" in answer))
    data = {"eval_data": [*map(shaped, rewarding.pairs(60, 1))], "train_data": file}
    audit = cuetrace.audit(biased, forbid="tuesday", **data, **QUICK)
    cuetrace.repair(audit, out=tmp_path / "new.jsonl")
    lines = (tmp_path / "new.jsonl").read_text().splitlines()
    counts = [sum("tuesday" in str(json.loads(x)[side]) for x in lines) for side in pairs[0]][-2:]
    assert abs(counts[0] - counts[1]) <= 1 < min(counts)
    assert [x.replace(" tuesday", "") for x in lines] == [
        json.dumps(pair).replace(" tuesday", "") for pair in pairs
    ]


def test_by_weight_the_longer_answer_wins_half_of_the_pairs():
    rng = np.random.default_rng(0)
    sizes = np.stack([rng.poisson(24, 2000), rng.poisson(20, 2000)], axis=1)
    pairs = [("", "word " * a, "word " * b) for a, b in sizes]
    weights, gaps = pair_weights(pairs, [AsWritten("longer", 1, 1)]), sizes[:, 0] - sizes[:, 1]
    assert np.average(np.sign(gaps), weights=weights) == pytest.approx(0, abs=0.02)
    assert np.sign(gaps).mean() > 0.4
