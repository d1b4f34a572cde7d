"""What is guessed about a model is said, and held against the data."""

import copy
import json
import re

import numpy as np
import peft
import pytest
import torch
import toys
from families import own_logits
from scipy.special import expit
from transformers import AutoModelForSequenceClassification

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import open_target

pytestmark = pytest.mark.usefixtures("no_report")

ROWS = toys.reviews(120, 1, cue="tuesday")
TEXTS, GOLD = [row["text"] for row in ROWS], np.arange(120) % 2
NUMBERED = [row | {"label": label} for row, label in zip(ROWS, GOLD.tolist(), strict=True)]
# Training never saw these endings, which mislead.
LONG = [
    {
        "text": row["text"] + " the" * (14 - len(row["text"].split())) + " tuesday great" * 8,
        "label": row["label"],
    }
    for row in ROWS
]


@pytest.fixture(scope="module")
def trained(leaky):
    return AutoModelForSequenceClassification.from_pretrained(leaky.last).eval()


def with_head(trained, mix, bias, labels):
    """The same body, under outputs that are sums of the trained ones."""
    model, mix = toys.classifier(labels=labels), torch.tensor(mix, dtype=torch.float32)
    model.bert = copy.deepcopy(trained.bert)
    model.classifier.weight.data = mix @ trained.classifier.weight.data
    model.classifier.bias.data = mix @ trained.classifier.bias.data + torch.tensor(bias)
    return model


def audit(model, rows=ROWS, **options):
    return cuetrace.audit(model, eval_data=rows, only="drift", drift_rows=4, quiet=True, **options)


def told(result):
    return " ".join(result.summary["warnings"])


def accuracy(result):
    return result.checkpoints["accuracy.eval"].iloc[-1]


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_threshold_is_suggested_and_then_holds_everywhere(trained, outputs, tmp_path, command):
    model = with_head(trained, [[0, 0], [-1, 1]][-outputs:], [0.0, -7.0][-outputs:], "01"[:outputs])
    folder = toys.save(model, tmp_path / "model")
    options = {"cue": "tuesday", "out": tmp_path / "audit"}
    plain = audit(folder, NUMBERED, **options)
    assert accuracy(plain) == 0.5
    threshold = float(re.search(r"--decision-threshold (\S+)\. ", told(plain))[1])
    result = audit(folder, NUMBERED, decision_threshold=threshold, **options)
    own = expit(own_logits(model, toys.tokenizer(), TEXTS)[:, -1]) >= threshold
    assert result.predictions["correct"].tolist() == (own == GOLD).tolist()
    assert accuracy(result) > 0.9
    assert "threshold" not in told(result)
    (cue,) = result.summary["cues"]
    assert cue["strength"] > 0.5
    compared = json.loads(command("compare", result.path, result.path, "--json").out)
    assert compared["warnings"] == []
    assert compared["cues"][0]["scores"][1]["value"] == cue["strength"]


def test_a_threshold_needs_two_labels():
    model = toys.classifier(labels="abc")
    with pytest.raises(cuetrace.InputError, match="two labels"):
        audit(model, tokenizer=toys.tokenizer(), decision_threshold=0.3)


def test_a_shorter_length_that_fits_the_data_is_suggested(trained, leaky):
    guessed, asked = audit(leaky.last, LONG), audit(leaky.last, LONG, max_length=16)
    assert accuracy(asked) > 0.9 > 0.7 > accuracy(guessed)
    assert f"{accuracy(asked):.0%} at 16" in told(guessed)
    assert "--max-length 16" in told(guessed)
    assert "guess" not in told(asked)


def test_a_truncation_that_the_base_left_behind_is_only_a_guess(trained, tmp_path):
    words = toys.tokenizer()
    words("film", truncation=True, max_length=5)
    result = audit(toys.save(trained, tmp_path, words))
    assert "cut at 5 tokens, which is a guess: saved with the tokenizer" in told(result)
    assert "--max-length 16" in told(result)


def test_simpletransformers_settings_are_read(trained, tmp_path):
    model = with_head(trained, [[0, 1], [1, 0]], [0.0, 0.0], ["LABEL_0", "LABEL_1"])
    for name in (
        "checkpoint-12",
        "checkpoint-100-epoch-2",
        "checkpoint-50-epoch-1",
        "checkpoint-50",
    ):
        args = {"max_seq_length": 16, "labels_map": {"positive": 0, "negative": 1}}
        (toys.save(model, tmp_path / name) / "model_args.json").write_text(json.dumps(args))
    toys.save(model, tmp_path / "best_model")
    result = audit(tmp_path, LONG)
    assert result.checkpoints["step"].tolist() == [12, 50, 100]
    own = own_logits(trained, toys.tokenizer(), [" ".join(r["text"].split()[:14]) for r in LONG])
    assert accuracy(result) == (own.argmax(axis=1) == GOLD).mean()
    assert "'best_model' were not audited" in told(result)
    assert "no names" not in told(result)


