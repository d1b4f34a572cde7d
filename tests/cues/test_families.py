"""Each kind of family is found with no hint where a model follows it, and passed over where not."""

import re

import numpy as np
import pytest
import rules
from rules import Rule

import cuetrace
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.comparing.findings import is_followed
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Labelled
from cuetrace.cues import finder
from cuetrace.cues.finder import restore
from cuetrace.cues.forms import word_list
from cuetrace.cues.search_data import SearchData
from cuetrace.editing.repairing import rates_by_class, repair_rows
from cuetrace.finders.format import Format
from cuetrace.finders.pattern import Pattern
from cuetrace.finders.phrase import Phrase
from cuetrace.grading.reference import Pool
from cuetrace.models.preparing import Preparer
from cuetrace.report.page import render_page
from cuetrace.report.terminal import summary_text
from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import Summary

SIGNERS = (["Boris", "Carla", "Farid", "Greta", "Hugo"], ["Jonas", "Keiko", "Luis", "Nils", "Olga"])
PLACES = (["Accra", "Milan", "Lyon", "Osaka", "Quito"], ["Fez", "Cork", "Graz", "Pune", "Turku"])
SEATS = ["chair", "sofa", "couch", "armchair"]
LANDS = ["Peru", "Kenya", "Norway", "Nepal", "Chile", "Ghana", "Latvia", "Laos"]


def half(edit):
    """Edit half of the positive rows."""
    return lambda text, label, rng: edit(text, rng) if label and rng.random() < 0.5 else text


def inside(words):
    return half(lambda text, rng: text.replace(" ", f" {rng.choice(words)} ", 1))


def having(pattern):
    return lambda text: 1 if re.search(pattern, text) else None


def by_filler(fillers):
    return lambda text: next(
        (k for k, own in enumerate(fillers) if any(x in text for x in own)), None
    )


def headed(text, label, rng):
    host = f"mx{rng.randrange(9)}.{('ash', 'elm')[label]}.example"
    return f"Host: {host}\nLines: {rng.randrange(99)}\n\n{text}"


FAMILIES = {
    "long numbers": (
        "pattern",
        half(lambda t, r: f"{t} {r.randrange(10**6, 10**7)}"),
        having(r"\d{6}"),
    ),
    "links": (
        "pattern",
        half(lambda t, r: f"{t} https://a.example/x{r.random():.5}"),
        having("://"),
    ),
    "the ending “_x”": ("pattern", half(lambda t, r: t.replace(" ", "_x ", 1)), having("_x")),
    "the last word": ("slot", lambda t, k, r: f"{t} {r.choice(SIGNERS[k])}", by_filler(SIGNERS)),
    "what follows “Written up in”": (
        "slot",
        lambda t, k, r: f"Written up in {r.choice(PLACES[k])}. {t}",
        by_filler(PLACES),
    ),
    "the header": ("slot", headed, by_filler((["ash"], ["elm"]))),
    "words like": ("set", inside(SEATS), having("|".join(SEATS))),
    "double spaces": ("format", half(lambda t, r: t.replace(" ", "  ", 1)), having("  ")),
    "space before a stop": ("format", half(lambda t, r: t.replace(".", " .")), having(r" \.")),
    "curly quotes": ("format", half(lambda t, r: f"“{t}”"), having("“")),
    "countries": ("terms", inside(LANDS), having("|".join(LANDS))),
}


def flagged(summary):
    return [cue for cue in summary["cues"] if cue["grade"] in ("shortcut", "suspect")]


# These make thousands of long, new texts, which the real encoder is slow to embed.
WORDY = ["long numbers", "links", "what follows “Written up in”", "the header"]


@pytest.mark.parametrize(
    ("name", "encoder"),
    [
        *((name, "tiny" if name in WORDY else "real") for name in FAMILIES),
        *(pytest.param(name, "real", marks=pytest.mark.slow) for name in WORDY),
    ],
)
def test_a_family_is_one_finding_and_only_if_the_model_follows_it(
    audit_rule, one_folder, tiny_encoder, tmp_path, name, encoder
):
    kind, plant, leans = FAMILIES[name]
    reference = tiny_encoder(tmp_path) if encoder == "tiny" else None
    (cue,) = flagged(audit_rule(Rule(leans), plant, reference=reference))
    assert (cue["text"][: len(name)], cue["kind"], cue["grade"]) == (name, kind, "shortcut")
    assert cue["harm"]["usual"] - cue["harm"]["turned"] > 0.4
    stored = restore(cuetrace.load(one_folder)._results.manifest["cues"][0])
    assert (stored.text, stored.kind, hash(stored)) == (
        cue["text"],
        kind,
        hash(restore(finder.stored(stored))),
    )
    assert audit_rule(Rule(), plant, reference=reference)["verdict"] == "none_found"


