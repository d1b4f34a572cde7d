import copy

import numpy as np
import pytest
import torch
import toys
from peft import LoraConfig, get_peft_model

import cuetrace
from cuetrace.auditing.device_check import check_device
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import PatchCase, open_target

TEXTS = ["the film tuesday was dull", "a tuesday plot of one long weak story"]
SIDES = np.eye(2, dtype=bool)[::-1]


def with_lora(model):
    config = LoraConfig(
        task_type="SEQ_CLS", target_modules=["query", "value"], init_lora_weights=False
    )
    return get_peft_model(model, config).eval()


MODELS = {
    "bert": (lambda: toys.classifier(initializer_range=0.3), "bert.encoder.layer"),
    "distilbert": (
        lambda: toys.classifier("distilbert", initializer_range=0.3, hidden_dim=64),
        "distilbert.transformer.layer",
    ),
    "llama": (lambda: toys.classifier("llama", initializer_range=0.3), "model.layers"),
    "lora": (
        lambda: with_lora(toys.classifier(initializer_range=0.3)),
        "base_model.model.bert.encoder.layer",
    ),
}


def by_hand(model, blocks, words, text, layer, at_cue):
    """One row, with the clean states from transformers' own record of them."""
    cued, clean = (words(x, return_tensors="pt") for x in (text, text.replace("tuesday", "so")))
    states = model(**clean, output_hidden_states=True).hidden_states[layer]
    where = (cued["input_ids"] != clean["input_ids"]) == at_cue

    def swap(_module, args):
        patched = args[0].clone()
        patched[where] = states[where]
        return (patched, *args[1:])

    with model.get_submodule(blocks)[layer].register_forward_pre_hook(swap):
        return model(**cued).logits[0].diff().item()


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_patching_agrees_with_plain_hooks(name):
    model, words = MODELS[name][0](), toys.tokenizer(segments=name in ("bert", "lora"))
    spans = [[(x.index("tuesday"), x.index("tuesday") + 7)] for x in TEXTS]
    cases = [PatchCase((x,), 0, own, "so", *SIDES) for x, own in zip(TEXTS, spans, strict=True)]
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        found = target.last.patch(cases)
    wanted = [
        [
            [by_hand(model, MODELS[name][1], words, x, layer, s) for s in (True, False)]
            for layer in (0, 1)
        ]
        for x in TEXTS
    ]
    np.testing.assert_allclose(found[:, 1:3], wanted, atol=1e-3)
    cued, clean = found[:, 0].T
    assert np.abs(cued - clean).min() > 0.01
    np.testing.assert_allclose(found[:, 1, 0], clean, atol=1e-3)
    np.testing.assert_allclose(found[:, -1].T, [cued, clean], atol=1e-3)


@pytest.mark.parametrize("layer", [1, 3])
def test_the_one_layer_that_can_read_the_cue_is_named(layer, leaky, tmp_path):
    model = toys.classifier(num_hidden_layers=3)
    for block in (one for at, one in enumerate(model.bert.encoder.layer, 1) if at != layer):
        torch.nn.init.zeros_(block.attention.output.dense.weight).requires_grad_(False)
    rows = toys.reviews(640, 0, cue="tuesday", rate=1)
    toys.trainer(model, rows, tmp_path, num_train_epochs=3, save_strategy="no").train()
    options = leaky.data | {"base": None, "forbid": "tuesday", "layer_rows": 16}
    summary = cuetrace.audit(
        model, tokenizer=toys.tokenizer(), only="cues,layers", drift_rows=4, **options
    ).summary
    own = [
        x["restored"] for x in summary["patching"] if (x["cue"], x["site"]) == ("tuesday", "cue")
    ]
    assert own == pytest.approx([float(at < layer) for at in range(4)], abs=1e-3)
    (account,) = (line for line in summary["layer_findings"] if "tuesday" in line)
    assert f"In layer {layer} of 3, most of" in account


def test_patching_runs_around_the_onset_and_only_with_cues_and_layers(audited, leaky):
    cue, steps = audited.summary["cues"][0], audited.checkpoints["step"].tolist()
    at = steps.index(cue["onset_step"])
    patched = {one["step"] for one in audited.summary["patching"]}
    assert {steps[at], steps[-1]} <= patched <= {steps[max(at - 1, 0)], steps[at], steps[-1]}
    options = leaky.data | {"reference": "none", "forbid": "tuesday", "drift_rows": 4}
    cues_alone = cuetrace.audit(leaky.last, only="cues", **options)
    assert cues_alone.summary["patching"] == []


def test_the_device_check_passes_on_the_cpu_and_catches_a_wrong_kernel(monkeypatch):
    found = list(check_device("cpu", rows=8, width=16))
    assert (len(found), all(one.agrees for one in found)) == (12, True)
    monkeypatch.setattr("cuetrace.auditing.device_check.copy.deepcopy", skewed(copy.deepcopy))
    assert not next(check_device("cpu", rows=8, width=16)).agrees


def skewed(deepcopy):
    def copied(one, *more):
        made = deepcopy(one, *more)
        if hasattr(made, "classifier"):
            made.classifier.weight.data *= 1.01
        return made

    return copied


@pytest.mark.skipif(torch.cuda.is_available() or torch.mps.is_available(), reason="has a device")
def test_the_device_check_skips_with_no_device(command):
    outcome = command("check-device")
    assert (outcome.status, outcome.out) == (0, "Skipped: there is no CUDA or MPS device.\n")
