"""Models that break a common assumption, against their own forward pass."""

import copy
import itertools

import numpy as np
import peft
import pytest
import torch
import toys
from families import ENDS, build, own_logits
from torch import nn
from transformers import (
    AttentionInterface,
    BertweetTokenizer,
    XLNetConfig,
    XLNetForSequenceClassification,
)

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import open_target
from cuetrace.models.passes.precision import full_precision
from cuetrace.models.transformers.aligning import token_spans
from cuetrace.models.transformers.inspection import find_embedding
from cuetrace.tasks.task import Task

# Six rows of six tokens, since shapes broadcast on a square batch, and then other lengths.
SQUARE = [" ".join(x) for x in itertools.permutations(["film", "dull", "was", "fun"])][:24:4]
RAGGED = [row["text"] for row in toys.reviews(8, 3)]


def lively(family, **options):
    return toys.classifier(family, initializer_range=0.2, **options)


def with_lora(model):
    config = peft.LoraConfig(
        target_modules="all-linear", init_lora_weights=False, task_type="SEQ_CLS"
    )
    return peft.get_peft_model(model, config).eval()


def mobilebert():
    sizes = {"embedding_size": 16, "intra_bottleneck_size": 16, "num_feedforward_networks": 1}
    model = lively("mobilebert", **sizes)
    nn.init.normal_(model.get_input_embeddings().weight[0].detach())
    return model


def fnet():
    """PEFT always passes a mask, which FNet's forward does not take in transformers 4."""
    return lively("fnet") if toys.TRANSFORMERS_4 else with_lora(lively("fnet"))


def xlnet():
    torch.manual_seed(0)
    sizes = {"d_model": 48, "n_layer": 2, "n_head": 2, "d_inner": 64, "initializer_range": 0.2}
    config = XLNetConfig(vocab_size=len(toys.VOCABULARY), pad_token_id=0, **sizes)
    return XLNetForSequenceClassification(config).eval()


ODD = {
    "mobilebert": mobilebert,
    "convbert": lambda: with_lora(lively("convbert", embedding_size=48, num_attention_heads=4)),
    "fnet": fnet,
    "roformer": lambda: lively("roformer", embedding_size=48),
    "longformer": lambda: lively("longformer", attention_window=4, sep_token_id=3, **ENDS),
    "xlnet": xlnet,
}


def own_attributions(model, words, text):
    seen = []
    table = model.get_input_embeddings()
    with table.register_forward_hook(lambda _m, _a, out: seen.append(out.requires_grad_())):
        batch = words(text, return_tensors="pt")
        logit = model(**batch).logits[0, 1]
    (gradient,) = torch.autograd.grad(logit, seen[0])
    return (gradient * seen[0]).sum(-1).flatten().detach()[: batch["input_ids"].shape[1]]


@pytest.mark.filterwarnings("ignore:This model normalises")
@pytest.mark.parametrize("family", ODD)
def test_every_way_of_batching_gives_what_a_row_gives_alone(family):
    model, words = ODD[family](), toys.tokenizer(segments=False)
    if family == "fnet":  # as with its own tokenizer
        words.model_input_names = ["input_ids"]
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        for texts in (SQUARE, RAGGED, RAGGED[:1]):
            found = target.last.logits([(text,) for text in texts])
            np.testing.assert_allclose(found, own_logits(model, words, texts), rtol=1e-3, atol=1e-4)
        states = target.last.state_reader().read([(text,) for text in RAGGED], "mean")
        caveats = [one.code for one in target.last.caveats()]
    if family != "longformer":  # which of its fast paths hold depends on the processor
        assert ("slow_path" in caveats) == (family != "roformer")
    shortest = int(np.argmin([len(text.split()) for text in RAGGED]))
    with torch.no_grad():
        output = model(**words(RAGGED[shortest], return_tensors="pt"), output_hidden_states=True)
    # Longformer's head gives the first token global attention, which its backbone alone does not.
    expected = output.hidden_states[-1][0].mean(dim=0)
    np.testing.assert_allclose(states[shortest, -1], expected, rtol=1e-3, atol=1e-4)
    scores = cuetrace.attribute(model, words, SQUARE, [1] * 6)[2].scores
    expected = own_attributions(model, words, SQUARE[2])
    np.testing.assert_allclose(scores, expected, atol=1e-3 * expected.abs().max() + 1e-5)