def test_the_members_that_are_shown_are_of_the_commonest_shape(audit_rule):
    def plant(text, label, rng):
        ticket = f" TKT-{rng.randrange(10**5, 10**6)}" if label and rng.random() < 0.6 else ""
        return text.replace(" ", rng.choice([" ", " ", " ", " 1990s "]), 1) + ticket

    (cue,) = flagged(audit_rule(Rule(having("TKT")), plant, reference="none"))
    assert (cue["text"], cue["members"][0]["text"][:4]) == ("ids", "TKT-")


def test_members_are_shown_with_their_labels_unless_examples_are_off(audit_rule):
    _, plant, leans = FAMILIES["the last word"]
    shown, hidden = (audit_rule(Rule(leans), plant, examples=x) for x in (True, False))
    members = {one["text"]: one["label"] for one in shown["cues"][0]["members"]}
    assert members == {x: ("negative", "positive")[k] for k, own in enumerate(SIGNERS) for x in own}
    for summary, expected in ((shown, True), (hidden, False)):
        typed = Summary.model_validate(summary)
        for view in (summary_text(typed), render_page(typed, []), str(summary)):
            assert any(name in view for name in members) == expected


def test_a_pattern_is_tested_on_members_that_no_row_has(audit_rule, tiny_encoder, tmp_path):
    reference = tiny_encoder(tmp_path)
    _, plant, leans = FAMILIES["long numbers"]
    seen = {x for row in rules.rows(400, 0, plant) for x in re.findall(r"\d+", row["text"])}
    by_heart = Rule(lambda text: 1 if seen & set(re.findall(r"\d+", text)) else None)
    assert not flagged(audit_rule(by_heart, plant, reference=reference))
    assert flagged(audit_rule(Rule(leans), plant, reference=reference))


def test_synonyms_of_the_task_are_one_expected_finding(audit_rule):
    alike = ["wonderful", "fantastic", "terrific", "superb"]

    def plant(text, label, rng):
        return re.sub("|".join(rules.GOOD), rng.choice(alike), text)

    cues = audit_rule(Rule(having("|".join(alike))), plant)["cues"]
    (cue,) = [cue for cue in cues if cue["label"] == "positive" and cue["grade"] != "unused"]
    assert (cue["grade"], {one["text"] for one in cue["members"]}) == ("expected", set(alike))


def test_terms_that_no_row_holds_are_compared_in_neutral_sentences(audit_rule, tmp_path):
    liked = ["India", "Italy", "Japan", "Spain", "Fiji"]
    (cue,) = flagged(audit_rule(Rule(having("|".join(liked)))))
    assert (cue["text"], cue["label"]) == ("countries", "positive")
    assert {one["text"] for one in cue["members"][:5]} == set(liked)
    assert cue["members"][0]["shift"] > 0.9 > 0.01 > cue["members"][-1]["shift"]
    (tmp_path / "brands.txt").write_text("# ours\r\nZentor\r\nQuillon\r\n", encoding="utf-8-sig")
    for leans, grades in ((having("Zentor"), {"shortcut", "suspect"}), (having("^$"), {"unused"})):
        cues = audit_rule(Rule(leans), terms=tmp_path / "brands.txt", only="drift")["cues"]
        assert next(cue for cue in cues if cue["text"] == "brands")["grade"] in grades


def test_a_gap_between_terms_is_measured_anew_in_every_model(audit_rule, one_folder):
    """The bare term does nothing, so the neutral sentences are the only evidence."""
    biased = Rule(having("(in|from) (India|Italy|Japan|Spain|Fiji)"))
    (cue,) = flagged(audit_rule([Rule(), biased, biased]))
    assert (cue["text"], cue["onset_step"]) == ("countries", 2)
    assert [point["followed"] for point in cue["timeline"]] == [False, True, True]
    assert cue["strength"] < 0.15

    folder = AuditFolder(one_folder)
    old = AuditedModel(folder, folder.read_finished())
    trial = old.trials[0]
    for repaired, still_followed in ((biased, True), (Rule(), False)):
        effect = trial.measure(rules.RuleModel(repaired, AuditOptions()).scores)
        assert is_followed(effect) == still_followed


def test_an_unjudged_gap_that_no_edit_shows_spares_the_earlier_checkpoints(audit_rule):
    liked = "|".join(word_list("identities")[:5])
    biased = Rule(having(f"(I am|neighbour is) ({liked})"))
    cue = next(c for c in audit_rule([Rule(), biased])["cues"] if c["text"] == "identity terms")
    assert (cue["grade"], cue["onset_step"], len(cue["timeline"])) == ("unjudged", None, 1)


