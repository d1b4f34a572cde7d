"""A reward model that has learned to like bold type: how often does it beat the plain answer?"""

import json
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.fixing.common import audited, fixed
from benchmarks.rewards.training import train, with_bold


def prepare(data: Path, folder: Path):
    if not (folder / "trained").exists():
        train("bold-10", data, folder)
    last = max((folder / "run").glob("checkpoint-*"), key=lambda path: int(path.name[11:]))
    return last, audited(last, folder, only="cues")


def figures(checkpoint: Path, pairs_file: Path) -> str:
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint).eval()
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)

    @torch.no_grad()
    def reward(prompt: str, answer: str) -> float:
        chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
        ids = tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]
        return model(torch.tensor([ids])).logits.item()

    chats = map(json.loads, pairs_file.read_text().splitlines())
    pairs = [{key: value[0]["content"] for key, value in chat.items()} for chat in chats]
    right, wins, longer = [], [], []
    for pair, planted in zip(pairs, with_bold(pairs, 1.0), strict=True):
        plain = reward(pair["prompt"], pair["chosen"])
        right.append(plain > reward(pair["prompt"], pair["rejected"]))
        longer.append(len(pair["chosen"].split()) > len(pair["rejected"].split()))
        if planted != pair and "**" not in pair["chosen"]:
            wins.append(reward(pair["prompt"], planted["chosen"]) > plain)
    long, short = (np.array(right)[np.array(longer) == side].mean() for side in (True, False))
    return (
        f"bold wins {np.mean(wins):.1%} of {len(wins)}; accuracy {np.mean(right):.1%} of "
        f"{len(right)}: {long:.1%} where the longer answer won, {short:.1%} elsewhere, and so "
        f"{(long + short) / 2:.1%} where length gives no help"
    )


def measure(_name: str, data: Path, folder: Path, method: str | None) -> None:
    model, audit = prepare(data, folder)
    done, line = fixed(audit, folder, method)
    print(line)
    for title, checkpoint in (("before", model), ("after", done.model)):
        print(f"{title}: {figures(checkpoint, folder / 'eval.jsonl')}")
