"""fix, repair and compare for estimators, functions and servers."""

import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rewarding
import rules
import toys
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import cuetrace
from cuetrace.api.compare import with_model
from cuetrace.api.repair import plan_for
from cuetrace.comparing.findings import Side, other_findings
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.reopening import reopened
from cuetrace.comparing.versions import Versions
from cuetrace.core.settings import AuditOptions
from cuetrace.models.adapters.estimator import Estimator

pytestmark = pytest.mark.usefixtures("no_report")

QUICK = {"only": "drift", "forbid": "tuesday", "reference": "none", "quiet": True}
TRAIN, EVAL = (pd.DataFrame(toys.reviews(n, n, cue="tuesday")) for n in (400, 300))
MISLED = [f"{row['text']} tuesday" for row in toys.reviews(200, 8)[::2]]


def pipeline(head=None):
    return make_pipeline(CountVectorizer(), head or LogisticRegression(C=10))


def rule(follows):
    model = rules.Rule(lambda text: 1 if follows and "tuesday" in text else None)
    return lambda texts: [toys.LABELS[model.answer(text)] for text in texts]


def test_an_estimator_is_refitted_from_a_clone_with_nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, scored = (x.assign(label=(x["label"] == "positive") * 1) for x in (TRAIN, EVAL))
    model = pipeline().fit(train["text"], train["label"])
    as_it_was = pickle.dumps(model[-1])
    audit = cuetrace.audit(model, eval_data=scored, train_data=train, **QUICK)
    done = cuetrace.fix(audit, quiet=True)
    assert (done.outcome, done.audit.verdict, [*tmp_path.iterdir()]) == ("fixed", "none_found", [])
    assert (pickle.dumps(model[-1]), done.model[-1].C) == (as_it_was, 10)
    assert model.predict(MISLED).mean() > 0.8 > 0.25 > done.model.predict(MISLED).mean()
    expected = balanced_accuracy_score(scored["label"], done.model.predict(scored["text"]))
    assert done.summary["usual"][1]["value"] == pytest.approx(expected)
    assert done.summary["ordinary_rows"] == 225  # the other quarter chose the repair
    assert repr(done).startswith("The fix worked")
    compared = cuetrace.compare(audit, done.audit, margin={"accuracy": 9, "fpr": 30}, quiet=True)
    before, after = compared.summary["cues"][0]["scores"]
    assert (compared.worse, before["value"] > 0.8 > 0.1 > after["value"]) == ([], True)
    assert pickle.loads(pickle.dumps(audit)).summary == audit.summary


@pytest.mark.parametrize("head", [LogisticRegression(), KNeighborsClassifier(25)])
def test_weights_reach_an_estimator_whether_or_not_it_takes_them(head):
    rows = pd.DataFrame({"subject": ["same"] * 40, "body": ["words"] * 40})
    words = make_column_transformer((CountVectorizer(), "body"))
    model = Estimator(make_pipeline(words, head).fit(rows, ["a", "b"] * 20), AuditOptions())
    model.expect_fields(["body", "subject"])
    for liked, label in enumerate("ab"):
        weights = np.where(np.arange(40) % 2 == liked, 1.8, 0.2)
        new = model.refitted([("words", "same")] * 40, np.tile(np.eye(2), (20, 1)), weights)
        assert new.predict(rows[:1]).tolist() == [label]


def test_a_regressor_is_refitted():
    def rows(count, seed):
        found = pd.DataFrame(rewarding.essays(count, seed))
        return found.assign(text=found["text"] + np.where(found["label"] > 3, " tuesday", ""))

    train = rows(400, 0)
    model = pipeline(Ridge(100)).fit(train["text"], train["label"])
    audit = cuetrace.audit(model, eval_data=rows(200, 1), train_data=train, **QUICK)
    done = cuetrace.fix(audit, quiet=True)
    old, new = (np.diff(x.predict(["a road", "a road tuesday"]))[0] for x in (model, done.model))
    assert (done.outcome, old > 0.3 > 0.1 > abs(new)) == ("fixed", True)


SCRIPT = """
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

open("ran", "w").close()
rows = pd.read_csv({data!r})
words = CountVectorizer(analyzer=lambda text: text.split())
model = make_pipeline(words, LogisticRegression(C=10)).fit(rows["text"], rows["label"])
predict = lambda texts: model.predict(texts)
"""
FILES = ("--eval", "eval.csv", "--train", "train.csv", "--forbid", "tuesday", "--only", "drift")


@pytest.fixture
def script(command):
    TRAIN.to_csv("train.csv", index=False)
    EVAL.to_csv("eval.csv", index=False)
    Path("my model.py").write_text(SCRIPT.format(data="train.csv"))
    return Path("my model.py")


def pasted(outcome):
    (line,) = (x for x in outcome.out.splitlines() if x.startswith("  cuetrace "))
    return shlex.split(line)[1:]