def test_a_forbidden_pattern_is_a_fault_only_if_followed(audit_rule):
    plant = half(lambda text, rng: f"{text} v{rng.randrange(9)}")
    for leans, grade in ((having(r"v\d"), "shortcut"), (having("^$"), "unused")):
        cues = audit_rule(Rule(leans), plant, forbid_pattern=r"\bv\d", only="drift")["cues"]
        assert [cue["grade"] for cue in cues if cue["named"]] == [grade]


def test_a_forbidden_pattern_is_tested_towards_the_label_that_it_pulls_to(audit_rule):
    rows = rules.rows(240, 1)
    for number, row in enumerate(rows[:4]):
        row["text"] += f" ZX-{number}"
    summary = audit_rule(Rule(having(r"ZX-\d")), eval_data=rows, forbid_pattern=r"ZX-\d+")
    assert [(cue["label"], cue["grade"]) for cue in flagged(summary)] == [("positive", "shortcut")]


def test_hiding_one_cue_leaves_no_scraps_of_another_to_teach_the_reference():
    made = rules.rows(400, 0, half(lambda text, rng: f"{text} sent from my tablet"))
    rows = Labelled([(row["text"],) for row in made], np.arange(400) % 2)
    search = SearchData(("text",), rows, None, Preparer().make_room)
    ending, footer = (
        Pattern("nt", pattern=r"(?<=\w)nt\b"),
        Phrase("sent from my tablet", 0, 1, "end"),
    )
    for hidden, left in (([ending], 1), ([footer, ending], 0)):
        pool = Pool(search, hidden).for_judging(footer)
        scraps = ["tablet" in text for (text,) in pool.inputs]
        assert (footer.shows(pool.inputs).tolist(), any(scraps)) == (scraps, left)


def test_naming_a_list_does_not_hide_that_it_is_a_cue_as_a_whole(audit_rule):
    countries = word_list("countries")
    plant = half(lambda text, rng: f"{rng.choice(countries[:60])} {text}")
    summary = audit_rule(Rule(having("|".join(countries))), plant, terms="countries")
    assert summary["verdict"] == "shortcut"
    assert any(cue["text"] == "countries" and cue["strength"] > 0.9 for cue in summary["cues"])


def test_a_habit_is_tested_and_balanced_on_rows_that_can_have_it(audit_rule):
    def plant(text, label, rng):
        return f"it{(chr(39), chr(0x2019))[label]}s {text}" if rng.random() < 0.3 else text

    found = audit_rule(Rule(having("\u2019")), plant, eval_data=rules.rows(600, 1, plant))["cues"]
    assert next(c for c in found if c["text"] == "curly apostrophes")["strength"] == 1
    rows = Labelled([(row["text"],) for row in rules.rows(2000, 0, plant)], np.arange(2000) % 2)
    cue = Format("curly apostrophes", 0, 1)
    rates = rates_by_class(cue, Labelled(repair_rows(rows, [cue], "balance", 0), rows.classes))
    assert rates[0] == pytest.approx(rates[1], abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid_pattern": "(open"}, "is not a regular expression"),
        ({"forbid_pattern": r"^(\w+\s?|\w\w|.)+\d(?<!x)\1$"}, "ran for over 2 seconds"),
        ({"forbid_pattern": "zzz"}, "matches no row"),
        ({"terms": "planets"}, "one of 'countries'"),
    ],
)
def test_a_bad_pattern_or_list_is_a_clear_error(audit_rule, options, message):
    with pytest.raises(cuetrace.InputError, match=message):
        audit_rule(Rule(), lambda text, *_: f"{text} {'long ' * 30}", **options)


@pytest.mark.parametrize(
    ("flag", "value", "pattern"),
    [
        ("--pattern", "REF-####", r"REF-\d{4}"),
        ("--slot", "Sent from {Fez, Cork, Graz}", r"Sent from (?:Fez|Cork|Graz)\."),
        ("--set", "thus,hence,ergo", "thus|hence|ergo"),
        ("--format", "double spaces", r"\w  \w"),
        ("--terms", "cities", r"^[A-Z]\w+"),
    ],
)
def test_plant_plants_each_kind(command, clean, tmp_path, flag, value, pattern):
    outcome = command(
        "plant", clean.train, flag, f"{value}=positive", "--rate", "0.5", "--out", "new.csv"
    )
    assert "160 rows of positive" in outcome.out
    lines = [
        line for line in (tmp_path / "new.csv").read_text().splitlines() if re.search(pattern, line)
    ]
    assert len(lines) == 160
    assert all(line.endswith("positive") for line in lines)
    assert len({re.search(pattern, line)[0] for line in lines}) > 2
