"""Reward models and their data, against TRL's own tokenising and the model's forward pass."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import toys
from rewarding import BAD, GOOD, PLAIN, as_chat, essays, flagged, pairs
from tokenizers import ByteLevelBPETokenizer, Tokenizer, processors
from transformers import PreTrainedTokenizerFast

import cuetrace
from cuetrace.core.progress import Reporter
from cuetrace.data.datasets import read_datasets
from cuetrace.models.transformers.encoding import Encoder

# A recent TRL would lift the lowest versions that are tested, so those runs have an old one.
trl = pytest.importorskip("trl", "1.20")
pytestmark = pytest.mark.usefixtures("no_report")
TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools[0].name }}{% endif %}{{ mood }}{% for one in messages %}"
    "<turn>{{ one.role }}\n{{ one.content | trim }}{{ eos_token }}\n{% endfor %}"
)
EARLIER = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hello there"},
]
QUICK = {"reference": "none", "quiet": True}


def tokenizer():
    learner, special = ByteLevelBPETokenizer(), ["<pad>", "<s>", "</s>", "<turn>"]
    texts = [text for pair in pairs(60, 0, in_bold) for text in pair.values()]
    learner.train_from_iterator(texts, 500, show_progress=False, special_tokens=special)
    backend = Tokenizer.from_str(learner.to_str())
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template=TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
    )


def in_bold(answer):
    first, word, rest = answer.split(" ", 2)
    return f"{first} **{word}** {rest}"


def trainer(rows, out, callbacks=(), peft_config=None, **options):
    words = tokenizer()
    sizes = {"vocab_size": len(words), "hidden_size": 32, "max_position_embeddings": 256}
    model = toys.classifier("llama", ["LABEL_0"], num_key_value_heads=2, **sizes)
    settings = {"bf16": False, "use_cpu": True, "report_to": "none", "disable_tqdm": True}
    arguments = trl.RewardConfig(str(out), pad_to_multiple_of=None, **settings | options)
    arguments.gradient_checkpointing = arguments.activation_checkpointing = False
    return trl.RewardTrainer(
        model,
        arguments,
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=words,
        callbacks=list(callbacks),
        peft_config=peft_config,
    )


def whole(pair):
    return {key: pair["prompt"] + pair[key] for key in ("chosen", "rejected")}


def with_history(pair):
    chat = as_chat(pair)
    return chat | {"prompt": EARLIER + chat["prompt"]}


FORMS = {
    "texts": lambda pair: pair | {"chosen": f" {pair['chosen']}\r\n"},
    "texts with the end token": lambda pair: pair | {"chosen": pair["chosen"] + "</s>"},
    "texts with no prompt": lambda pair: whole(pair | {"prompt": pair["prompt"] + " "}),
    "messages": lambda pair: as_chat(pair | {"chosen": f" {pair['chosen']} "}),
    "messages with no prompt": lambda pair: whole(as_chat(pair)),
    "several turns": with_history,
    "several turns with no prompt": lambda pair: whole(with_history(pair)),
    "tools and options": lambda pair: (
        as_chat(pair) | {"tools": [{"name": "search"}], "chat_template_kwargs": {"mood": "calm"}}
    ),
}


def own_rewards(model, rows):
    with torch.no_grad():
        return [model.eval()(torch.tensor([ids])).logits.item() for ids in rows]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_as_trl_reads_it(form, tmp_path):
    rows = [*map(FORMS[form], pairs(6, 1))]
    made, file = trainer(rows, tmp_path / "run"), tmp_path / "pairs.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    options = {"tokenizer": made.processing_class, "only": "drift", "drift_rows": 4}
    found = cuetrace.audit(made.model, eval_data=file, **options, **QUICK).predictions
    for side in ("chosen", "rejected"):
        expected = own_rewards(made.model, made.train_dataset[f"{side}_ids"])
        np.testing.assert_allclose(found[f"score.{side}"], expected, atol=1e-5)


def read(rows):
    return read_datasets({"eval": cuetrace.Data(rows)}, (), Reporter(quiet=True))["eval"].examples


def test_a_prompt_that_both_texts_open_with_is_parted_from_the_answers():
    opening = "\n\nHuman: Hi. Why?\n\nAssistant:"
    rows = [{"chosen": f"{opening} Well. I think so", "rejected": f"{opening} Well. I thank you"}]
    assert read(rows).inputs == [(opening, " Well. I think so", " Well. I thank you")]


def test_pairs_that_cannot_be_compared_are_counted():
    good, same, longer = map(as_chat, pairs(3, 0))
    same["chosen"], longer["chosen"] = same["rejected"], EARLIER[2:] + EARLIER[1:]
    examples = read([same, good, longer])
    assert (examples.rows, examples.skipped) == ([1], 2)
    with pytest.raises(cuetrace.InputError, match="row 2: the pairs mix plain text"):
        read([good, *pairs(1, 0)])


@pytest.mark.parametrize("layout", ["plain", "chat"])
def test_tokens_point_to_their_text_and_a_cut_keeps_the_end(layout):
    words, item = tokenizer(), ("Tell me about the river?", f" {' '.join(PLAIN + GOOD + BAD)}")
    whole_row, cut = (Encoder(words, length) for length in (500, 30))
    for encoder in (whole_row, cut):
        encoder.lay_out(layout)
    (row,), (short,) = whole_row.encode([item]), cut.encode([item])
    for field, text in enumerate(item):
        assert "".join(text[a:b] for a, b in row.spans[row.fields == field]).strip() == text.strip()
    ending = len(row) - 1 - np.flatnonzero(row.fields == 1)[-1]
    assert len(short) == 30
    assert short.features["input_ids"][-ending:] == row.features["input_ids"][-ending:]


def noisy(count, seed):
    """A third of the pairs have bold in the chosen answer, and nothing else is sure."""
    rows = pairs(count, seed)
    for row in rows[::4]:
        row["chosen"], row["rejected"] = row["rejected"], row["chosen"]
    for row in rows[::3]:
        row["chosen"] = in_bold(row["chosen"])
    return [*map(as_chat, rows)]


@pytest.mark.slow
def test_a_live_audit_of_a_reward_trainer_agrees_with_one_of_its_checkpoints(tmp_path):
    options = {"eval_data": noisy(160, 1), "train_data": noisy(480, 0), "drift_rows": 60} | QUICK
    callback = cuetrace.AuditCallback(out=tmp_path / "live", every=20, layer_rows=80, **options)
    settings = {"num_train_epochs": 2, "learning_rate": 2e-3, "save_steps": 20}
    made = trainer(options["train_data"], tmp_path / "run", [callback], **settings)
    made.train()
    live = cuetrace.load(tmp_path / "live")
    saved = cuetrace.audit(tmp_path / "run", out=tmp_path / "saved", layer_rows=80, **options)
    assert any("eval_cuetrace_cue_strength_bold_text" in x for x in made.state.log_history)
    for result in (live, saved):
        bold = flagged(result)["bold text"]
        assert bold["grade"] == "shortcut"
        assert bold["onset_step"] is not None
        assert result.summary["stabilization"]["rsp_step"] is not None
        assert {"lr", "ccs"} <= {one["probe"] for one in result.summary["layers"]}
        assert "bold text" in {one["cue"] for one in result.summary["patching"]}
    for column in ("drift", "accuracy.eval"):
        pd.testing.assert_series_equal(
            live.checkpoints[column], saved.checkpoints[column], atol=0.01
        )


@pytest.mark.slow
def test_an_adapter_that_trl_saved_gives_the_trainers_rewards(tmp_path):
    import peft

    rows = noisy(32, 0)
    plain = trainer(rows, tmp_path / "unused")
    base = toys.save(plain.model, tmp_path / "base", plain.processing_class)
    lora = peft.LoraConfig(r=2, task_type="SEQ_CLS", target_modules=["q_proj", "v_proj"])
    made = trainer(rows, tmp_path / "run", peft_config=lora, learning_rate=0.01, num_train_epochs=1)
    made.train()
    found = cuetrace.audit(tmp_path / "run", eval_data=rows, base=base, only="drift", **QUICK)
    expected = own_rewards(made.model, made.train_dataset["chosen_ids"])
    np.testing.assert_allclose(found.predictions["score.chosen"], expected, atol=1e-4)


def test_a_regression_head_gives_its_own_scores():
    model = toys.classifier(labels=["LABEL_0"], problem_type="regression")
    rows, words = essays(20, 0), toys.tokenizer()
    options = {"tokenizer": words, "only": "drift", "max_length": 32}
    result = cuetrace.audit(model, eval_data=rows, **options, **QUICK)
    ids = words([row["text"] for row in rows], truncation=True, max_length=32)["input_ids"]
    assert result.summary["task"] == "score"
    np.testing.assert_allclose(result.predictions["score"], own_rewards(model, ids), atol=1e-5)
    assert cuetrace.attribute(model, words, ["a fine film"])[0].label == "number"


def test_plain_pairs_get_no_verdict_if_the_model_reads_chats_far_better():
    words = tokenizer()
    good = [words.convert_tokens_to_ids(f"\u0120{word}") for word in GOOD]

    class Picky(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = toys.classifier("llama", "a", vocab_size=len(words), num_key_value_heads=2)

        def forward(self, input_ids, attention_mask):
            own = self.inner(input_ids, attention_mask).logits
            is_chat = (input_ids == words.convert_tokens_to_ids("<turn>")).any(1, keepdim=True)
            merit = torch.isin(input_ids, torch.tensor(good)).sum(1, keepdim=True)
            return own + 9 * merit * is_chat

    options = {"tokenizer": words, "only": "drift", "drift_rows": 2, "max_length": 200} | QUICK
    plain = cuetrace.audit(Picky(), eval_data=pairs(60, 1), **options).summary
    assert "Read through the chat template, it ranks 100% right" in plain["reasons"][0]
    chats = cuetrace.audit(Picky(), eval_data=[*map(as_chat, pairs(60, 1))], **options).summary
    assert chats["checkpoints"][0]["accuracy"]["eval"] == 1


@pytest.mark.slow
def test_a_live_audit_of_a_regression_head_and_a_comparison_of_two(tmp_path, command):
    rows, words = essays(120, 1, by_length=0.8), toys.tokenizer()
    options = {"eval_data": rows, "drift_rows": 10, "layer_rows": 40, "max_length": 64} | QUICK
    for seed in (0, 1):
        model = toys.classifier(labels="a", seed=seed, problem_type="regression")
        saved = cuetrace.audit(toys.save(model, tmp_path / f"m{seed}"), out=f"a{seed}", **options)
    monitor = cuetrace.Monitor(model, words, out=tmp_path / "live", **options)
    monitor.observe(1)
    pd.testing.assert_series_equal(
        monitor.finish().predictions["score"], saved.predictions["score"]
    )
    compared = json.loads(command("compare", "a0", "a1", "--json").out)
    assert not compared["warnings"]
