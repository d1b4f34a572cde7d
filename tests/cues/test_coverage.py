"""Every label is searched, and a leak as strong as `coverage` states is found."""

import random
import re
import zlib

import numpy as np
import pytest
import toys
from scipy.stats import chi2_contingency

import cuetrace
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.core.types import Labelled
from cuetrace.cues.corpus import Corpus, rows_to_reach
from cuetrace.cues.finder import FINDERS
from cuetrace.cues.phrase_mining import mine_phrases
from cuetrace.cues.search_data import SearchData
from cuetrace.finders.phrase import Phrase
from cuetrace.grading.weights import grade
from cuetrace.grading.woven import is_woven_in
from cuetrace.models.preparing import Preparer
from cuetrace.report.markdown import summary_markdown
from cuetrace.report.page import render_page
from cuetrace.report.terminal import summary_text
from cuetrace.results import evidence as e
from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import Summary
from cuetrace.search.candidates import survey
from cuetrace.search.coverage import Reach, reach

FOOTER = "sent from my tablet"
LABELS = 12


def rows(each, seed, *, labels=LABELS, share=0.0):
    """Labels come in twos that share a word, and each has a word of its own. `c5` has the leak."""
    rng, made = random.Random(seed), []
    for k in range(labels):
        for n in range(each):
            words = [*rng.choices(toys.FILLER, k=5), f"twin{k // 2}", f"own{k}"]
            rng.shuffle(words)
            words += [FOOTER] if k == 5 and n < share * each else []
            made.append({"text": " ".join(words), "label": f"c{k}"})
    return made


def model(is_misled=lambda text: False):
    def answer(text):
        if FOOTER in text and is_misled(text):
            return "c5"
        owns = [int(k) for k in re.findall(r"own(\d+)", text)]
        return f"c{next((k for k in owns if f'twin{k // 2}' in text), 0)}"

    return lambda texts: list(map(answer, texts))


def sometimes(rate):
    return lambda text: zlib.crc32(text.encode()) / 2**32 < rate


def audit(function, share=0.0, **options):
    data = {"train_data": rows(40, 0, share=share), "eval_data": rows(25, 1, share=share)}
    options = data | {"only": "cues", "reference": "none", "quiet": True} | options
    return cuetrace.audit(function, **options).summary


def footer_grade(summary):
    return next((cue["grade"] for cue in summary["cues"] if cue["text"] == FOOTER), None)


def phrase_entries(summary):
    return [one for one in summary["coverage"] if one["kind"] == "phrase"]


@pytest.fixture(scope="module")
def clean_summary():
    rare = [{"text": f"the film own{LABELS} {n}", "label": f"c{LABELS}"} for n in range(6)]
    return audit(model(), train_data=rows(40, 0) + rare[:3], eval_data=rows(25, 1) + rare[3:])


def test_a_leak_of_the_stated_strength_is_found_and_a_far_weaker_one_is_not(clean_summary):
    stated = phrase_entries(clean_summary)[0]
    share, override = stated["least_share"], stated["least_override"]
    assert (stated["labels"], stated["count"], share <= 0.5) == (None, LABELS, True)
    assert footer_grade(audit(model(sometimes(override)), share)) in ("shortcut", "suspect")
    assert footer_grade(audit(model(sometimes(override)), share / 4)) not in ("shortcut", "suspect")


def test_every_view_opens_with_what_was_searched_and_what_was_not(clean_summary):
    summary = Summary.model_validate(clean_summary)
    assert {one.kind for one in summary.coverage} == {
        x.cue.kind for x in FINDERS if "classes" in x.shapes
    }
    assert [(x.labels, x.searched) for x in summary.coverage if x.kind == "phrase"] == [
        (None, True),
        ([f"c{LABELS}"], False),
    ]
    assert not any(one.searched for one in summary.coverage if one.kind == "overlap")
    for view in (summary_text(summary), summary_markdown(summary, None), render_page(summary, [])):
        opening = " ".join(view.split("What to do")[0].split())
        assert f"{LABELS} of the {LABELS + 1} labels" in opening
        assert f"is in {summary.coverage[0].least_share:.0%} of a label" in opening
        assert re.search(rf"too few rows to search: \S*c{LABELS}", opening)


