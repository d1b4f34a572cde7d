"""Trials that stop early, against the same trials run to the end."""

from dataclasses import replace

import numpy as np
import pytest
import rules
from rules import Rule

from cuetrace.auditing.stages import searching
from cuetrace.core.digest import rng_for
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.finders.field import FieldAlone
from cuetrace.finders.phrase import Phrase
from cuetrace.results.folder import AuditFolder
from cuetrace.trials.designs import make_trial
from cuetrace.trials.stopping import run_trials
from cuetrace.trials.swap import SwapTrial
from cuetrace.trials.trial import TRIAL_ROWS


def trial_of(labels, **options):
    classes = np.arange(1600) % labels
    rows = Labelled([(f"row {row} of class{k}",) for row, k in enumerate(classes)], classes)
    search = SearchData(("text",), rows, rows, lambda inputs, _: list(inputs), **options)
    return make_trial(Phrase("zz", 0, 0, "end"), search)


def switching(rates, seed=0):
    """A model that gives label 0 to that share of each label's rows once they hold the cue."""
    draws = rng_for("switching", seed).random(1600)

    def answer(text):
        row, own = int(text.split()[1]), int(text.partition("class")[2][0])
        return 0 if "zz" in text and draws[row] < rates[own] else own

    return lambda inputs: np.eye(len(rates))[[answer(text) for (text,) in inputs]]


def stopped(trial, predict):
    return run_trials([trial], predict, lambda *_: True)[0]


@pytest.mark.parametrize("rate", [0, 1])
def test_a_plain_outcome_is_never_asked_the_later_rows(rate):
    trial, model, asked = trial_of(2), switching([0, rate]), set()
    ran = stopped(trial, lambda inputs: asked.update(inputs) or model(inputs))
    assert (len(ran.rows), ran.measure(model).followed) == (30, bool(rate))
    assert asked.isdisjoint([*trial.treated[30:], *trial.control[30:]])


@pytest.mark.parametrize(
    ("shape", "options"),
    [([0, 1], {}), ([0, 0, 0, 0, 0, 1, 0, 0], {}), ([0, 1], {"max_override": 0.05})],
    ids=["two labels", "one label of eight", "a low limit"],
)
def test_stopping_gives_the_whole_trials_outcome(shape, options):
    trial, outcomes, rows = trial_of(len(shape), **options), [], []
    for seed, rate in enumerate(np.linspace(0, 1, 150) ** 2):
        model = switching(rate * np.array(shape), seed)
        rows.append(len((ran := stopped(trial, model)).rows))
        outcomes.append([one.measure(model).followed for one in (ran, trial)])
    early, whole = np.array(outcomes).T
    assert 20 < whole.sum() < 130
    assert (early != whole).sum() <= 1
    assert np.mean(rows) < 0.8 * TRIAL_ROWS


def test_a_label_that_comes_last_is_waited_for():
    trial, model = trial_of(8), switching([0, 0, 0, 0, 0, 1, 0, 0])
    order = np.argsort(trial.classes == 5, kind="stable")
    texts = {x: [getattr(trial, x)[n] for n in order] for x in ("before", "treated", "control")}
    late = replace(trial, rows=trial.rows[order], classes=trial.classes[order], **texts)
    assert stopped(late, model).measure(model).worst_source[0] == 5
    assert stopped(late, model).measure(model).followed


@pytest.mark.parametrize(("accuracy", "rows"), [(0.5, 90), (0.7, 360), (1.0, 90)])
def test_a_swap_stops_unless_it_is_near_the_margin(accuracy, rows):
    classes = np.arange(360) % 2
    inputs = [(str(row), "other") for row in range(360)]
    wrong = np.diff(np.floor(np.arange(181) * (1 - accuracy))).repeat(2).astype(int)
    trial = SwapTrial(FieldAlone("first alone"), np.arange(360), classes, inputs, inputs)

    def predict(items):
        return np.eye(2)[(classes ^ wrong)[[int(row) for row, _ in items]]]

    assert len(stopped(trial, predict).rows) == rows


def dated(text, label, rng):
    return "LONDON (Reuters) - " * (label and rng.random() < 0.5) + text


def test_an_audit_stops_only_cues_that_it_does_not_flag(audit_rule, one_folder, monkeypatch):
    rule = Rule(lambda text: 1 if "reuters" in text.lower() else None)

    def audit():
        summary = audit_rule(rule, dated, cue=["great"], eval_data=rules.rows(400, 1, dated))
        trials = AuditFolder(one_folder).read_finished().trials
        return {cue["text"]: cue for cue in summary["cues"]}, trials

    early, stored = audit()
    monkeypatch.setattr(searching, "run_trials", lambda trials, *_: trials)
    whole, planned = audit()
    assert {x: early[x]["grade"] for x in early} == {x: whole[x]["grade"] for x in whole}
    shorter = {text for text in early if early[text]["rows"] < whole[text]["rows"]}
    assert shorter
    assert all(early[text]["grade"] in ("expected", "unused") for text in shorter)
    for text in ("LONDON (Reuters) -", "great"):
        assert early[text] == whole[text]
    # `compare` and `fix` put these to a model that may need them all.
    assert sorted(stored["text"]) == sorted(planned["text"])
