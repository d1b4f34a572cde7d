"""Every adapter gives the served object's own answers, and leaves that object as it was."""

import copy
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import graphs
import numpy as np
import pandas as pd
import peft
import pytest
import servers
import torch
import toys
from accelerate import dispatch_model
from families import ENDS
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from torch import nn
from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerBase, pipeline

from cuetrace.core.digest import digest_files
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import MODELS, open_target
from cuetrace.tasks.task import Task

ROWS = toys.reviews(60, 5)
SHORT = [row["text"] for row in ROWS[:14]]
# These are longer than the 64 positions that the models have.
TEXTS = [*SHORT, *(" ".join(row["text"] for row in ROWS[n : n + 12]) for n in (20, 30, 40, 48))]
PAIRS = list(zip(TEXTS, TEXTS[::-1], strict=True))
LIMIT = {"truncation": True, "max_length": 64}


@dataclass
class Case:
    given: object
    probabilities: Callable
    """From the served object, called as its user calls it: that of the second label."""
    options: dict = field(default_factory=dict)
    inputs: list = field(default_factory=lambda: TEXTS)
    answers: Callable | None = None
    """If they are not just the likelier label."""
    parts: tuple = ()
    """What else must stay as it was."""
    fields: tuple = ()


CASES = {}
SERVERS = ExitStack()


@pytest.fixture(autouse=True)
def closing_servers():
    with SERVERS:
        yield


def case(adapter, *variants):
    def register(build):
        for variant in variants or [None]:
            name = f"{adapter}: {build.__name__}" + (f", {variant}" if variant else "")
            CASES[name] = (adapter, lambda folder, v=variant: build(folder, *filter(None, [v])))

    return register


def lively(family="bert", **options):
    """With dropout on, as a Trainer leaves it."""
    return toys.classifier(family, initializer_range=0.2, **options).train()


def forward(model, words, **cut):
    """The oracle runs a copy, so that only the audit can change the original."""
    model, words = copy.deepcopy(model).eval(), copy.deepcopy(words)

    def probabilities(texts):
        with torch.no_grad():
            outputs = [model(**words(text, return_tensors="pt", **LIMIT | cut)) for text in texts]
        logits = np.concatenate([output.logits.float() for output in outputs])
        return expit(logits[:, 0]) if logits.shape[1] == 1 else softmax(logits, axis=1)[:, 1]

    return probabilities


@case("HuggingFace", "two outputs", "one output")
def module(_folder, variant):
    model, words = lively(labels="ab" if variant == "two outputs" else "a"), toys.tokenizer()
    return Case(model, forward(model, words), {"tokenizer": words}, parts=(words,))


@case("HuggingFace", "whole", "under an adapter")
def bf16_module_with_accelerates_hooks(_folder, variant):
    model, words = lively().bfloat16(), toys.tokenizer()
    oracle = forward(copy.deepcopy(model).float(), words)
    dispatch_model(model, {"bert": "cpu", "dropout": "cpu", "classifier": "cpu"}, force_hooks=True)
    if variant == "under an adapter":  # a new one changes no answer
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS"))
    return Case(model, oracle, {"tokenizer": words}, parts=(words,))


@case("HuggingFace")
def saved_folder(folder):
    return Case(toys.save(lively(), folder), forward(lively(), toys.tokenizer()))


@case("HuggingFace", "llama", "gpt2")
def adapter_that_pads_with_the_end_token(folder, family):
    toys.save(lively(family, **ENDS, pad_token_id=None).base_model, folder / "base")
    words = toys.tokenizer(segments=False)
    words.pad_token = words.eos_token = "[SEP]"
    model = AutoModelForSequenceClassification.from_pretrained(folder / "base")
    model.config.pad_token_id = words.pad_token_id
    options = {"task_type": "SEQ_CLS", "fan_in_fan_out": family == "gpt2"}
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **options))
    return Case(toys.save(adapted, folder / "adapter", words), forward(adapted, words))


def piped(model, words, task="text-classification", **settings):
    served = pipeline(task, model=model, tokenizer=words, **settings)
    oracle = copy.deepcopy(served)
    oracle.model.eval()
    served.model.train()
    return served, oracle


def scores_of(label, oracle, **settings):
    def probabilities(texts):
        rows = oracle(texts, top_k=None, **settings)
        return [next(x["score"] for x in row if x["label"] == label) for row in rows]

    return probabilities