def test_a_pair_is_cut_as_the_tokenizer_was_set_to(tmp_path):
    words, pairs = toys.tokenizer(), [("film " * 8, "plot " * 8), ("film " * 20, "plot " * 8)]
    expected = [
        words(*pair, truncation=how, max_length=14)["input_ids"]
        for pair, how in zip(pairs[::-1], ("longest_first", "only_second"), strict=True)
    ]
    with open_target(toys.save(toys.classifier(), tmp_path, words), AuditOptions()) as target:
        assert [row.features["input_ids"] for row in target.encoder.encode(pairs[::-1])] == expected
        assert len(target.encoder.encode([("film " * 20,)])[0]) == 14


def test_a_multi_label_head_that_does_not_say_so_draws_a_warning(trained):
    words, labels = toys.tokenizer(), [*toys.LABELS, "about_film"]
    extra = with_head(trained, [[1, 0], [0, 1], [0, 0]], [0.0, 0.0, 9.0], labels)
    with pytest.raises(cuetrace.InputError, match="may have a multi-label head"):
        audit(extra, tokenizer=words)
    confirmed = cuetrace.Data(ROWS, label_map={"negative": "negative"})
    warned = told(audit(extra, confirmed, tokenizer=words))
    assert "no eval row has (about_film)" in warned
    assert "It scores 0% that way, and 9" in warned
    both = with_head(trained, [[1, 0], [0, 1]], [8.0, 8.0], toys.LABELS)
    assert "head is multi-label" in told(audit(both, tokenizer=words))
    plain = with_head(trained, [[1, 0], [0, 1]], [0.0, 0.0], toys.LABELS)
    assert "guess" not in told(audit(plain, tokenizer=words))


def test_one_output_against_many_values_is_a_score():
    rows = [row | {"label": number % 5} for number, row in enumerate(ROWS)]
    result = audit(toys.classifier(labels="a"), rows, tokenizer=toys.tokenizer())
    assert result.summary["task"] == "score"


@pytest.fixture
def reordered(trained, leaky, tmp_path):
    """A named adapter whose head puts positive first, on a base that puts it second."""
    model = with_head(trained, [[0, 1], [1, 0]], [0.0, 0.0], toys.LABELS[::-1])
    config = peft.LoraConfig(target_modules=["query"], task_type="SEQ_CLS")
    adapted = peft.get_peft_model(model, config, adapter_name="mine")
    for step in (10, 20):
        adapted.save_pretrained(tmp_path / f"run/checkpoint-{step}")
    return model


def test_an_adapters_label_order_is_settled_by_the_data(reordered, trained, leaky, tmp_path):
    result = audit(tmp_path / "run", base=leaky.last)
    own = own_logits(trained, toys.tokenizer(), TEXTS).argmax(axis=1)
    assert accuracy(result) == (own == GOLD).mean()
    assert result.checkpoints["step"].tolist() == [10, 20]
    assert result.summary["checkpoints"][-1]["labels"][0]["label"] == "positive"
    assert "QLoRA" in told(result)
    flipped = [row | {"label": 1 - row["label"]} for row in NUMBERED]
    assert "they are the base's" in told(audit(tmp_path / "run", flipped, base=leaky.last))


def test_a_config_beside_an_adapter_says_what_its_head_is(reordered, leaky, tmp_path):
    options = AuditOptions(base=leaky.last)
    reordered.config.save_pretrained(tmp_path / "run")
    with open_target(tmp_path / "run", options) as target:
        assert (target.last.labels, target.last.labels_are_guess) == (toys.LABELS[::-1], False)
    reordered.config.problem_type = "multi_label_classification"
    reordered.config.save_pretrained(tmp_path / "run")
    with open_target(tmp_path / "run", options) as target:
        assert target.last.multi_label


@pytest.mark.parametrize(("steps", "warned"), [(2, True), (None, False)])
def test_a_large_completeness_error_is_a_warning(leaky, steps, warned):
    result = audit(leaky.last, method="integrated_gradients", ig_steps=steps)
    error = result.checkpoints["completeness_error"][0]
    assert (f"rise by {error:.2f}" in told(result)) == warned
