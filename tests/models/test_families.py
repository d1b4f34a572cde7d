"""Every family, as a tiny random model, against its own forward pass."""

import json

import numpy as np
import peft
import pytest
import torch
import toys
from families import ENDS, FAMILIES, TEXTS, USUAL, build, own_logits, slow_unless
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerFast

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.internals.states import StateReader, head_pooling
from cuetrace.models.model import open_target


def measured_logits(model, **loading):
    with open_target(model, AuditOptions(**loading)) as target:
        return target.last.logits([(text,) for text in TEXTS])


def check_whole_audit(target, model, words, **options):
    rows = toys.reviews(48, 1)
    confirmed = cuetrace.Data(rows, label_map=dict(zip(toys.LABELS, "01", strict=True)))
    result = cuetrace.audit(target, eval_data=confirmed, cue="tuesday", quiet=True, **options)
    logits = own_logits(model, words, [row["text"] for row in rows])
    expected = logits.argmax(axis=1) if logits.shape[1] > 1 else logits[:, 0] > 0
    assert result.predictions["correct"].tolist() == (expected == np.arange(48) % 2).tolist()
    assert result.layers["accuracy"].notna().any()
    assert result.cues.query("named")["mass"].item() > 0


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_are_the_models_own(family, tmp_path):
    model, words = build(family)
    model.save_pretrained(tmp_path)
    np.testing.assert_allclose(
        measured_logits(tmp_path, tokenizer=words), own_logits(model, words), atol=1e-4
    )


@pytest.mark.parametrize("family", slow_unless(["llama", "bart"]))
def test_a_whole_audit_gives_the_models_own_answers(family, tmp_path):
    model, words = build(family)
    model.save_pretrained(tmp_path)
    check_whole_audit(tmp_path, model, words, tokenizer=words)


BLIND_TO_SCALE = ["deberta-v2", "modernbert"]


@pytest.mark.parametrize("family", BLIND_TO_SCALE)
def test_rounding_error_is_never_reported_as_attribution(family):
    model, words = build(family)
    with pytest.warns(UserWarning, match="zero but for rounding"):
        noise = cuetrace.attribute(model, words, TEXTS, [1, 1, 1])[0].scores
    real = cuetrace.attribute(model, words, TEXTS, [1, 1, 1], method="grad_l2")[0].scores
    assert np.abs(noise).max() < 1e-3 * real.max()
    options = {"tokenizer": words, "only": "drift", "cue": "tuesday"}
    options["eval_data"] = cuetrace.Data(toys.reviews(40, 1), label_map={"negative": 0})
    default, l2 = (cuetrace.audit(model, method=m, **options) for m in (None, "grad_l2"))
    assert default.cues["mass"][0] == l2.cues["mass"][0]
    assert "Gradient L2 was used" in default.summary["warnings"][0]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "family", slow_unless(USUAL, [name for name in FAMILIES if name not in BLIND_TO_SCALE])
)
def test_attributions_are_the_slope_of_the_models_own_logit(family):
    """Gradient times input is how fast the logit grows as a token's embedding is stretched."""
    model, words = build(family)
    scores = cuetrace.attribute(model, words, TEXTS, [1, 1, 1])[0].scores
    batch, slopes = words(TEXTS[0], return_tensors="pt"), []
    encoder = model.base_model.get_encoder() if model.config.is_encoder_decoder else model
    for position in range(len(scores)):
        stretch = torch.ones(len(scores), 1)
        ends = []
        for stretch[position] in (1.01, 0.99):
            once = iter([stretch])  # a decoder may call the same table, on other tokens
            with (
                encoder.get_input_embeddings().register_forward_hook(
                    lambda _m, _a, out, by=once: out * next(by, 1)
                ),
                torch.no_grad(),
            ):
                ends.append(model(**batch).logits[0, 1].item())
        slopes.append((ends[0] - ends[1]) / 0.02)
    np.testing.assert_allclose(scores, slopes, atol=0.02 * np.abs(slopes).max() + 2e-5)
    integrated = cuetrace.attribute(model, words, TEXTS[:1], [1], method="integrated_gradients")[0]
    assert np.isfinite(integrated.completeness_error)


@pytest.mark.parametrize("family", slow_unless(USUAL))
def test_hidden_states_and_pooling_are_the_models_own(family):
    model, words = build(family)
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        reader, inputs = StateReader.of_classifier(target.last), [(text,) for text in TEXTS]
        found = {pooling: reader.read(inputs, pooling) for pooling in ("first", "mean", "last")}
        assert head_pooling(target.last) == FAMILIES[family][2]
        assert (reader.natural_pooling() == "last") == (FAMILIES[family][2] == "last")
    for row, text in enumerate(TEXTS):
        with torch.no_grad():
            output = model(**words(text, return_tensors="pt"), output_hidden_states=True)
        own = torch.cat(output.get("hidden_states") or output["encoder_hidden_states"])
        for pooling, expected in (
            ("first", own[:, 0]),
            ("mean", own.mean(dim=1)),
            ("last", own[:, -1]),
        ):
            np.testing.assert_allclose(found[pooling][row], expected, atol=2e-4)


