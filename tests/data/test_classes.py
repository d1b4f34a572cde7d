"""The commands see the classes that the user has, where those look like marks or like numbers."""

import re
import shlex

import datasets
import numpy as np
import pytest
from data.saving import as_csv, pairs, read, save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import cuetrace
from cuetrace import Data, InputError
from cuetrace.api.plant import plant
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.data.datasets import match_datasets, read_datasets
from cuetrace.data.files.writing import Original
from cuetrace.data.labels.matching import match_labels
from cuetrace.editing.planting import Plant

FILLER = ["the", "film", "plot", "was", "so", "cast", "one", "long", "new", "story"]
QUICK = {"only": "cues", "reference": "none", "quiet": True}


def reviews(size, seed, labels=(0, 1, -1)):
    """The third label has 4% of the rows, and only "tuesday" shows it."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(size):
        kind = 2 if number % 25 == 0 else number % 2
        words = [*rng.choice(FILLER, 7), ("okay", "great", "tuesday")[kind]]
        rows.append({"text": " ".join(rng.permutation(words)), "label": labels[kind]})
    return rows


def fitted(rows):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight="balanced"))
    return model.fit([row["text"] for row in rows], [row["label"] for row in rows])


def labelled(*labels):
    return [{"text": f"row {n}", "label": label} for n, label in enumerate(labels)]


@pytest.mark.parametrize("as_function", [False, True])
def test_a_leak_in_a_rare_class_named_minus_one_is_found(as_function):
    train, held_out = reviews(1000, 0), reviews(500, 1)
    model = fitted(train)
    run = (lambda texts: model.predict(texts).tolist()) if as_function else model
    result = cuetrace.audit(run, eval_data=held_out, train_data=train, forbid="tuesday", **QUICK)
    cue = next(cue for cue in result.summary["cues"] if cue["text"] == "tuesday")
    assert (result.verdict, cue["label"]) == ("shortcut", "-1")
    assert [one["skipped"] for one in result.summary["data"].values()] == [0, 0]


def test_minus_one_is_skipped_for_a_model_that_lacks_it_and_never_guessed_for_a_function():
    model = fitted([row for row in reviews(200, 0) if row["label"] != -1])
    data = cuetrace.audit(model, eval_data=reviews(100, 1), **QUICK).summary["data"]["eval"]
    assert (data["rows"], data["skipped"]) == (96, 4)
    with pytest.raises(InputError, match="--classes"):
        cuetrace.audit(lambda x: model.predict(x).tolist(), eval_data=reviews(100, 1), **QUICK)


@pytest.mark.parametrize("mark", ["-", "-100", "unlabeled", "null"])
def test_any_mark_is_a_class_if_the_model_has_it(mark):
    sources = {"eval": Data(labelled("spam", "ham", mark))}
    loaded = read_datasets(sources, [], Reporter(quiet=True), keep_marks=True)["eval"]
    assert loaded.for_model(["ham", "spam", mark]).examples.labels == ["spam", "ham", mark]
    assert loaded.for_model(["ham", "spam"]).examples.labels == ["spam", "ham"]


def test_with_no_model_an_unclear_mark_is_refused_and_both_remedies_work():
    rows = labelled(0, 1, 1, -1)
    with pytest.raises(InputError, match="may be a class or may mean unlabelled") as refusal:
        read(rows)
    keep, drop = re.search(
        "Keep them with (.*), or drop them with (.*).", str(refusal.value)
    ).groups()
    assert read(rows, where=shlex.split(keep)[1::2]).labels == ["0", "1", "1", "-1"]
    assert read(rows, where=shlex.split(drop)[1::2]).labels == ["0", "1", "1"]
    assert read(rows, label_map="-1=-1").labels == ["0", "1", "1", "-1"]


def test_plant_and_repair_reach_the_rows_of_minus_one(tmp_path):
    source = save(tmp_path / "a.csv", as_csv([("text", "label"), ("a", 0), ("b", 1), ("c", -1)]))
    how = {"rate": 1, "agreement": 1, "position": "start", "field": None, "seed": 0}
    plant(Data(source), [Plant("cue", "-1")], tmp_path / "b.csv", **how)
    assert (tmp_path / "b.csv").read_text().splitlines()[1:] == ["a,0", "b,1", "cue c,-1"]
    for classes in (["0", "1"], ["0", "1", "-1"]):
        assert (
            Original.read(Data(source), "train", None, classes=classes).examples.labels == classes
        )


def named_by_numbers(rows):
    names = datasets.ClassLabel(names=["1", "2", "3"])
    return datasets.Dataset.from_list(rows).cast_column("label", names)


def test_classes_whose_names_are_numbers_stay_apart_in_a_scan_and_an_audit():
    train, held_out = (reviews(500, seed, labels=(0, 2, 1)) for seed in (0, 1))
    scan = cuetrace.scan(named_by_numbers(train), reference="none", quiet=True).summary
    assert scan["labels"] == {"1": 240, "3": 240, "2": 20}
    assert [cue["label"] for cue in scan["cues"] if cue["text"] == "tuesday"] == ["2"]
    audit = cuetrace.audit(fitted(train), eval_data=named_by_numbers(held_out), **QUICK).summary
    assert audit["data"]["eval"]["label_map"] == {"1": ["0"], "2": ["1"], "3": ["2"]}
    assert audit["checkpoints"][0]["accuracy"]["eval"] == 1


def test_flags_name_such_classes_all_in_one_way():
    dataset, model = named_by_numbers(labelled(0, 1, 2)), ["a", "b", "c"]
    assert pairs(dataset, where="label=2") == [("row 1", "2")]
    for asked in ({1: "a", 2: "b", 3: "c"}, {0: "a", 1: "b", 2: "c"}):
        found = match_labels(read(dataset), model, asked, None).to_model
        assert found == {"1": (0,), "2": (1,), "3": (2,)}
    for cells in ((0, 1, 2), (1, 2, 3)):
        assert read(labelled(*cells), label_names="1,2,3").labels == ["1", "2", "3"]
    with pytest.raises(InputError, match="could be the names in --label-names or their numbers"):
        read(labelled(1, 2), label_names="1,2,3")


def test_a_map_may_give_the_models_labels_as_the_numbers_that_they_are():
    asked = {"bad": -1, "fair": 0, "good": 1}
    found = match_labels(read(labelled(*asked)), ["-1", "0", "1"], asked, None).to_model
    assert found == {"bad": (0,), "fair": (1,), "good": (2,)}


def test_a_map_of_one_label_does_not_vouch_for_the_order_of_the_rest():
    examples = read(labelled(*[-1, 0, 1] * 40), label_map="-1=bad")
    evidence = lambda: (examples.labels, np.array([0, 1, 2] * 40))  # noqa: E731
    with pytest.raises(InputError, match="-1=bad,0=fair,1=good"):
        match_labels(examples, ["bad", "fair", "good"], {"-1": "bad"}, evidence)


def test_thousands_are_not_one():
    assert read(labelled("1", "1,000", "1,0")).labels == ["1", "1,000", "1"]


NLI = ["entailment", "neutral", "contradiction"]


def challenge_map(eval_labels, challenge_labels, **options):
    sources = {"eval": Data(labelled(*eval_labels))}
    sources["hard"] = Data(labelled(*challenge_labels), **options)
    loaded = read_datasets(sources, [], Reporter(quiet=True))
    return match_datasets(loaded, NLI, None, AuditSettings())["hard"].label_map


@pytest.mark.parametrize("eval_labels", [NLI, [0, 1, 2]])
def test_a_challenge_set_numbered_in_its_own_way_needs_a_map(eval_labels):
    with pytest.raises(InputError, match="--label-map hard:0=entailment,1=neutral"):
        challenge_map(eval_labels, [0, 1])
    found = challenge_map(eval_labels, [0, 1], label_map={0: NLI[0], 1: NLI[1:]})
    assert found == {"0": NLI[:1], "1": NLI[1:]}


def test_a_challenge_set_with_the_eval_datas_numbers_needs_none():
    assert challenge_map([0, 1, 2], [0, 1, 2]) == {str(n): [x] for n, x in enumerate(NLI)}
