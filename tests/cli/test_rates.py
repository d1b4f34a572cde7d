"""Each label's recall and false-positive rate, and the gates on them."""

import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import multilabel_confusion_matrix, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import cuetrace
from cuetrace.comparing.margins import Margins
from cuetrace.comparing.rates import Decisions, compare_rates

QUICK = {"only": "drift", "forbid": "tuesday", "reference": "none", "quiet": True}
MAIL = ("ham", "spam")


def rows(labels, count):
    return [
        {"text": f"{labels[n % len(labels)]} mail {n}", "label": labels[n % len(labels)]}
        for n in range(count)
    ]


def erring(errors, seed=0, spell=str):
    """It gives the next label to that share of each label's rows."""
    labels = list(errors)

    def answer(text):
        words = text.replace("tuesday", "").split()
        is_wrong = zlib.crc32(f"{seed} {words}".encode()) / 2**32 < errors[words[0]]
        return spell(labels[(labels.index(words[0]) + is_wrong) % len(labels)])

    return lambda texts: [answer(text) if text.strip() else spell(labels[0]) for text in texts]


def by_sklearn(gold, predicted, labels):
    cells = multilabel_confusion_matrix(gold, predicted, labels=labels)
    return [
        (tp / (tp + fn) if tp + fn else None, fp / (fp + tn) if fp + tn else None)
        for (tn, fp), (fn, tp) in cells
    ]


def in_summary(result, dataset):
    rates = result.summary["checkpoints"][-1]["rates"]
    return {x["label"]: (x["recall"], x["fpr"]) for x in rates if x["dataset"] == dataset}


def in_comparison(command, folder, dataset):
    found = {}
    for one in json.loads(command("compare", folder, folder, "--json").out)["rates"]:
        if one["dataset"] == dataset:
            found.setdefault(one["label"], {})[one["rate"]] = one["scores"][1]["value"]
    return {label: (x.get("recall"), x.get("fpr")) for label, x in found.items()}


def test_rates_are_scikit_learns_and_a_set_of_one_label_has_those_it_can_give(command):
    labels = [*"abcdef"]
    model = erring(dict(zip(labels, (0.2, 0, 0.1, 0.6, 0, 0.4), strict=True)))
    data = {"eval_data": rows(labels, 300), "challenge_data": {"complaints": rows(["d"], 40)}}
    result = cuetrace.audit(model, classes=labels, out="audit", **data, **QUICK)
    for dataset, table in result.predictions.groupby("dataset"):
        expected = by_sklearn(table["label"], table["predicted"], labels)
        assert in_summary(result, dataset) == dict(zip(labels, expected, strict=True))
        assert in_comparison(command, "audit", dataset) == in_summary(result, dataset)
    assert in_summary(result, "complaints")["d"][1] is None
    shown = [x.split()[1] for x in str(result).splitlines() if re.match(r"eval +\w ", x)]
    assert shown == ["d", "f", "e", "a"]
    recall = in_summary(result, "eval")["d"][0]
    assert f"{recall:.1%}" in str(result)
    assert f"{recall:.1%}" in Path("audit/report.html").read_text()


@pytest.mark.usefixtures("no_report")
def test_each_label_of_a_multi_label_model_has_its_own_rates(command):
    labels = ["joy", "joyful"]
    gold = [[x for k, x in enumerate(labels) if n % (k + 2) == 0] for n in range(120)]
    data = [{"text": f"{' '.join(x)} row {n}", "labels": x} for n, x in enumerate(gold)]

    def model(texts):
        return [
            [x for x in labels if (x in t.split()) != (x[-1] + "7" in t or "3" in t)] for t in texts
        ]

    options = {"classes": labels, "multi_label": True}
    result = cuetrace.audit(model, eval_data=data, out="audit", **options, **QUICK)
    binary = MultiLabelBinarizer(classes=labels).fit_transform
    expected = by_sklearn(binary(gold), binary(model([x["text"] for x in data])), None)
    assert in_summary(result, "eval") == dict(zip(labels, expected, strict=True))
    assert in_comparison(command, "audit", "eval") == in_summary(result, "eval")


