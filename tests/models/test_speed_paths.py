"""Every way of going faster gives the plain pass's answer, or steps aside."""

import numpy as np
import pytest
import torch
import toys
from families import FAMILIES, TEXTS, USUAL, build, own_logits, slow_unless
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.internals import quadrature
from cuetrace.models.model import open_target
from cuetrace.models.passes import batching, skipping
from cuetrace.models.passes.batching import Batcher
from cuetrace.models.transformers import classifier
from cuetrace.models.transformers.encoding import Encoded

INPUTS = [(text,) for text in TEXTS]
UNSKIPPED = {"modernbert": "it reads every token", "gpt2": "its layers are not nn.Linear"}


def products(work):
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


@pytest.mark.parametrize("family", slow_unless(USUAL, [x for x in FAMILIES if x not in UNSKIPPED]))
def test_work_that_the_head_never_reads_is_left_out(family, monkeypatch):
    monkeypatch.setattr(classifier, "onednn_may_help", lambda _: False)  # it counts no products
    model, words = build(family)
    with open_target(model.requires_grad_(False), AuditOptions(tokenizer=words)) as target:
        target.last.logits(INPUTS)  # the first answers are checked with plain passes
        ours = products(lambda: target.last.logits(INPUTS[-1:]))
    assert ours < 0.9 * products(lambda: own_logits(model, words, TEXTS[-1:]))


@pytest.mark.parametrize("family", slow_unless(USUAL, [x for x in FAMILIES if x != "gpt2"]))
def test_padding_costs_the_linear_layers_nothing(family, monkeypatch):
    monkeypatch.setattr(classifier, "onednn_may_help", lambda _: False)
    model, words = build(family)
    if model.config.pad_token_id is None:
        pytest.skip("with no padding token, rows are batched by length")
    with open_target(model.requires_grad_(False), AuditOptions(tokenizer=words)) as target:
        target.last.logits(INPUTS)
        together = products(lambda: target.last.logits(INPUTS))
        alone = products(lambda: [target.last.logits([item]) for item in INPUTS])
    assert together < 1.35 * alone  # the padded batch has about twice the tokens


def misread(monkeypatch, reads):
    real = skipping.Recording.reads
    monkeypatch.setattr(skipping.Recording, "reads", lambda *given: (reads, real(*given)[1]))


class MarkerHead(nn.Module):
    """Reads the token at "weak", and so the first token in the texts that a model is checked on."""

    def __init__(self):
        super().__init__()
        self.body, self.head = build("bert")[0].bert, nn.Linear(48, 2)

    def forward(self, input_ids, attention_mask):
        at = (input_ids == toys.VOCABULARY.index("weak")).int().argmax(dim=1)
        return self.head(self.body(input_ids, attention_mask)[0][torch.arange(len(at)), at])


def test_a_head_that_picks_its_token_by_the_text_gets_the_plain_pass(monkeypatch):
    model, words = MarkerHead().eval(), toys.tokenizer(segments=False)
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        assert "first" in target.last._skips.reads.values()
        np.testing.assert_allclose(target.last.logits(INPUTS), own_logits(model, words), atol=1e-5)
    guarded = cuetrace.attribute(model, words, TEXTS, [1, 1, 1])
    misread(monkeypatch, {})
    for ours, plain in zip(guarded, cuetrace.attribute(model, words, TEXTS, [1] * 3), strict=True):
        np.testing.assert_allclose(ours.scores, plain.scores, atol=1e-6)


def test_a_fast_path_that_disagrees_at_loading_is_dropped(monkeypatch):
    misread(monkeypatch, {2: "first"})  # the first keys
    model, words = build("bert")
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        assert not target.last._skips.reads
        np.testing.assert_allclose(target.last.logits(INPUTS), own_logits(model, words), atol=1e-5)


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="no oneDNN here")
def test_the_onednn_kernel_gives_the_same_scores(monkeypatch):
    monkeypatch.setattr("cuetrace.models.passes.kernels.LEAST_WEIGHTS", 0)
    model, words = build("bert")
    scores = []
    for use in (True, False):
        monkeypatch.setattr(classifier, "onednn_may_help", lambda _, use=use: use)
        with open_target(model, AuditOptions(tokenizer=words)) as target:
            assert target.last._onednn == use
            assert target.last._skips.reads
        scores.append(cuetrace.attribute(model, words, TEXTS, [1, 1, 1])[-1].scores)
    np.testing.assert_allclose(*scores, atol=1e-5)


