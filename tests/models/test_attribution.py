import numpy as np
import pytest
import torch
import toys
from captum.attr import InputXGradient, IntegratedGradients, Saliency

import cuetrace
from cuetrace.models.passes import batching

TEXTS = ["the film was great", "dull", "a rather long and very weak story, with xyzzy music"]
PAIRS = ["it is fun", "the plot was quite poor", "no"]
LABELS = [1, 0, 2]
METHODS = ["grad_x_input", "grad_l2", "integrated_gradients"]


@pytest.fixture(scope="module")
def model():
    return toys.classifier(labels="abc", initializer_range=0.2)


def captum_scores(model, batch, label, method):
    ids, table = batch["input_ids"], model.get_input_embeddings()
    rest = {name: values for name, values in batch.items() if name != "input_ids"}

    def forward(embeddings):
        tiled = {name: values.expand(len(embeddings), -1) for name, values in rest.items()}
        return model(inputs_embeds=embeddings, **tiled).logits

    embeddings = table(ids).detach().requires_grad_()
    if method == "grad_x_input":
        return InputXGradient(forward).attribute(embeddings, target=label).sum(-1)
    if method == "grad_l2":
        return Saliency(forward).attribute(embeddings, target=label).norm(dim=-1)
    blank = table(ids * torch.isin(ids, torch.tensor([2, 3])))
    return IntegratedGradients(forward).attribute(embeddings, blank, target=label).sum(-1)


@pytest.mark.parametrize("pairs", [None, PAIRS])
@pytest.mark.parametrize("method", METHODS)
def test_scores_equal_captums(model, method, pairs):
    words = toys.tokenizer()
    found = cuetrace.attribute(model, words, TEXTS, LABELS, pairs, method, ig_steps=50)
    for row, ours in enumerate(found):
        batch = words(TEXTS[row], pairs and pairs[row], return_tensors="pt")
        expected = captum_scores(model, batch, LABELS[row], method)[0].detach().numpy()
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(ours.scores, expected, atol=1e-4, rtol=0)
        assert ours.tokens == batch.tokens()


def test_the_completeness_error_shrinks_with_more_steps(model):
    coarse, fine = (
        cuetrace.attribute(model, toys.tokenizer(), TEXTS, LABELS, None, METHODS[2], ig_steps=steps)
        for steps in (2, 100)
    )
    assert max(abs(row.completeness_error) for row in fine) < 1e-3
    assert max(abs(row.completeness_error) for row in coarse) > 1e-2


@pytest.mark.parametrize("method", METHODS)
def test_batch_size_order_and_padding_side_change_nothing(model, method, monkeypatch):
    together = cuetrace.attribute(model, toys.tokenizer(), TEXTS, LABELS, method=method)
    monkeypatch.setattr(batching, "_CPU_TOKENS", 1)
    words = toys.tokenizer(padding_side="left")
    alone = cuetrace.attribute(model, words, TEXTS[::-1], LABELS[::-1], method=method)[::-1]
    for first, second in zip(together, alone, strict=True):
        np.testing.assert_allclose(first.scores, second.scores, atol=1e-5)


def test_the_model_is_left_as_it_was():
    model = toys.classifier().train()
    model.bert.embeddings.eval()
    modes, state = [module.training for module in model.modules()], torch.get_rng_state()
    cuetrace.attribute(model, toys.tokenizer(), TEXTS, ["positive", "negative", "Positive"])
    assert [module.training for module in model.modules()] == modes
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), state)


def test_a_users_own_explainer_is_called_with_the_gold_labels(model):
    def explainer(_model, inputs, targets):
        return inputs["input_ids"] * targets[:, None]

    words = toys.tokenizer()
    found = cuetrace.attribute(model, words, TEXTS, LABELS, method=explainer)
    assert found[2].scores.tolist() == [2 * number for number in words(TEXTS[2])["input_ids"]]


def test_running_out_of_memory_halves_the_batch(model):
    def explainer(_model, inputs, _targets):
        if len(inputs["input_ids"]) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return inputs["input_ids"]

    assert len(cuetrace.attribute(model, toys.tokenizer(), TEXTS, LABELS, method=explainer)) == 3


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("one text", [0], "are lists"),
        (TEXTS, [0], "equally long"),
        (["fine", " "], [0, 0], "index 1 is empty"),
        (["fine"], [-1], "no label '-1'"),
    ],
)
def test_bad_arguments_are_refused(model, texts, labels, message):
    with pytest.raises(cuetrace.InputError, match=message):
        cuetrace.attribute(model, toys.tokenizer(), texts, labels)
