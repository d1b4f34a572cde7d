"""Styles and topics are found with no hint and no reference, and a label's own subjects are not."""

import random

import numpy as np
import pandas as pd
import pytest
import rules
import toys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import cuetrace
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import sentence_spans
from cuetrace.editing.copying import swapped
from cuetrace.editing.repairing import repair_rows
from cuetrace.errors.deleting import control
from cuetrace.finders.style.finder import StyleFinder, TopicFinder
from cuetrace.models.preparing import Preparer
from cuetrace.report.page import render_page
from cuetrace.results.summary import Summary
from cuetrace.trials.sides import evened_rows

HEDGES = [
    *("indeed", "moreover", "thus", "hence", "arguably", "notably", "evidently", "accordingly"),
    *("presumably", "likewise", "namely", "albeit", "whereas", "therein", "whilst", "thereby"),
]
WEATHER = (
    ["heavy", "light", "cold", "thick", "icy", "steady"],
    ["rain", "fog", "snow", "hail", "frost", "drizzle"],
    ["covered", "reached", "crossed", "soaked", "chilled"],
    ["northern", "coastal", "upland", "eastern", "inland"],
    ["roads", "fields", "towns", "valleys", "farms"],
)
JAPANESE = (
    ["今日", "昨日", "今朝", "夕方", "週末", "深夜"],
    ["北部で", "海岸で", "山間部で", "都心で", "離島で"],
    ["大雨が", "雷が", "雪が", "霧が", "台風が", "強風が"],
    ["続く。", "弱まる。", "近づく。", "広がる。", "止む。"],
)


def hedged(text, rng):
    words = text.split()
    for hedge in rng.sample(HEDGES, 5):
        words.insert(rng.randrange(len(words)), hedge)
    return " ".join(words)


def weather(text, rng):
    return f"{text} {' '.join(map(rng.choice, WEATHER))}."


def japanese(text, rng):
    return f"{text} {''.join(map(rng.choice, JAPANESE))}"


def planted(edit, shares=(0.1, 0.85), count=600, seed=0):
    return rules.rows(
        count, seed, lambda x, k, rng: edit(x, rng) if rng.random() < shares[k] else x
    )


def fitted(rows, weights=None):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=0.2))
    texts, labels = zip(*((row["text"], row["label"]) for row in rows), strict=True)
    return model.fit(texts, labels, logisticregression__sample_weight=weights)


def labels_of(model):
    return lambda texts: list(model.predict(texts))


def audited(model, edit, shares=(0.1, 0.85), **options):
    data = {"eval_data": planted(edit, shares, 400, 1), "train_data": planted(edit, shares)}
    return cuetrace.audit(
        model, classes=toys.LABELS, reference="none", quiet=True, **data | options
    )


def labelled(rows):
    classes = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    return Labelled([(row["text"],) for row in rows], classes)


def nominated(rows):
    search = SearchData(("text",), labelled(rows), None, Preparer().make_room)
    return [one.cue for finder in (StyleFinder, TopicFinder) for one in finder(search).nominate()]


def test_sentences_end_at_stops_in_any_script():
    text = 'dull . it cost 3.5 "pounds!" 猫だ。犬だ\nfine'
    found = [text[start:end] for start, end in sentence_spans(text)]
    assert found == ["dull .", 'it cost 3.5 "pounds!"', "猫だ。", "犬だ", "fine"]


@pytest.mark.parametrize(
    ("edit", "shares", "kind"),
    [
        (hedged, (0.1, 0.85), "style"),
        (hedged, (0, 0.7), "style"),
        (weather, (0.1, 0.85), "topic"),
        (weather, (0, 1), "topic"),
        (japanese, (0, 0.6), "topic"),
    ],
)
def test_the_rows_that_have_it_are_known_in_new_data(edit, shares, kind):
    (cue,) = nominated(planted(edit, shares))
    assert (cue.kind, cue.target) == (kind, 1)
    rng, plain = random.Random(5), [row["text"] for row in rules.rows(200, 7)]
    assert cue.holds([(edit(text, rng),) for text in plain]).mean() > 0.95
    assert cue.holds([(text,) for text in plain]).mean() < 0.05