def rows_of(lengths):
    return [Encoded(("",), {"input_ids": [1] * n}, np.zeros(n), np.zeros((n, 2))) for n in lengths]


@given(st.lists(st.integers(1, 300), max_size=200))
def test_batches_keep_the_order_and_stay_tight(lengths):
    def work(batch, indices):
        ids = batch["input_ids"]
        assert ids.numel() <= 1024
        assert (ids == 0).sum() <= 0.08 * 1024
        return ids.sum(dim=1).tolist()

    assert Batcher.for_device(torch.device("cpu"), 0).map(work, rows_of(lengths)) == lengths


def batch_sizes(monkeypatch, *, memory, seems_free):
    sizes = []

    def work(batch, indices):
        if batch["input_ids"].numel() > memory:
            raise torch.OutOfMemoryError("CUDA out of memory")
        sizes.append(batch["input_ids"].numel())
        return indices

    monkeypatch.setattr(batching, "_has_room_to_double", lambda _: 2 * sizes[-1] <= seems_free)
    assert Batcher(torch.device("cpu"), 0, 100).map(work, rows_of([10] * 630)) == [*range(630)]
    return sizes


def test_batches_grow_while_there_is_room(monkeypatch):
    assert batch_sizes(monkeypatch, memory=10**6, seems_free=1000) == [100, 200, 400, *[800] * 7]


def test_batches_that_outgrow_the_memory_back_off_for_good(monkeypatch):
    assert batch_sizes(monkeypatch, memory=1000, seems_free=10**6) == [100, 200, 400, *[800] * 7]


@pytest.mark.parametrize(("free", "room"), [(1700, True), (1500, False)])
def test_room_on_a_gpu_is_four_times_what_the_allocator_holds_idle(monkeypatch, free, room):
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 1400)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 1000)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 10_000))
    assert batching._has_room_to_double(torch.device("cuda")) == room


@pytest.mark.parametrize(("width", "most_steps"), [(0.02, 32), (0.0005, 99)])
def test_adaptive_steps_find_a_sharp_rise(width, most_steps):
    """Two tokens, each with a logistic step of its own, whose integrals are known."""
    middles, steps = np.random.default_rng(0).uniform(0.2, 0.8, (20, 1)) + [0, width], []  # noqa: RUF005

    def path(wanted):
        steps.extend(wanted)
        levels = [np.tanh((place - middles[row]) / width / 2) / 2 for row, place in wanted]
        return [(level @ [1, 2], (0.25 - level**2) / width * [1, 2]) for level in levels]

    rises, scores = zip(*quadrature.adaptive(path, range(20)), strict=True)
    assert len(steps) <= 20 * most_steps
    np.testing.assert_allclose(rises, 3, atol=1e-3)
    assert np.abs(np.array(scores) - [1, 2]).mean() < 0.02
    _, fixed = zip(*quadrature.gauss_legendre(path, range(20), 50), strict=True)
    if width < 0.01:
        assert np.abs(np.array(fixed) - [1, 2]).mean() > 0.5


def integrated(model, words, steps=None):
    options = {"method": "integrated_gradients", "ig_steps": steps}
    return np.concatenate(
        [row.scores for row in cuetrace.attribute(model, words, TEXTS, [1] * 3, **options)]
    )


@pytest.mark.parametrize("family", slow_unless(["bert", "modernbert", "llama"]))
def test_adaptive_steps_give_each_token_what_many_fixed_ones_do(family):
    model, words = build(family)
    dense, fifty = (integrated(model, words, steps) for steps in (200, 50))
    allowed = max(0.02 * np.abs(dense).sum(), 1.01 * np.abs(fifty - dense).sum())
    assert np.abs(integrated(model, words) - dense).sum() <= allowed


@pytest.mark.parametrize(
    ("family", "layers"),
    [("llama", 2), ("llama", 6), pytest.param("qwen3", 24, marks=pytest.mark.slow)],
)
def test_the_huge_slope_of_a_baseline_of_zeros_is_never_used(family, layers):
    options = FAMILIES[family][0] | {"num_hidden_layers": layers, "initializer_range": 0.1}
    model, words = (
        toys.classifier(family, **options),
        toys.tokenizer(segments=False, specials=False),
    )
    np.testing.assert_allclose(integrated(model, words), integrated(model, words, 50), atol=1e-4)