SETTINGS = {
    "plain": {},
    "its own length": {"truncation": True, "max_length": 8},
    "no special tokens": {"add_special_tokens": False, "top_k": None, **LIMIT},
    "raw logits": {"function_to_apply": "none", **LIMIT},
}


@case("Pipeline", *SETTINGS)
def classification(_folder, variant):
    served, oracle = piped(lively(), toys.tokenizer(), **SETTINGS[variant])
    more = {"plain": LIMIT, "raw logits": {"function_to_apply": "softmax"}}.get(variant, {})
    return Case(served, scores_of("positive", oracle, **more))


@case("Pipeline", "no pad_token_id", "left padding")
def decoder(_folder, variant):
    model = lively("gpt2", **ENDS, pad_token_id=0 if variant == "left padding" else None)
    served, oracle = piped(model, toys.tokenizer(segments=False, padding_side="left"))
    return Case(served, scores_of("positive", oracle, **LIMIT))


@case("Pipeline")
def decoder_that_reads_past_its_tokenizers_limit(_folder):
    words = toys.tokenizer(segments=False)
    words.model_max_length = 16
    served, oracle = piped(lively("llama", **ENDS), words)
    return Case(served, scores_of("positive", oracle))


@case("Pipeline")
def zero_shot_with_its_own_candidates(_folder):
    nli, words = lively(labels=("contradiction", "neutral", "entailment")), toys.tokenizer()
    nli.config.label2id = {label: number for number, label in nli.config.id2label.items()}
    words.model_max_length = 64
    settings = {"candidate_labels": ["dull", "fun"], "hypothesis_template": "it was {}"}
    served, oracle = piped(nli, words, "zero-shot-classification", **settings)
    return Case(served, lambda x: [r["scores"][r["labels"].index("fun")] for r in oracle(x)])


def linear(head=None):
    texts, labels = zip(*((row["text"], row["label"]) for row in ROWS), strict=True)
    return make_pipeline(TfidfVectorizer(), head or LogisticRegression()).fit(texts, labels)


@case("Estimator")
def tuned_threshold(_folder):
    model = linear(FixedThresholdClassifier(LogisticRegression(), threshold=0.55))
    return Case(
        model,
        lambda texts: model.predict_proba(texts)[:, 1],
        answers=lambda texts: model.predict(texts) == "positive",
    )


@case("Estimator")
def columns_in_another_order(_folder):
    rows = pd.DataFrame({"subject": [r["text"] for r in ROWS], "body": SHORT * 4 + SHORT[:4]})
    both = make_column_transformer((TfidfVectorizer(), "subject"), (TfidfVectorizer(), "body"))
    model = make_pipeline(both, LogisticRegression()).fit(rows, [row["label"] for row in ROWS])

    def probabilities(pairs):
        return model.predict_proba(pd.DataFrame(pairs, columns=["body", "subject"]))[:, 1]

    return Case(model, probabilities, inputs=PAIRS, fields=("body", "subject"))


@case("Function")
def function(_folder):
    model = linear()
    return Case(model.predict_proba, lambda x: model.predict_proba(x)[:, 1], parts=(model,))


@case("Imported")
def named_in_a_file(folder):
    (folder / "mine.py").write_text("def predict(texts): return [9 / (9 + len(x)) for x in texts]")
    return Case(f"{folder / 'mine.py'}:predict", lambda texts: [9 / (9 + len(x)) for x in texts])


@case("Several")
def a_list(_folder):
    served, oracle = piped(lively(), toys.tokenizer())
    return Case([linear(), served], scores_of("positive", oracle, **LIMIT), parts=(served,))


@case("CrossEncoder", "two outputs", "one output", "calibrated")
def cross_encoder(folder, variant):
    from sentence_transformers import CrossEncoder

    model = lively(labels="ab" if variant == "two outputs" else "a")
    activation = (lambda logits: torch.sigmoid(logits / 2 - 1)) if variant == "calibrated" else None
    toys.save(model, folder)
    served, oracle = (CrossEncoder(str(folder), activation_fn=activation) for _ in range(2))

    def probabilities(pairs):
        return oracle.predict(pairs, apply_softmax=True).reshape(len(pairs), -1)[:, -1]

    return Case(served.train(), probabilities, inputs=PAIRS)


