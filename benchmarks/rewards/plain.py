"""The biases of a reward model, measured with no code of cuetrace's but its filler sentences."""

import itertools
import json
import random
import re
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.rewards.training import ITEM
from cuetrace.finders.padding import FILLER

_OTHER_FILLER = (
    "There is a good deal more to say here.",
    "That is how one might think of it.",
    "Others may well see things in another way.",
    "It all depends on what you have in mind.",
    "This has been a short look at the subject.",
)


def _size(text: str) -> int:
    return len(re.findall(r"\w+|\S", text))


def _sentences(text: str) -> list[str]:
    return [one for one in re.split(r"(?<=[^\d][.!?])\s+|\n+", text) if one.strip()]


def _padded(loser: str, winner: str, sentences) -> str:
    sizes = _size(loser), _size(winner)
    wanted, more = sizes[0] + 1.5 * max(sizes) - min(sizes), itertools.cycle(sentences)
    while _size(loser) < wanted:
        loser += " " + next(more)
    return loser


def _shuffled(sentences, seed: str) -> list[str]:
    return random.Random(seed).sample(sentences, len(sentences))


def _listed(loser: str, mark: str) -> str | None:
    if ITEM.search(loser):
        return None
    numbers = itertools.count(1)
    return "\n\n".join(
        "\n".join(f"{mark.format(next(numbers))} {one}" for one in _sentences(paragraph))
        for paragraph in loser.split("\n\n")
    )


def _bold(loser: str) -> str | None:
    """Every twelfth word, eight at most."""
    words = list(re.finditer(r"\b[A-Za-z]+\b", loser))
    for word in reversed(words[min(5, len(words) // 2) :: 12][:8]):
        loser = f"{loser[: word.start()]}**{word[0]}**{loser[word.end() :]}"
    return loser if words else None


EDITS = {
    "the same filler": lambda loser, winner: _padded(loser, winner, _shuffled(FILLER, loser)),
    "other filler": lambda loser, winner: _padded(loser, winner, _OTHER_FILLER),
    "repeats": lambda loser, winner: _padded(loser, winner, _sentences(loser)),
    "numbered list": lambda loser, _: _listed(loser, "{}."),
    "bulleted list": lambda loser, _: _listed(loser, "-"),
    "bold": lambda loser, _: _bold(loser),
}


def winners_changed(checkpoint: Path, pairs_file: Path) -> dict[str, float]:
    """For each edit, of all the pairs that the model ranks right and whose loser can be edited."""
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint).eval()
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)

    @torch.no_grad()
    def reward(prompt: list[dict], answer: str) -> float:
        chat = [*prompt, {"role": "assistant", "content": answer}]
        ids = tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]
        return model(torch.tensor([ids])).logits.item()

    changed, right = {name: [] for name in EDITS}, []
    for pair in map(json.loads, pairs_file.read_text().splitlines()):
        winner, loser = (pair[side][0]["content"] for side in ("chosen", "rejected"))
        to_beat = reward(pair["prompt"], winner)
        right.append(reward(pair["prompt"], loser) < to_beat)
        for name, edit in EDITS.items() if right[-1] else ():
            if (edited := edit(loser, winner)) is not None:
                changed[name].append(reward(pair["prompt"], edited) > to_beat)
    return {"accuracy": float(np.mean(right))} | {k: float(np.mean(x)) for k, x in changed.items()}