def test_rows_with_no_labels_have_no_rates():
    texts = [row["text"] for row in rows(MAIL, 60)]
    model = erring({"ham": 0.1, "spam": 0.1})
    options = {"classes": MAIL, "unlabelled": True, "challenge_data": {"hard": rows(MAIL, 20)}}
    result = cuetrace.audit(model, eval_data=texts, **options, **QUICK)
    assert (in_summary(result, "eval"), len(in_summary(result, "hard"))) == ({}, 2)


def test_an_audit_of_format_1_gets_rates_from_its_predictions(command):
    (stored,) = Path(__file__).parents[1].glob("results/format-1/cells/*/audit-*")
    old = cuetrace.load(shutil.copytree(stored, "old"))
    table = old.predictions.query("dataset == 'eval' and step == step.max()")
    found = in_comparison(command, "old", "eval")
    expected = recall_score(table["label"], table["predicted"], labels=[*found], average=None)
    assert [recall for recall, _ in found.values()] == pytest.approx(expected)
    assert len(found) == 2


@pytest.fixture(scope="module")
def gate_audits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    models = {
        "first": (erring({"ham": 0.1, "spam": 0.2}), MAIL),
        "reseeded": (erring({"ham": 0.1, "spam": 0.2}, seed=1), MAIL),
        "jumpy": (erring({"ham": 0.2, "spam": 0.1}, spell=str.upper), ("HAM", "SPAM")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cuetrace.report.writing.write_report", lambda *_: None)
        for name, (model, classes) in models.items():
            data = rows(MAIL, 800)
            cuetrace.audit(model, classes=classes, eval_data=data, out=folder / name, **QUICK)
    return folder


@pytest.fixture
def gate(command, gate_audits):
    def run(last, *margins):
        audits = (gate_audits / name for name in ("first", last))
        return command(
            "compare", *audits, "--fail-on", "worse", *(f"--margin={x}" for x in margins)
        )

    return run


def test_doubled_false_alarms_are_worse_at_equal_accuracy_and_another_seed_is_not(gate):
    outcome = gate("jumpy")
    assert (outcome.status, outcome.out.count("Worse:")) == (3, 1)
    assert "the false-positive rate of “spam” rises" in outcome.out
    assert gate("reseeded").status == 0


@pytest.mark.parametrize(
    ("margins", "status"),
    [
        (["fpr=20"], 0),
        (["recall:HAM=20"], 0),
        (["fpr:ham=20"], 3),
        (["fpr=20", "eval:fpr:spam=2"], 3),
        (["fpr=2", "recall:ham=20"], 0),
        (["fpr=20", "recall=2"], 3),
        (["accuracy=20", "shortcut=50"], 3),
    ],
)
def test_the_most_exact_margin_holds(gate, margins, status):
    assert gate("jumpy", *margins).status == status


def test_a_margin_on_accuracy_is_the_users_too(command, gate_audits):
    audits = [gate_audits / "first", "poor"]
    model = erring({"ham": 0.2, "spam": 0.3})
    cuetrace.audit(model, classes=MAIL, eval_data=rows(MAIL, 800), out="poor", **QUICK)
    flags = ("--fail-on", "worse", "--margin", "fpr=50")
    assert command("compare", *audits, *flags).status == 3
    assert command("compare", *audits, *flags, "--margin", "eval:accuracy=15").status == 0


@pytest.mark.parametrize(
    ("margin", "message"),
    [
        ("recal=2", "Did you mean 'recall'?"),
        ("fpr:spamm=2", "Did you mean 'fpr:spam'?"),
        ("hans:accuracy=2", "The datasets are 'eval'"),
        *((x, "takes MEASURE=POINTS") for x in ("fpr", "2", "fpr=-1", "fpr=nan", "fpr=2%")),
    ],
)
def test_a_misspelt_margin_is_an_error(gate, margin, message):
    outcome = gate("jumpy", margin)
    assert (outcome.status, message in " ".join(outcome.err.split())) == (2, True)


def worse(gold, *answers, texts=None, **options):
    inputs = [(str(x),) for x in (range(len(gold)) if texts is None else texts)]

    def marks(classes):
        return {str(k): classes == k for k in np.unique(gold)}

    models = [Decisions(inputs, marks(gold), marks(one)) for one in answers]
    found = compare_rates({"eval": models}, Margins(), multi_label=False, **options)
    return [(x.rate, x.label) for x in found if x.worse]


def test_chance_among_many_labels_is_no_fault():
    rng, gold = np.random.default_rng(0), np.arange(1200) % 40

    def answers():
        return np.where(rng.random(1200) < 0.3, rng.integers(40, size=1200), gold)

    assert sum(bool(worse(gold, answers(), answers())) for _ in range(10)) <= 1
    assert ("recall", "7") in worse(gold, answers(), np.where(gold == 7, 8, answers()))


def test_a_low_recall_may_not_fall_to_nothing():
    gold, place = (np.arange(2000) < 200).astype(int), np.arange(2000)
    before, same, blind = (gold * (place < found) for found in (60, 45, 0))
    assert ("recall", "1") in worse(gold, before, blind)
    assert not worse(gold, before, same)


@pytest.mark.usefixtures("no_report")
def test_on_real_prompts_doubled_false_alarms_fail_and_another_seed_passes(command, shared_data):
    train, held = (shared_data / f"guard_harmful/{part}.csv.gz" for part in ("train", "eval"))
    rows, prompts = pd.read_csv(train), pd.read_csv(held)

    def fitted(seed):
        part = rows.sample(frac=0.9, random_state=seed)
        head = SGDClassifier(loss="log_loss", random_state=seed)
        return make_pipeline(TfidfVectorizer(), head).fit(part["text"], part["label"])

    first = fitted(0)
    harmless = first.predict_proba(prompts.query("label == 'safe'")["text"])[:, 1]
    doubling = np.sort(harmless)[-2 * (harmless > 0.5).sum() - 1]
    runs = {"first": (first, None), "reseeded": (fitted(1), None), "jumpy": (first, doubling)}
    accuracy = {}
    for name, (model, threshold) in runs.items():
        found = cuetrace.audit(
            model, eval_data=held, decision_threshold=threshold, out=name, **QUICK
        )
        accuracy[name] = found.predictions["correct"].mean()
    assert accuracy["jumpy"] == pytest.approx(accuracy["first"], abs=0.015)
    jumpy = command("compare", "first", "jumpy", "--fail-on", "worse")
    assert (jumpy.status, "false-positive rate of “unsafe” rises" in jumpy.out) == (3, True)
    assert command("compare", "first", "reseeded", "--fail-on", "worse").status == 0


def test_repeats_of_one_wrong_row_are_no_evidence():
    gold, wrong = np.arange(400) // 200, np.arange(400) < 20
    assert worse(gold, gold, gold + wrong)
    assert not worse(gold, gold, gold + wrong, texts=np.arange(400) // 20)


def test_a_repair_may_raise_its_labels_false_alarms_by_what_the_leak_hid():
    gold, place = np.arange(2000) // 1000, np.arange(2000)
    before, sound, jumpy = (gold + (place < alarms) for alarms in (100, 190, 400))
    assert worse(gold, before, sound)
    assert not worse(gold, before, sound, odds_gained={"1": 2})
    assert worse(gold, before, sound, odds_gained={"0": 2})
    assert worse(gold, before, jumpy, odds_gained={"1": 2})


def test_a_leak_in_every_row_of_a_label_does_not_excuse_any_rise():
    gold, place = np.arange(2000) // 1000, np.arange(2000)
    before, level, jumpy = (
        gold ^ ((place < alarms) | (place >= 2000 - misses))
        for alarms, misses in ((30, 600), (200, 200), (700, 0))
    )
    assert not worse(gold, before, level, odds_gained={"1": 100})
    assert worse(gold, before, jumpy, odds_gained={"1": 100})