@case("SetFit", "tuned threshold", "torch head")
def setfit(folder, variant):
    from sentence_transformers import SentenceTransformer
    from setfit import SetFitHead, SetFitModel

    body = SentenceTransformer(str(toys.save(lively().bert, folder)))
    head = SetFitHead(48, 2)
    if variant == "tuned threshold":
        head = FixedThresholdClassifier(LogisticRegression(), threshold=0.7)
        head.fit(body.encode([row["text"] for row in ROWS]), np.arange(len(ROWS)) % 2)
    served, oracle = (
        SetFitModel(*copy.deepcopy((body, head)), labels=list(toys.LABELS)) for _ in range(2)
    )
    served.model_body.train()
    return Case(
        served,
        lambda texts: oracle.predict_proba(texts, as_numpy=True)[:, 1],
        answers=lambda texts: np.array(oracle.predict(texts)) == "positive",
    )


@case("Onnx", *graphs.SCORED)
def graph(folder, variant):
    def probabilities(texts):
        return softmax(graphs.logits(texts), axis=1)[:, 1]

    answers = (lambda texts: probabilities(texts) > graphs.CUT) if "label" in variant else None
    return Case(graphs.save(folder, variant), probabilities, answers=answers)


@case("Served")
def classify_endpoint(_):
    texts = [text[:400] for text in TEXTS]  # the server's limit
    url = SERVERS.enter_context(servers.running()).url
    return Case(f"{url}/classify", lambda x: expit([*map(servers.margin, x)]), inputs=texts)


def snapshot(thing):
    """All that a user could see change."""
    if isinstance(thing, Path):
        return digest_files(path for path in thing.rglob("*") if path.is_file())
    if isinstance(thing, PreTrainedTokenizerBase):
        settings = thing.model_max_length, thing.padding_side, thing.special_tokens_map
        return thing.backend_tokenizer.to_str(), settings
    if isinstance(thing, nn.Module):
        tensors = [*thing.parameters(), *thing.buffers()]
        return (
            [(x.dtype, x.device, x.requires_grad, x.grad, x.flatten().tolist()) for x in tensors],
            [(x.training, sorted(vars(x)), len(x._forward_hooks)) for x in thing.modules()],
            [x.config.to_dict() for x in thing.modules() if hasattr(x, "name_or_path")],
            snapshot(getattr(thing, "tokenizer", None)),
        )
    if hasattr(thing, "model_body"):
        return snapshot(thing.model_body), snapshot(thing.model_head)
    if hasattr(thing, "_preprocess_params"):
        settings = thing._preprocess_params, thing._postprocess_params, thing.call_count
        return snapshot(thing.model), snapshot(thing.tokenizer), repr(settings)
    return pickle.dumps(thing) if hasattr(thing, "fit") else None


def measured(one, threshold=None):
    """The second label's probability and whether it is the answer, as an audit has them."""
    with open_target(
        one.given, AuditOptions(**one.options, decision_threshold=threshold)
    ) as target:
        target.last.expect_fields(one.fields)
        inputs = [item if isinstance(item, tuple) else (item,) for item in one.inputs]
        scores = Task.outcome(target.last, threshold)(target.last.logits(inputs))
    return softmax(scores, axis=1)[:, 1], scores.argmax(axis=1) == 1


@pytest.mark.parametrize("name", CASES)
def test_answers_are_the_served_objects_own_and_it_is_left_as_it_was(name, tmp_path):
    adapter, build = CASES[name]
    one = build(tmp_path)
    assert next(kind for kind in MODELS if kind.accepts(one.given)).__name__ == adapter
    expected = np.array(one.probabilities(one.inputs))
    expected_answers = one.answers(one.inputs) if one.answers else expected > 0.5
    before = [snapshot(part) for part in (one.given, *one.parts)]

    probabilities, answers = measured(one)
    assert answers.tolist() == list(expected_answers)
    unmoved = expected_answers == (expected > 0.5)
    np.testing.assert_allclose(probabilities[unmoved], expected[unmoved], atol=1e-4)

    middle = np.sort(expected)[5:-5]
    widest = np.diff(middle).argmax()
    threshold = float(middle[widest : widest + 2].mean())
    _, answers = measured(one, threshold)
    assert answers.tolist() == (expected > threshold).tolist()
    assert 0 < answers.sum() < len(answers)

    assert [snapshot(part) for part in (one.given, *one.parts)] == before


def test_every_adapter_has_a_case():
    assert {adapter for adapter, _ in CASES.values()} == {kind.__name__ for kind in MODELS}
