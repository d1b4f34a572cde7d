"""Accuracy, attributions and hidden states share passes."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
import toys
from transformers import BertModel

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.adapters.hugging_face import HuggingFace
from cuetrace.models.internals.backbone import StateCollector
from cuetrace.models.internals.states import StateReader
from cuetrace.models.model import open_target
from cuetrace.models.passes.checks import CHECK_TEXTS
from cuetrace.models.transformers.classifier import Classifier

pytestmark = pytest.mark.usefixtures("no_report")


def token_ids(texts):
    return {tuple(ids) for ids in toys.tokenizer()(list(texts))["input_ids"]}


@pytest.fixture
def passes(monkeypatch):
    """Counts each text's passes through each set of weights, where they enter the backbone."""
    counts, forward = Counter(), BertModel.forward
    checks = token_ids(text for (text,) in CHECK_TEXTS)

    def counting(self, input_ids, *args, **kwargs):
        weights = self.encoder.layer[0].output.dense.weight.sum().item()
        rows = (tuple(filter(None, row)) for row in input_ids.tolist())  # 0 is padding
        counts.update((weights, row) for row in rows if row not in checks)
        return forward(self, input_ids, *args, **kwargs)

    monkeypatch.setattr(BertModel, "forward", counting)
    monkeypatch.setattr(HuggingFace, "patch", lambda *_: None)  # its passes are each different
    return counts


@pytest.mark.parametrize(
    ("options", "checkpoints"),
    [
        ({}, 5),
        ({"pooling": "mean", "checkpoint": [80, 100]}, 2),
        ({"only": "cues,layers", "checkpoint": [80, 100]}, 2),
    ],
)
def test_no_eval_row_goes_through_the_same_weights_twice(
    leaky, passes, tmp_path, options, checkpoints
):
    data = leaky.data | {"train_data": toys.reviews(4000, 2, cue="tuesday"), "reference": "none"}
    result = cuetrace.audit(leaky.run, out=tmp_path, drift_rows=250, **data, **options)
    assert result.verdict == "shortcut"
    assert len({weights for weights, _ in passes}) == checkpoints + 1  # and the base
    evaluated = token_ids(row["text"] for row in toys.reviews(300, 1, cue="tuesday"))
    repeated = [ids for (_, ids), count in passes.items() if count > 1]
    assert not evaluated & set(repeated)
    # A training row may be scored to check the labels before it is known to hold a cue.
    assert set(repeated) <= token_ids(row["text"] for row in data["train_data"])
    assert len(repeated) < 0.005 * len(passes)
    assert not list(tmp_path.rglob("states_*"))


@pytest.mark.parametrize("pooling", ["first", "mean", "last"])
def test_shared_states_give_the_probes_what_a_pass_of_their_own_would(leaky, monkeypatch, pooling):
    options = leaky.data | {"only": "drift,layers", "cue": "tuesday", "pooling": pooling}
    options |= {"reference": "none", "eval_rows": 120, "drift_rows": 60}
    shared = cuetrace.audit(leaky.last, **options).layers["accuracy"]
    monkeypatch.setattr(Classifier, "_can_capture_states", lambda *_: False)
    alone = cuetrace.audit(leaky.last, **options).layers["accuracy"]
    np.testing.assert_allclose(shared, alone, atol=0.005)


def test_a_wrapper_that_unpacks_its_backbone_is_probed_in_a_pass_of_its_own():
    class Unpacking(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = toys.pretrained()

        def forward(self, input_ids, attention_mask):
            _, pooled = self.inner.bert(input_ids, attention_mask, return_dict=False)
            return self.inner.classifier(pooled)

    model = Unpacking().eval()
    options = {"tokenizer": toys.tokenizer(segments=False), "only": "layers", "quiet": True}
    options["eval_data"] = cuetrace.Data(toys.reviews(80, 1), label_map={"negative": 0})
    wrapped, plain = (cuetrace.audit(one, **options).layers for one in (model, model.inner))
    np.testing.assert_allclose(wrapped["accuracy"], plain["accuracy"], atol=0.01)


class Careless(torch.nn.Module):
    """It passes on no segment ids, and no more than `most` tokens."""

    def __init__(self, most):
        super().__init__()
        self.inner, self.most = toys.classifier(initializer_range=0.2), most

    def forward(self, input_ids, attention_mask):
        return self.inner(input_ids[:, : self.most], attention_mask[:, : self.most]).logits


@pytest.mark.parametrize("most", [64, 40])
def test_only_states_of_the_batch_as_it_is_are_shared(most):
    model = Careless(most).eval()
    pairs = [(row["text"], "the film was " * 13) for row in toys.reviews(30, 1)]
    collector = StateCollector("mean", set(pairs))
    with open_target(model, AuditOptions(tokenizer=toys.tokenizer())) as target:
        target.last.logits(pairs, collector=collector)
        alone = StateReader.of_classifier(target.last).read(pairs, "mean")
    if most == 40:
        assert not collector.kept
    else:
        np.testing.assert_allclose([collector.kept[pair] for pair in pairs], alone, atol=1e-5)


def test_a_model_that_was_probed_can_still_be_pickled_and_asked_for_its_states():
    model, words = toys.pretrained(), toys.tokenizer()
    data = cuetrace.Data(toys.reviews(40, 1), label_map={"negative": 0})
    cuetrace.audit(model, tokenizer=words, eval_data=data, only="layers", quiet=True)
    pickle.dumps(model)
    output = model(**words("fun", return_tensors="pt"), output_hidden_states=True)
    assert len(output.hidden_states) == 3