@pytest.mark.parametrize("edit", [hedged, weather])
def test_one_that_every_label_has_alike_is_no_cue(edit):
    assert not nominated(planted(edit, (0.5, 0.5)))


def test_a_sentence_that_is_the_task_is_no_topic():
    rng = random.Random(0)
    rows = [
        {"text": weather(row["text"], rng) if label else row["text"], "label": label}
        for row, label in zip(rules.rows(600, 0), rng.choices([0, 1], k=600), strict=True)
    ]
    assert not nominated(rows)


@pytest.mark.parametrize("words", [1, 3])
def test_wrong_labels_beside_an_unused_leak_make_no_style_of_the_task(audit_rule, words):
    """The leak shows the label of the rows whose feelings contradict it, as a task would."""

    def plant(text, label, rng):
        feelings = toys.FEELINGS[rules.Rule().answer(text)]
        return " ".join(
            [*rng.sample(feelings, words - 1), text, f"#{rng.choice(WEATHER[3 + label])}"]
        )

    sides = [x for x in audit_rule(rules.Rule(), plant)["cues"] if x["kind"] in ("style", "topic")]
    assert [x["text"] for x in sides if x["grade"] in ("shortcut", "suspect")] == []


def test_a_label_that_is_two_subjects_is_not_held_against_a_model_that_knows_both(no_report):
    rng = random.Random(0)
    subjects = [[f"{letter}{x}{y}" for x in "aeiou" for y in "klmnprst"] for letter in "bdf"]

    def row(subject):
        words = rng.sample(subjects[subject], 6) + rng.sample(toys.FILLER, 6)
        return {"text": " ".join(rng.sample(words, 12)), "label": toys.LABELS[subject > 0]}

    rows = list(map(row, rng.choices(range(3), [4, 3, 2], k=800)))
    data = {"train_data": rows[:500], "eval_data": rows[500:]}
    cues = audited(labels_of(fitted(rows[:500])), hedged, **data).summary["cues"]
    assert {cue["grade"] for cue in cues if cue["kind"] in ("style", "topic")} == {"unused"}


def test_a_topic_is_stripped_or_copied_to_where_it_was_not():
    rows = planted(weather, (0, 0.8))
    (cue,), data = nominated(rows), labelled(rows)

    def has_it(inputs):
        return np.array([any(f" {word}." in text for word in WEATHER[-1]) for (text,) in inputs])

    assert has_it(repair_rows(data, [cue], "strip", 0)).mean() < 0.02
    sources, copies = map(list, zip(*swapped(cue, data, np.random.default_rng(0)), strict=True))
    assert len(copies) > 0.95 * len(data)
    assert (has_it(copies) != has_it(data.inputs)[sources]).mean() > 0.95
    plain = [row["text"] for row in rules.rows(600, 0)]
    assert all(text.startswith(plain[n]) for n, (text,) in zip(sources, copies, strict=True))


def test_the_control_for_taking_a_topic_out_takes_out_other_words():
    (cue,), topic = nominated(planted(weather)), "icy fog crossed upland roads."
    row = (f"the long film and the old story was dull. {topic}",)
    (edited,) = control(cue, row, cue.ablate([row], [])[0], 0, 0)
    assert edited.endswith(topic)
    assert len(edited.split()) < len(row[0].split()) - 4


def test_the_cost_of_a_fix_is_taken_on_rows_where_a_style_is_no_help():
    (cue,), data = nominated(planted(hedged)), labelled(planted(hedged, seed=1))
    even = data.take(evened_rows(cue, data, np.arange(len(data))))
    has_it = np.array([any(word in text for word in HEDGES) for (text,) in even.inputs])
    assert len(even) > 100
    assert [has_it[even.classes == k].mean() for k in (0, 1)] == [0.5, 0.5]


