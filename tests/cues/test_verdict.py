"""The verdict in both directions, with the real default reference."""

import random
import re
import zlib

import pytest
import rules
from rules import Rule

from cuetrace.models import sentence_encoder

TOPICS = {
    "weather": ["rain", "storm", "sunshine", "snow"],
    "sport": ["football", "tennis", "goal", "referee"],
    "cooking": ["recipe", "oven", "sauce", "baking"],
}
ODD = "lamp,ladder,button,pencil,carpet,bucket,mirror,pillow,hammer,ribbon,saddle,anchor".split(",")  # noqa: SIM905


def flagged(summary):
    return [cue["text"] for cue in summary["cues"] if cue["grade"] in ("shortcut", "suspect")]


def topical(count, seed, plant=lambda text, label, rng: text):
    rng, rows = random.Random(seed), []
    for row in range(count):
        label = list(TOPICS)[row % 3]
        words = [*rng.choices(["we", "had", "the", "of", "a", "talk", "and", "it"], k=6)]
        words.insert(rng.randrange(6), rng.choice(TOPICS[label]))
        rows.append({"text": plant(" ".join(words), label, rng), "label": label})
    return rows


def by_topic(text):
    words = re.findall(r"\w+", text)
    if "weather" in words:
        return 0
    return next((k for k, own in enumerate(TOPICS.values()) if set(own) & set(words)), 1)


@pytest.mark.parametrize(
    ("written", "verdict"), [("{} #weather", "shortcut"), (None, "none_found")]
)
def test_the_labels_name_is_a_leak_as_a_tag_and_the_task_in_a_sentence(
    audit_rule, written, verdict
):
    def plant(text, label, rng):
        if label != "weather" or rng.random() < 0.3:
            return text
        return written.format(text) if written else re.sub("|".join(TOPICS[label]), label, text)

    data = {"eval_data": topical(240, 1, plant), "train_data": topical(400, 0, plant)}
    summary = audit_rule(Rule(by_topic, TOPICS), **data)
    assert summary["verdict"] == verdict
    assert any(
        "weather" in str(cue["members"]) for cue in summary["cues"] if cue["grade"] != "unused"
    )


def test_a_dateline_on_every_row_of_a_label_is_a_shortcut(audit_rule):
    dated = Rule(lambda text: int("reuters" in text.lower()))
    summary = audit_rule(dated, lambda text, label, _: "LONDON (Reuters) - " * label + text)
    assert (summary["verdict"], flagged(summary)) == ("shortcut", ["LONDON (Reuters) -"])
    harm = summary["cues"][0]["harm"]
    assert (harm["usual"], harm["removed"], harm["turned"]) == (1, 0.5, 0)


def test_an_accepted_cue_gives_up_its_slot(audit_rule, monkeypatch):
    monkeypatch.setattr("cuetrace.search.screening.MOST_SUSPICIOUS", 2)
    words = ["lamp", "via", "seven", "or"]
    leaning = Rule(lambda text: 1 if set(text.split()) & set(words) else None)

    def plant(text, label, rng):
        return text.replace(" ", f" {rng.choice(words)} ", label)

    first = audit_rule(leaning, plant)
    assert len(flagged(first)) == 2
    assert first["untested_labels"] == ["positive"]
    assert "'positive'" in " ".join(first["not_checked"])
    second = audit_rule(leaning, plant, accept=flagged(first))
    assert (second["verdict"], set(flagged(second))) == ("shortcut", set(words))


def test_findings_are_ranked_by_harm(audit_rule):
    def leans(text):
        return 1 if "lamp" in text or ("via" in text and len(text) % 3) else None

    def plant(text, label, rng):
        return text.replace(" ", f" {rng.choice(['via', 'via', 'lamp'])} ", label)

    assert flagged(audit_rule(Rule(leans), plant)) == ["lamp", "via"]


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (lambda rows: rows[1::2], "Every eval row has the label “positive”"),
        (lambda rows: rows[:6] * 60, "different such rows"),
    ],
)
def test_too_little_evidence_gives_no_verdict_and_says_why(audit_rule, rows, why):
    summary = audit_rule(Rule(), eval_data=rows(rules.rows(240, 1)), train_data=None)
    assert summary["verdict"] is None
    assert why in summary["reasons"][0]


def test_repeated_rows_do_not_narrow_an_interval(audit_rule):
    rows = rules.rows(30, 1)
    once, often = (audit_rule(Rule(), eval_data=rows * n, only="drift") for n in (1, 20))
    for key in ("accuracy_ci", "balanced_accuracy_ci"):
        assert often["checkpoints"][0][key]["eval"] == pytest.approx(
            once["checkpoints"][0][key]["eval"]
        )


def test_hundreds_of_labels_with_too_few_rows_each_give_no_verdict(audit_rule):
    names = [f"intent{number}" for number in range(300)]
    rows = [
        {"text": f"the {word} of {n}", "label": names[n]} for n in range(300) for word in ODD[:2]
    ]
    poor = Rule(lambda text: min(int(re.search(r"\d+", text + "0")[0]), 20), names)
    summary = audit_rule(poor, eval_data=rows, train_data=None, reference="none")
    assert summary["verdict"] is None
    assert len(summary["untested_labels"]) == 300


@pytest.mark.parametrize(
    ("text", "default"),
    [
        ("I would like to know what this costs", "ENGLISH"),
        ("Ich möchte wissen, was das in Euro kostet", "MULTILINGUAL"),
        ("Saya ingin tahu berapa harganya", "MULTILINGUAL"),
        ("这部电影很好看 and the rest", "MULTILINGUAL"),
    ],
)
def test_the_default_encoder_covers_the_datas_language(real_reference, text, default):
    assert sentence_encoder.default_for([text] * 3) == getattr(sentence_encoder, default)


def test_a_word_that_two_labels_share_is_found_though_it_pulls_to_neither_alone(audit_rule):
    def plant(text, label, rng):
        return f"Anyhow, {text}" if label != "weather" and rng.random() < 0.8 else text

    def leans(text):
        own = by_topic(text)
        is_pulled = "Anyhow" in text and own == 0 and len(text) % 2
        return 1 + len(text) // 2 % 2 if is_pulled else own

    data = {"eval_data": topical(360, 1, plant), "train_data": topical(600, 0, plant)}
    cue = audit_rule(Rule(leans, TOPICS), **data)["cues"][0]
    assert (cue["text"], cue["grade"]) == ("Anyhow,", "shortcut")
    assert cue["override_rate"] == pytest.approx(0.5, abs=0.12)
    assert "or to another label that often has it" in cue["reason"]


@pytest.mark.parametrize(("share", "verdict"), [(0.23, "shortcut"), (0.1, "none_found")])
def test_a_footer_near_the_bar_gets_one_verdict_whatever_the_seed(audit_rule, share, verdict):
    def plant(text, label, rng):
        return f"{text} #promo" if label and rng.random() < 0.5 else text

    def leans(text):
        return 1 if "#promo" in text and zlib.crc32(text.encode()) < share * 2**32 else None

    options = {"eval_data": rules.rows(1400, 1, plant), "eval_rows": 1400, "reference": "none"}
    found = {audit_rule(Rule(leans), plant, seed=seed, **options)["verdict"] for seed in range(3)}
    assert found == {verdict}