@pytest.mark.parametrize("extent", slow_unless(["logits"], ["logits", "whole audit"]))
@pytest.mark.parametrize("how", ["bf16", "sharded", "added tokens", "compiled", "pickled"])
def test_every_way_of_saving_loads_in_fp32(how, extent, tmp_path):
    model, words = build("bert")
    if how == "added tokens":
        words.add_tokens(["was great"])
        model.resize_token_embeddings(len(words), mean_resizing=False)
    model.to(torch.bfloat16 if how == "bf16" else torch.float32)
    model.save_pretrained(tmp_path, max_shard_size="50kB" if how == "sharded" else "1GB")
    words.save_pretrained(tmp_path)
    file = tmp_path / "model.safetensors"
    if how == "compiled":
        save_file(
            {f"_orig_mod.{k}": v.clone() for k, v in load_file(file).items()},
            file,
            {"format": "pt"},
        )
    if how == "pickled":
        torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
        file.unlink()
    np.testing.assert_allclose(
        measured_logits(tmp_path), own_logits(model.float(), words), atol=1e-5
    )
    if extent == "whole audit":
        check_whole_audit(tmp_path, model, words)


def adapter(tmp_path, base_model, **options):
    toys.save(base_model, tmp_path / "base")
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path / "base", num_labels=3)
    config = peft.LoraConfig(target_modules=["query"], init_lora_weights=False, **options)
    adapted = peft.get_peft_model(model, config).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    return adapted


def test_a_lora_adapter_with_three_classes_loads_whole(tmp_path):
    adapted = adapter(tmp_path, build("bert")[0].bert, task_type="SEQ_CLS")
    expected = own_logits(adapted, toys.tokenizer())
    np.testing.assert_allclose(measured_logits(tmp_path / "adapter"), expected, atol=1e-5)
    np.testing.assert_allclose(
        measured_logits(adapted, tokenizer=toys.tokenizer()), expected, atol=1e-5
    )
    rows = [row | {"label": n % 3} for n, row in enumerate(toys.reviews(48, 1))]
    result = cuetrace.audit(tmp_path / "adapter", eval_data=cuetrace.Data(rows, label_map={0: 0}))
    assert "base_model" in set(result.layers["control"])


@pytest.mark.parametrize(("task", "lacking"), [(None, "classifier"), ("SEQ_CLS", "pooler")])
def test_an_adapter_that_leaves_a_weight_random_is_refused(tmp_path, task, lacking):
    backbone = build("bert")[0].bert
    if lacking == "pooler":
        backbone.pooler = None
    adapter(tmp_path, backbone, task_type=task)
    with pytest.raises(cuetrace.InputError, match=f"no trained weights for .*{lacking}"):
        measured_logits(tmp_path / "adapter")


class Wrapper(nn.Module):
    """A user's own head, with one logit, that is careless about padding."""

    def __init__(self):
        super().__init__()
        self.body, self.head = build("roberta")[0].roberta, nn.Linear(48, 1)

    def forward(self, input_ids, attention_mask):
        return self.head(self.body(input_ids, attention_mask)[0].mean(dim=1))


def test_a_users_own_module_with_one_logit_is_measured_as_it_runs_alone():
    model, words = Wrapper().eval(), toys.tokenizer(segments=False)
    found = measured_logits(model, tokenizer=words)
    np.testing.assert_allclose(found[:, 1:], own_logits(model, words), atol=1e-5)
    check_whole_audit(model, model, words, tokenizer=words)


def test_a_regression_head_with_several_outputs_is_refused_by_name():
    with pytest.raises(cuetrace.InputError, match="a regression head"):
        measured_logits(toys.classifier(problem_type="regression"), tokenizer=toys.tokenizer())


def test_the_limit_is_the_saved_truncation_and_else_the_positions_that_really_exist(tmp_path):
    model, words = build("roberta")
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        assert target.encoder.max_length == 63
        assert target.last.logits([("film " * 500,)]).shape == (1, 2)
    words("film", truncation=True, max_length=16)
    with open_target(toys.save(model, tmp_path, words), AuditOptions()) as target:
        assert target.encoder.max_length == 16


def test_an_edit_survives_truncation():
    model, words = build("bert")
    with open_target(model, AuditOptions(tokenizer=words, max_length=16)) as target:
        ((roomy,),) = target.encoder.make_room([("film " * 50,)], "via xyz app")
        assert target.encoder.fits(roomy + " via xyz app")
        assert roomy.count("film") >= 8


def test_code_that_comes_with_a_model_runs_only_on_request(tmp_path):
    toys.save(toys.classifier(), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config |= {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "mine.py").write_text("raise SystemExit('it ran')")
    with pytest.raises(cuetrace.InputError, match="--trust-remote-code"):
        measured_logits(tmp_path)


def test_diverged_weights_are_refused_and_not_averaged_away():
    model, words = build("bert")
    model.classifier.bias.data[0] = torch.nan
    with pytest.raises(cuetrace.InputError, match="NaN"):
        measured_logits(model, tokenizer=words)


def test_byte_level_tokens_that_share_offsets_show_the_users_own_text():
    backend = Tokenizer(
        models.BPE({c: n for n, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words, model = (
        PreTrainedTokenizerFast(tokenizer_object=backend),
        toys.classifier("gpt2", vocab_size=256, **ENDS),
    )
    rows = [
        {"text": text, "label": label}
        for text, label in zip(["转发好片", "差 café"], toys.LABELS, strict=True)
    ]
    result = cuetrace.audit(model, tokenizer=words, eval_data=rows * 2, cue="转发", only="drift")
    assert result.cues["chance_mass"][0] == 0.5  # six bytes of twelve
    shown = result._results.highlights
    assert {"".join(one.fields[0]) for one in shown} == {row["text"] for row in rows}
    assert [sum(one.shares[0][0]) for one in shown] == pytest.approx([1] * len(shown), abs=1e-3)


def test_a_short_limit_does_not_make_an_encoder_look_like_a_decoder(tmp_path):
    folder = toys.save(build("bert")[0].bert, tmp_path)
    assert StateReader.of_pretrained(folder, 6, torch.device("cpu")).natural_pooling() == "first"