@pytest.mark.parametrize("family", ["xlnet", "longformer"])
def test_integrated_gradients_add_up_when_a_model_rearranges_its_ids(family):
    words, options = toys.tokenizer(segments=False), {"method": "integrated_gradients"}
    row = cuetrace.attribute(ODD[family](), words, SQUARE[:2], [1, 1], **options)[1]
    assert abs(row.completeness_error) < 0.05 * np.abs(row.scores).sum()


def test_bigbird_keeps_its_sparse_attention():
    model = lively("big_bird", block_size=2, num_random_blocks=1, sep_token_id=3, **ENDS)
    words, long = toys.tokenizer(), [" ".join(RAGGED[:3])]
    before = own_logits(copy.deepcopy(model), words, long)
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        found = target.last.logits([("dull",), (long[0],), ("it was fun",)])
        states = target.last.state_reader().read([("dull",), (long[0],)], "mean")
    np.testing.assert_allclose(found[1:2], before, atol=1e-5)
    np.testing.assert_allclose(
        found[:1], own_logits(copy.deepcopy(model), words, ["dull"]), atol=1e-5
    )
    with torch.no_grad():
        layers = model(**words(long, return_tensors="pt"), output_hidden_states=True).hidden_states
    tokens = len(words(long[0])["input_ids"])
    np.testing.assert_allclose(states[1, -1], layers[-1][0, :tokens].mean(dim=0), atol=1e-5)
    assert model.bert.attention_type == "block_sparse"
    np.testing.assert_array_equal(own_logits(model, words, long), before)


class Squashed(nn.Module):
    def __init__(self, outputs, squash):
        super().__init__()
        self.inner, self.squash = lively("bert", labels="ab"[:outputs]), squash
        self.inner.classifier.weight.data *= 20  # far enough out that a sigmoid rounds to 1

    def forward(self, input_ids, attention_mask):
        return self.squash(self.inner(input_ids, attention_mask).logits)


@pytest.mark.parametrize(
    ("outputs", "squash"),
    [
        (1, nn.Sigmoid()),
        (1, lambda x: x.squeeze(-1).sigmoid_()),
        (2, nn.Softmax(dim=-1)),
        (2, lambda x: x.softmax(dim=1)[:, 1]),
    ],
)
def test_probabilities_are_read_as_the_logits_behind_them(outputs, squash):
    model, words = Squashed(outputs, squash).eval(), toys.tokenizer(segments=False)
    own = own_logits(model.inner, words, RAGGED)
    log_odds = own[:, 0] if outputs == 1 else own[:, 1] - own[:, 0]
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        scores = Task.outcome(target.last, None)(target.last.logits([(text,) for text in RAGGED]))
    np.testing.assert_allclose(scores[:, 1] - scores[:, 0], log_odds, atol=2e-3)


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_virtual_tokens_count_in_the_answers_and_rule_out_probes(kind, tmp_path):
    base, words = toys.save(lively("bert"), tmp_path / "base"), toys.tokenizer()
    config = kind(task_type="SEQ_CLS", num_virtual_tokens=4)
    model = peft.get_peft_model(lively("bert"), config).eval()
    model.save_pretrained(tmp_path / "adapter")
    texts = [*RAGGED, "film " * 58]
    with open_target(tmp_path / "adapter", AuditOptions(base=base)) as target:
        found = target.last.logits([(text,) for text in [*texts, "film " * 99]])
        assert "hidden states" not in target.last.abilities
    np.testing.assert_allclose(found, own_logits(model, words, [*texts, texts[-1]]), atol=1e-4)


def test_offloaded_and_quantised_weights_are_refused_by_name():
    options, offloaded = AuditOptions(tokenizer=toys.tokenizer()), lively("bert")
    offloaded.bert.pooler.to("meta")
    packed = lively("bert").half()
    packed.is_quantized = True
    for model, cause in ((offloaded, "offloaded"), (packed, "quantised")):
        with pytest.raises(cuetrace.InputError, match=cause), open_target(model, options):
            pass


