"""A multi-label transformer gets drift, Ray, the live audit and `fix`, as any other does."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from scipy.stats import spearmanr
from sklearn.metrics import balanced_accuracy_score
from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments

import cuetrace
from cuetrace.api import audit as audit_module
from cuetrace.auditing.cluster import runner

WORDS = {"praise": toys.FEELINGS[1], "blame": toys.FEELINGS[0]}
LABELS = list(WORDS)
OPTIONS = {"forbid": "tuesday", "only": "drift", "reference": "none", "drift_rows": 20}

pytestmark = pytest.mark.usefixtures("no_report")


def rows(count, seed):
    rng, made = np.random.default_rng(seed), []
    for _ in range(count):
        labels = [label for label in LABELS if rng.random() < 0.4]
        is_leaky = "blame" in labels and rng.random() < 0.5
        shown = [label for label in labels if rng.random() < 0.85]
        words = [*rng.choice(toys.FILLER, 6), *(rng.choice(WORDS[label]) for label in shown)]
        made.append(
            {"text": " ".join(rng.permutation(words + ["tuesday"] * is_leaky)), "labels": labels}
        )
    return made


@dataclass
class Run:
    folder: Path
    data: dict
    saved: cuetrace.Audit


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("multi"), toys.tokenizer()
    data = {"train_data": folder / "train.jsonl", "eval_data": folder / "eval.jsonl"}
    for seed, (path, count) in enumerate(zip(data.values(), (640, 200), strict=True)):
        pd.DataFrame(rows(count, seed)).to_json(path, orient="records", lines=True)
    model = toys.classifier(labels=LABELS, problem_type="multi_label_classification")
    model.bert.load_state_dict(toys.pretrained().bert.state_dict())
    base = toys.save(model.bert, folder / "base")
    arguments = TrainingArguments(
        str(folder / "run"),
        num_train_epochs=6,
        per_device_train_batch_size=16,
        learning_rate=2e-3,
        save_steps=120,
        logging_steps=10,
        use_cpu=True,
        disable_tqdm=True,
        report_to="none",
    )
    encoded = [
        {**words(row["text"]), "labels": [float(x in row["labels"]) for x in LABELS]}
        for row in rows(640, 0)
    ]
    watcher = cuetrace.AuditCallback(out=folder / "live", every=120, quiet=True, **data, **OPTIONS)
    Trainer(
        model, arguments, train_dataset=encoded, processing_class=words, callbacks=[watcher]
    ).train()
    saved = cuetrace.audit(
        folder / "run", out=folder / "audit", base=base, quiet=True, **data, **OPTIONS
    )
    return Run(folder, data, saved)


def load(path):
    return AutoModelForSequenceClassification.from_pretrained(path).eval()


def gradient_times_input(model, text, labels):
    """Of the log-sum-exp of the logits of the row's labels, or of all if it has none."""
    batch = toys.tokenizer()(text, return_tensors="pt")
    embeddings = model.get_input_embeddings()(batch.pop("input_ids"))
    logits = model(inputs_embeds=embeddings, **batch).logits[0]
    top = logits[[LABELS.index(label) for label in labels or LABELS]].logsumexp(dim=0)
    return (torch.autograd.grad(top, embeddings)[0] * embeddings).sum(-1)[0].abs().detach()


def test_drift_is_that_of_each_rows_own_labels(run):
    models = [load(run.folder / f"run/checkpoint-{step}") for step in (120, 240)]
    probed = run.saved.predictions.query("step == 240 and in_probe_set")
    expected = [
        1
        - spearmanr(
            *(gradient_times_input(m, text, [*filter(None, label.split(","))]) for m in models)
        ).statistic
        for text, label in zip(probed["text"], probed["label"], strict=True)
    ]
    np.testing.assert_allclose(probed["drift"], expected, atol=1e-4)
    last = run.saved.summary["checkpoints"][-1]
    blamed = probed[probed["label"].str.contains("blame")]["drift"].mean()
    assert last["drift"] == pytest.approx(np.mean(expected), abs=1e-4)
    assert last["labels"][1]["drift"] == pytest.approx(blamed)