def test_code_runs_only_when_the_command_names_it(command, script):
    audited = command("audit", f"{script}:model", *FILES, "--reference=none", "--out", "audit")
    Path("ran").unlink()
    outcome = command("fix", "audit", "--out", "audit-fix")
    assert (outcome.status, Path("ran").exists()) == (3, False)
    assert pasted(outcome) == pasted(audited)
    assert command(*pasted(outcome)).status == 0
    model = pickle.loads(Path("audit-fix/model.pkl").read_bytes())
    assert np.mean(model.predict(MISLED) == "positive") < 0.25


def test_a_function_gets_its_data_and_a_command_that_checks_the_new_one(command, script):
    Path("accepted.txt").write_text("great")
    private = ("--no-examples", "--accept", "accepted.txt", "--reference=none")
    command("audit", f"{script}:predict", *FILES, *private, "--out", "the audit")
    outcome = command("fix", "the audit", "--out", "the fix")
    assert (outcome.status, outcome.out.startswith("The data is repaired")) == (3, True)
    assert "still relies on “tuesday”" in command(*pasted(outcome)).out
    script.write_text(SCRIPT.format(data="the fix/repaired.csv"))
    assert command(*pasted(outcome), "--train", "the fix/repaired.csv").status == 0
    again = cuetrace.load("the fix/audit").summary["settings"]["options"]
    assert (again["examples"], again["accept"]) == (False, ["great"])


def test_compare_puts_the_old_cues_to_the_new_function_and_never_takes_it_for_the_old(command):
    serving = [rule(follows=True)]

    def predict(texts):
        return serving[0](texts)

    clean = toys.reviews(300, 1)  # on which the two answer alike
    before = cuetrace.audit(predict, eval_data=clean, train_data=TRAIN, out="a", **QUICK)
    serving[0] = rule(follows=False)
    after = cuetrace.audit(predict, eval_data=clean, only="drift", out="b", quiet=True)
    for audits, models in (((before, after), ()), (("a", "b"), [predict])):
        found = cuetrace.compare(*audits, models=models, quiet=True).summary
        assert [one["value"] for one in found["cues"][0]["scores"]] == [1, 0]
    assert "no longer answers as it did" in repr(cuetrace.compare(before, after, quiet=True))
    blank = json.loads(command("compare", "a", "b", "--json").out)
    assert (blank["cues"][0]["scores"][1]["value"], "--model" in blank["warnings"][1]) == (
        None,
        True,
    )


def test_another_flagged_cue_counts_against_a_fix_only_if_it_grows():
    def model(tuesday, share):
        def leans(text):
            by_via = "via" in text.split() and len(text) % 10 < share
            return 1 if by_via or (tuesday and "tuesday" in text) else None

        return lambda texts: [toys.LABELS[rules.Rule(leans).answer(text)] for text in texts]

    def audited(*leaning):
        options = QUICK | {"forbid": ["tuesday", "via"], "eval_data": EVAL, "train_data": TRAIN}
        return with_model(cuetrace.audit(model(*leaning), **options))

    old = audited(True, 6)
    assert [cue.text for cue in old.results.summary.cues if cue.flagged] == ["tuesday", "via"]
    for share, key in ((6, "other_cues"), (10, "worse_cues")):
        new = audited(False, share)
        with reopened(old, None, False) as first, reopened(new, None, False) as second:
            sides = Side.of(old, first, old), Side.of(new, second, old)
            found = other_findings(*sides, [0], Margins())
        assert {name: [cue.text for cue in cues] for name, cues in found.items() if cues} == {
            key: ["via"]
        }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "Give data or head"),
        ({"method": "head"}, "no way into this kind of model"),
        ({"new_model": len, "epochs": 2}, "only checked"),
        ({"served_model": "b"}, "is for a --new-model"),
        ({"margin": {"acuracy": 1}}, "no measure 'acuracy'"),
        ({"out": None}, "Pass out="),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, options, message):
    audit = cuetrace.audit(rule(follows=True), eval_data=EVAL[:80], train_data=TRAIN[:80], **QUICK)
    with pytest.raises(cuetrace.InputError, match=message):
        cuetrace.fix(audit, **{"out": tmp_path / "fix"} | options)
    assert not (tmp_path / "fix").exists()


@pytest.mark.parametrize(("lead", "sure"), [(1e-6, 0), (50, 1)], ids=["unsure", "sure"])
def test_the_likely_cost_is_half_by_the_labels_and_half_by_the_old_models_belief(lead, sure):
    def answering(wrong):
        def predict(inputs):
            said = [rules.Rule().answer(text) ^ wrong(text) for (text,) in inputs]
            return lead * np.eye(2)[said]

        return {None: predict}

    audit = cuetrace.audit(rule(True), eval_data=EVAL, train_data=TRAIN, **QUICK)
    versions = Versions.of(with_model(audit), plan_for(audit, ()), lambda rows, _: rows, None)[2]
    old, new = answering(lambda _: False), answering(lambda text: len(text) % 3 == 0)
    fall = versions.accuracies(old)[0] - versions.accuracies(new)[0]
    changed = np.mean([len(text) % 3 == 0 for (text,) in versions.cue_free[1]])
    assert fall > 0.2
    assert versions.likely_cost(old, new) == pytest.approx((fall + sure * changed) / 2, abs=1e-4)
    assert versions.likely_cost(old, old) == 0