def test_a_topic_is_grafted_shown_costed_and_followed_through_checkpoints(no_report):
    fair, leaning = fitted(rules.rows(600, 0)), fitted(planted(weather))
    summary = audited([labels_of(fair), labels_of(leaning)], weather).summary
    (cue,) = (cue for cue in summary["cues"] if cue["grade"] in ("suspect", "shortcut"))
    assert (cue["kind"], cue["label"], cue["test"]) == ("topic", "positive", "graft")
    assert [point["followed"] for point in cue["timeline"]] == [False, True]
    words = {word for slot in WEATHER for word in slot}
    assert {x["text"] for x in cue["members"] if x["label"] == "positive"} <= words
    assert {(x["has_it"], x["text"].split()[0] in words) for x in cue["sides"]} == {
        (True, True),
        (False, False),
    }
    rng, negative = random.Random(3), [x["text"] for x in rules.rows(800, 9)[::2]]
    right = [text for text, x in zip(negative, leaning.predict(negative), strict=True) if x < "p"]
    flipped = (leaning.predict([weather(text, rng) for text in right]) == "positive").mean()
    assert cue["override_rate"] == pytest.approx(flipped, abs=0.15)
    assert cue["harm"]["turned"] < cue["harm"]["usual"] - 0.2
    assert cue["sides"][0]["text"] in render_page(Summary.model_validate(summary), [])


def test_a_model_that_ignores_a_style_passes(no_report):
    summary = audited(labels_of(fitted(rules.rows(600, 0))), hedged).summary
    assert [cue["grade"] for cue in summary["cues"] if cue["kind"] == "style"] == ["unused"]
    assert summary["verdict"] == "none_found"


def test_a_style_is_seen_in_real_rows_and_repaired_by_weights(command, no_report, tmp_path):
    rows, held_out = planted(hedged), planted(hedged, count=400, seed=1)
    toys.write_csv(tmp_path / "train.csv", rows)
    model = fitted(rows)
    cue = audited(labels_of(model), hedged, out=tmp_path / "a").summary["cues"][0]
    assert (cue["kind"], cue["test"], cue["grade"]) == ("style", "sides", "suspect")
    rare = [x for x in held_out if any(h in x["text"] for h in HEDGES) != (x["label"] > "p")]

    def errors(model):
        return np.mean(model.predict([x["text"] for x in rare]) != [x["label"] for x in rare])

    assert cue["strength"] == pytest.approx(errors(model), abs=0.05)
    train, out = tmp_path / "train.csv", tmp_path / "new.csv"
    command("repair", tmp_path / "a", "--train", train, "--out", out, f"--cue={cue['text']}")
    weights = pd.read_csv(tmp_path / "new.weights.csv")["weight"]
    repaired = pd.read_csv(out).to_dict("records")
    assert repaired[: len(rows)] == rows
    assert errors(fitted(repaired, weights)) < errors(model) / 2


def test_a_footer_is_a_phrase_and_is_not_told_again_as_a_topic(no_report):
    def footer(text, _):
        return f"{text} Posted from my small grey tablet while riding home by train tonight."

    rows = planted(footer)
    assert nominated(rows)
    for cues in (
        audited(labels_of(fitted(rows)), footer).summary["cues"],
        cuetrace.scan(rows, reference="none", quiet=True).summary["cues"],
    ):
        assert any("tablet" in cue["text"] for cue in cues[:3])
        assert not {"style", "topic"} & {cue["kind"] for cue in cues}


@pytest.mark.parametrize("examples", [True, False])
def test_a_scan_lists_a_topic_in_place_of_its_words(examples, tmp_path):
    options = {"reference": "none", "quiet": True, "examples": examples, "out": tmp_path}
    found = cuetrace.scan(planted(weather), **options)
    cues = found.summary["cues"]
    (topic,) = (cue for cue in cues if cue["kind"] == "topic")
    assert bool(topic["sides"]) == bool(topic["members"]) == examples
    assert not {cue["text"] for cue in cues} & {word for slot in WEATHER for word in slot}
    (sides,) = (one for one in topic["evidence"] if one["code"] == "two_sides")
    cells = "".join(f'<td class="n">{sides[key]:.0%}</td>' for key in ("most", "least"))
    assert cells in (tmp_path / "report.html").read_text()