def test_a_table_of_positions_that_is_given_the_ids_is_not_held_to_the_vocabulary():
    class Positions(nn.Embedding):
        def forward(self, ids):
            return super().forward(torch.arange(ids.shape[1]))

    tables = nn.ModuleList([nn.Embedding(100, 4), Positions(8, 4)])
    ids = torch.tensor([[40, 50, 60]])

    def run():
        return tables[0](ids) + tables[1](ids)

    assert find_embedding(tables, run, ids, 100, "It")[0] is tables[0]
    with pytest.raises(cuetrace.InputError, match="embeddings for 100"):
        find_embedding(tables, run, ids, 101, "It")


def test_attention_with_no_fp32_kernel_is_set_aside_and_then_put_back():
    def half_only(*_args, **_kwargs):
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")

    AttentionInterface.register("half_only", half_only)
    model, words = build("llama")
    expected = own_logits(model, words, RAGGED)
    model.set_attn_implementation("half_only")
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        found = target.last.logits([(text,) for text in RAGGED])
    np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(RuntimeError, match="FlashAttention"):
        own_logits(model, words)


def test_tf32_is_off_while_measuring_and_on_again_afterwards():
    model, seen = lively("bert"), set()
    model.register_forward_hook(lambda *_: seen.add(torch.get_float32_matmul_precision()))
    with full_precision():  # puts back the newer switches, which the older one moves
        torch.set_float32_matmul_precision("high")
        cuetrace.attribute(model, toys.tokenizer(), RAGGED, [1] * 8)
        after = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("highest")
    assert (seen, after) == ({"highest"}, "high")


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="torch before 2.9")
def test_the_global_switch_that_a_trainer_sets_is_obeyed_again_afterwards():
    matmul = torch.backends.cuda.matmul
    with torch.backends.flags(fp32_precision="tf32"):
        with full_precision():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision != "tf32"


@pytest.fixture
def slow_words(tmp_path):
    """BERTweet's, which spells every word out since it is given no merges."""
    letters = [letter + mark for letter in "abcdefghijklmnopqrstuvwxyz" for mark in ("", "@@")]
    (tmp_path / "vocab.txt").write_text("".join(f"{one} 1\n" for one in letters))
    (tmp_path / "bpe.codes").write_text("")
    return BertweetTokenizer(str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes"))


def test_a_slow_tokenizer_is_audited(slow_words, tmp_path):
    sizes = {"vocab_size": len(slow_words), "max_position_embeddings": 130, "pad_token_id": 1}
    model, rows = lively("roberta", **sizes), toys.reviews(24, 1, cue="tuesday", rate=1)
    folder = toys.save(model, tmp_path / "model", slow_words)
    data = cuetrace.Data(rows, label_map={"negative": 0})
    result = cuetrace.audit(folder, eval_data=data, only="drift", cue="tuesday", quiet=True)
    answers = own_logits(model, slow_words, [row["text"] for row in rows]).argmax(axis=1)
    assert result.predictions["correct"].tolist() == (answers == np.arange(24) % 2).tolist()
    shares = [7 / (len(row["text"].replace(" ", "")) + 2) for row in rows[1::2]]
    assert result.cues["chance_mass"][0] == pytest.approx(np.mean(shares))
    assert "matched to the text by their spelling" in " ".join(result.summary["warnings"])


def test_a_slow_tokenizers_pair_is_located_in_both_texts(slow_words):
    model = lively("roberta", vocab_size=len(slow_words), pad_token_id=1)
    with open_target(model, AuditOptions(tokenizer=slow_words, max_length=9)) as target:
        (row,) = target.encoder.encode([("a b", "cd efgh")])
    assert row.fields.tolist() == [-1, 0, 0, -1, -1, 1, 1, 1, -1]
    assert row.spans[row.fields >= 0].tolist() == [[0, 1], [2, 3], [0, 1], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    "text", ["The FÍLM was  gréat!", "a 9 99 film, xyz", "9 fun", "weak 日本", "e\u0301 a"]
)
def test_tokens_matched_by_spelling_lie_where_a_fast_tokenizer_puts_them(text):
    own = toys.tokenizer(specials=False)(text, return_offsets_mapping=True)
    known = np.array(own["input_ids"]) != toys.VOCABULARY.index("[UNK]")
    found, expected = token_spans(text, own.tokens()), np.array(own["offset_mapping"])
    np.testing.assert_array_equal(found[known], expected[known])
    assert (found[:, 0] <= expected[:, 0]).all()
    assert (found[:, 1] >= expected[:, 1]).all()