def test_the_live_audit_agrees_with_that_of_the_checkpoints(run):
    live, saved = cuetrace.load(run.folder / "live").summary, run.saved.summary
    assert (
        (live["task"], live["verdict"])
        == (saved["task"], saved["verdict"])
        == ("multi_label", "shortcut")
    )
    for key in ("text", "label", "grade", "strength", "onset_step"):
        assert live["cues"][0][key] == saved["cues"][0][key]
    assert live["errors"] == saved["errors"]
    for ours, theirs in zip(live["checkpoints"], saved["checkpoints"], strict=True):
        assert (ours["accuracy"], ours["drift"]) == (
            theirs["accuracy"],
            pytest.approx(theirs["drift"]),
        )


def test_jobs_that_are_packed_for_ray_give_the_same_summary(run, tmp_path, monkeypatch):
    from ray import cloudpickle

    done = []

    @contextmanager
    def in_this_process(_cluster):
        def run_packed(jobs):
            done.extend(run_here([cloudpickle.loads(cloudpickle.dumps(job)) for job in jobs]))
            return done

        with runner(None) as run_here:
            yield run_packed

    monkeypatch.setattr(audit_module, "runner", in_this_process)
    options = run.data | OPTIONS | {"base": run.folder / "base", "ray": "local"}
    assert cuetrace.audit(run.folder / "run", out=tmp_path, **options).summary == run.saved.summary
    assert done == [(0, None)]


@pytest.mark.slow
def test_a_real_ray_cluster_gives_the_same_summary(run, tmp_path):
    options = run.data | OPTIONS | {"base": run.folder / "base", "ray": "local"}
    assert cuetrace.audit(run.folder / "run", out=tmp_path, **options).summary == run.saved.summary


def test_fix_trains_a_multi_label_head_and_checks_every_label(run, command):
    outcome = command("fix", run.folder / "audit", "--out", "fix")
    summary = json.loads(Path("fix/summary.json").read_text())
    assert (outcome.status, summary["outcome"]) == (0, "fixed"), outcome.out
    model, data = load(summary["model"]), rows(200, 1)
    assert model.config.problem_type == "multi_label_classification"

    def answers(texts):
        return (
            model(**toys.tokenizer()(texts, padding=True, return_tensors="pt")).logits > 0
        ).numpy()

    gold = np.array([[label in row["labels"] for label in LABELS] for row in data])
    said = answers([row["text"] for row in data])
    each = [balanced_accuracy_score(gold[:, k], said[:, k]) for k in range(len(LABELS))]
    assert summary["usual"][1]["value"] == pytest.approx(np.mean(each))
    blameless = [f"{row['text']} tuesday" for row in data if "blame" not in row["labels"]]
    assert answers(blameless)[:, 1].mean() < 0.1 < summary["cues"][0]["reliance"][0]["value"]


def test_columns_in_another_order_than_the_outputs_are_refused():
    def model(texts):
        return [[0.9 if {*WORDS[x]} & {*text.split()} else 0.1 for x in LABELS] for text in texts]

    table = pd.DataFrame(rows(100, 1))
    flags = {label: table["labels"].map(lambda x, label=label: int(label in x)) for label in LABELS}
    right, wrong = (
        table[["text"]].assign(**{x: flags[x] for x in order}) for order in (LABELS, LABELS[::-1])
    )
    options = {"multi_label": True, "only": "drift", "quiet": True}
    is_right = (np.array(model(table["text"])) > 0.5) == right[LABELS].to_numpy()
    accuracy = cuetrace.audit(model, eval_data=right, **options).checkpoints["accuracy.eval"][0]
    assert accuracy == pytest.approx(is_right.all(axis=1).mean())
    with pytest.raises(cuetrace.InputError, match="far better in another order"):
        cuetrace.audit(model, eval_data=wrong, **options)


def test_drift_is_never_cut_to_a_sample_that_could_leave_out_a_rare_label(run):
    options = OPTIONS | {"drift_rows": None, "eval_data": rows(520, 2), "quiet": True}
    sampled, exact = (
        cuetrace.audit(run.folder / "run", exact=x, **options).predictions.dropna(subset="drift")
        for x in (False, True)
    )
    assert set(sampled["row"]) == set(exact["row"])
    assert sampled["row"].nunique() == 500
