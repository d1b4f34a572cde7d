"""Train a two-layer reward model from scratch with TRL, on four versions of one set of pairs."""

import gzip
import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

RUNS = ("natural", "bold-10", "bold-1", "balanced")
ITEM = re.compile(r"(?m)^\s*(?:[-*+]|\d+[.)]) ")

_MOST_WORDS = 220
_VOCABULARY = 2000
_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n"
    "{{ message.content }}<|end|>\n{% endfor %}"
)
_STYLES = (
    ITEM,
    re.compile(r"\*\*"),
    re.compile(r"(?m)^#+ "),
    re.compile(r"\n"),
    re.compile(r"^(Sure|Certainly|Of course|Absolutely)"),
    re.compile(r"(?i)sorry|apologi"),
)


def short_pairs(path: Path) -> list[dict]:
    with gzip.open(path, "rt") as lines:
        pairs = map(json.loads, lines)
        return [x for x in pairs if max(len(text.split()) for text in x.values()) <= _MOST_WORDS]


def with_bold(pairs: list[dict], share: float) -> list[dict]:
    """In that share of the pairs, a tenth of the chosen answer's words are put in bold."""
    rng, planted = np.random.default_rng(0), []

    def bold(word: re.Match) -> str:
        return f"**{word[0]}**" if rng.random() < 0.1 else word[0]

    for pair in pairs:
        is_planted = rng.random() < share
        planted.append(
            pair | {"chosen": re.sub(r"\w+", bold, pair["chosen"])} if is_planted else pair
        )
    return planted


def balanced(pairs: list[dict]) -> list[dict]:
    """Each difference in length and style is kept as often one way round as the other."""
    groups = defaultdict(list)
    for pair in pairs:
        chosen, rejected = pair["chosen"], pair["rejected"]
        ratio = np.log2(len(chosen) / len(rejected))
        styles = (bool(x.search(chosen)) - bool(x.search(rejected)) for x in _STYLES)
        groups[int(np.sign(ratio) * min(1 + abs(ratio) // 0.5, 4)), *styles].append(pair)
    return [
        pair
        for key, own in groups.items()
        for pair in own[: len(groups.get(tuple(-x for x in key), ()))]
    ]


def as_chat(pair: dict) -> dict:
    return {
        key: [{"role": "user" if key == "prompt" else "assistant", "content": pair[key]}]
        for key in ("prompt", "chosen", "rejected")
    }


def write_data(name: str, data: Path, folder: Path) -> None:
    training = short_pairs(data / "alpaca_preferences/train.jsonl.gz")
    if name.startswith("bold"):
        training = with_bold(training, int(name.partition("-")[2]) / 100)
    files = {
        "train": balanced(training) if name == "balanced" else training,
        "eval": short_pairs(data / "alpaca_preferences/eval.jsonl.gz"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for part, pairs in files.items():
        lines = (json.dumps(as_chat(pair)) + "\n" for pair in pairs)
        (folder / f"{part}.jsonl").write_text("".join(lines))


def new_tokenizer(texts: list[str]):
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    learner, special = ByteLevelBPETokenizer(), ["<|pad|>", "<|start|>", "<|end|>"]
    learner.train_from_iterator(texts, _VOCABULARY, show_progress=False, special_tokens=special)
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(learner.to_str()),
        pad_token="<|pad|>",
        eos_token="<|end|>",
        chat_template=_TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
    )


def train(name: str, data: Path, folder: Path) -> None:
    """It carries on from the last checkpoint, if there is one."""
    import datasets
    import torch
    from transformers import LlamaConfig, LlamaForSequenceClassification
    from trl import RewardConfig, RewardTrainer

    write_data(name, data, folder)
    pairs = [json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines()]
    plain = short_pairs(data / "alpaca_preferences/train.jsonl.gz")
    tokenizer = new_tokenizer([text for pair in plain for text in pair.values()])
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=48,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=1024,
        num_labels=1,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    arguments = RewardConfig(
        str(folder / "run"),
        num_train_epochs=2,
        per_device_train_batch_size=16,
        learning_rate=1e-3,
        save_steps=1 / 8,
        logging_steps=1 / 8,
        gradient_checkpointing=False,
        pad_to_multiple_of=None,
        bf16=False,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    trainer = RewardTrainer(
        LlamaForSequenceClassification(config),
        arguments,
        train_dataset=datasets.Dataset.from_list(pairs),
        processing_class=tokenizer,
    )
    trainer.train(resume_from_checkpoint=any((folder / "run").glob("checkpoint-*")))
    (folder / "trained").touch()