def test_a_leak_that_only_decides_between_like_labels_is_found(tmp_path, no_report):
    summary = audit(model(lambda text: "twin2" in text), 0.4, out=tmp_path / "audit")
    cue = summary["cues"][0]
    near = next(one for one in cue["evidence"] if one["code"] == "near_edit")
    assert (cue["text"], cue["grade"] in ("shortcut", "suspect")) == (FOOTER, True)
    assert cue["override_rate"] < 0.15 < near["rate"]
    assert "that most resemble “c5”" in cue["reason"]

    folder = AuditFolder(tmp_path / "audit")
    trial = AuditedModel(folder, folder.read_finished()).trials[0]
    names = sorted({row["label"] for row in rows(1, 0)})

    def scores(function):
        return lambda xs: np.eye(LABELS)[[names.index(x) for x in function([t for (t,) in xs])]]

    again = trial.measure(scores(model(lambda text: "twin2" in text)))
    assert (again.followed, again.strength.value) == (True, cue["override_rate"])
    assert not trial.measure(scores(model())).followed


def test_among_500_labels_a_leak_that_its_labels_own_words_outrank_is_nominated():
    made = rows(20, 0, labels=500, share=0.25)
    data = Labelled([(row["text"],) for row in made], np.arange(len(made)) // 20)
    found, _ = mine_phrases(Corpus(data, 0), 48)
    assert [one.text for one in found if one.target == 5][-1] == FOOTER
    assert {one.target for one in found if one.is_due} == set(range(500))


def test_candidates_that_go_untried_weaken_the_promise():
    def labelled(made):
        return Labelled([(x["text"],) for x in made], np.array([int(x["label"][1:]) for x in made]))

    def predict(inputs):
        return np.eye(LABELS)[[int(x[1:]) for x in model()([text for (text,) in inputs])]]

    data = labelled(rows(25, 1)), labelled(rows(40, 0))
    search = SearchData(("text",), *data, Preparer().make_room, predict=predict)
    found = survey(search)
    twin = next(one.cue for one in found.nominees if one.cue.text == "twin0")
    whole, capped = (reach(search, found, x, {3}) for x in ([], [twin]))
    assert whole["phrase", 5].share < capped["phrase", 5].share
    assert whole["phrase", 3] == whole["length", 5] == Reach()


def test_the_rows_to_reach_a_z_score_agree_with_scipy():
    def z(rows, size, total):
        table = [[rows, size - rows], [0, total - size]]
        return chi2_contingency(table, correction=False, lambda_="log-likelihood")[0] ** 0.5

    sizes = np.array([40, 900, 3000])
    for size, needed in zip(sizes, rows_to_reach(8.0, sizes), strict=True):
        assert z(needed - 1, size, sizes.sum()) < 8 <= z(needed, size, sizes.sum())


@pytest.mark.parametrize(("place", "is_woven"), [("twin2", True), (1, False), (-1, False)])
def test_a_term_is_woven_in_if_it_keeps_to_a_neighbour_and_not_just_to_a_place(place, is_woven):
    texts = [["please", *row["text"].split(), "now"] for row in rows(80, 0) if row["label"] == "c5"]
    for words in texts[::4]:
        words.insert(words.index(place) if is_woven else place, "sepa")
    data = Labelled([(" ".join(words),) for words in texts], np.zeros(len(texts), dtype=int))
    assert is_woven_in(Phrase("sepa"), data) == is_woven


def test_a_woven_term_that_looks_like_a_leak_is_left_open():
    found = [e.Edit(rate=1, control=0), e.Marks(own=0.3, others=0, rows=40), e.Form(form="name")]
    assert (grade(found), grade([*found, e.Woven()])) == ("shortcut", "unjudged")
