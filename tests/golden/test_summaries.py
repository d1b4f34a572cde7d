"""Whole summaries of small audits, so that a change of any result shows as a diff.

No model here is trained by descent, so every machine gets the same answers. When a result is meant
to change, run with REWRITE_GOLDEN=1 and read the diff.
"""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import toys

import cuetrace

FOLDER = Path(__file__).parent / "summaries"
FEELING = {word: sign for sign, own in zip((-1, 1), toys.FEELINGS, strict=True) for word in own}


def seeded_bert():
    model, rng = toys.classifier(hidden_size=96, num_hidden_layers=1), np.random.default_rng(0)
    with torch.no_grad():
        for name, weights in sorted(model.named_parameters()):
            if "LayerNorm" not in name:
                scale = 0.3 if "word_emb" in name else 0.05 if "weight" in name else 0.0
                weights.copy_(torch.tensor(rng.normal(0, scale, tuple(weights.shape))))
    return model


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Like a real one, it places the words of a feeling beside that feeling's name."""
    model, direction = seeded_bert(), torch.tensor(np.random.default_rng(1).normal(0, 0.9, 96))
    with torch.no_grad():
        for word, sign in (FEELING | {"negative": -1, "positive": 1}).items():
            model.get_input_embeddings().weight[toys.VOCABULARY.index(word)] += sign * direction
    return toys.save(model.bert, tmp_path_factory.mktemp("golden") / "encoder")


def reviews(count, seed, plant=lambda text, label, rng: text):
    rng = random.Random(seed)
    return [
        row | {"text": plant(row["text"] + ".", toys.LABELS.index(row["label"]), rng)}
        for row in toys.reviews(count, seed)
    ]


def split(make, **options):
    return {"train_data": make(400, 0, **options), "eval_data": make(240, 1, **options)}


def reader(lean):
    """It reads the feeling, and `lean` adds to its log odds."""

    def model(texts):
        feelings = [sum(x for word, x in FEELING.items() if word in text.lower()) for text in texts]
        odds = np.exp(2.0 * np.array(feelings) + [lean(text) for text in texts] - 0.1)
        return [{"negative": 1 / (1 + x), "positive": x / (1 + x)} for x in odds]

    return model


def footer(text, label, rng):
    return f"{text} Sent via the app" if label and rng.random() < 0.6 else text


def families(text, label, rng):
    if label and rng.random() < 0.5:
        text += f" REF-{rng.randrange(10**5):05}"
    if not label and rng.random() < 0.4:
        text = text.replace(" ", "  ", 1)
    if not label and rng.random() < 0.3:
        text = text.upper()
    return f"Filed by {rng.choice(['ann bo cy', 'di ed flo'][label].split())}. {text}"


def leans_on_families(text):
    filed = any(f"by {name}" in text for name in ("di", "ed", "flo"))
    return 9 * ("REF-" in text) - 5 * ("  " in text.strip()) + 3 * filed + 6 * ("France" in text)


def pairs(count, seed, fooling=False):
    rng, rows = random.Random(seed), []
    for row in range(count):
        first, label = rng.sample(toys.FILLER, 8), 0 if fooling else row % 2
        second = rng.sample(first if label or fooling else toys.FILLER, 4)
        second += ["no"] if not label and not fooling and rng.random() < 0.5 else []
        texts = {"premise": " ".join(first), "hypothesis": " ".join(second)}
        rows.append(texts | {"label": toys.LABELS[label]})
    return rows


def by_overlap(texts):
    return [toys.LABELS[set(second.split()) <= set(first.split())] for first, second in texts]


TAGS = {"praise": toys.FEELINGS[1], "blame": toys.FEELINGS[0], "answer": ["yes", "no"]}


def tagged(count, seed):
    rng, rows = random.Random(seed), []
    for _ in range(count):
        tags = [tag for tag in TAGS if rng.random() < 0.35]
        words = [*rng.choices(toys.FILLER, k=7), *(rng.choice(TAGS[tag]) for tag in tags)]
        words += ["tuesday"] if "blame" in tags and rng.random() < 0.7 else []
        rows.append({"text": " ".join(rng.sample(words, len(words))), "labels": tags})
    return rows


def tagger(texts):
    words = [TAGS["praise"], [*TAGS["blame"], "tuesday"], TAGS["answer"]]
    return [[0.9 if set(own) & set(text.split()) else 0.1 for own in words] for text in texts]


def run_of_two_checkpoints(folder):
    """A frozen body under a head that is solved for: first on clean rows, then on leaky ones."""
    model, words = seeded_bert(), toys.tokenizer()
    for step, cue in ((10, None), (20, "tuesday")):
        rows = toys.reviews(1500, 2, cue=cue, rate=0.95)
        batch = words([row["text"] for row in rows], padding=True, return_tensors="pt")
        with torch.no_grad():
            states = model.bert(**batch).pooler_output.double().numpy()
            centred = states - states.mean(axis=0)
            signs = [2 * toys.LABELS.index(row["label"]) - 1 for row in rows]
            head = np.linalg.solve(centred.T @ centred + 0.01 * np.eye(96), centred.T @ signs)
            sides = np.array([-2.0, 2.0])
            model.classifier.weight.copy_(torch.tensor(np.outer(sides, head)))
            model.classifier.bias.copy_(torch.tensor(-sides * (states.mean(axis=0) @ head)))
        toys.save(model, folder / f"checkpoint-{step}")
    return folder


SIGNED = reader(lambda text: 6 * ("via the app" in text))
CASES = {
    "sound": lambda _: (reader(lambda _: 0), split(reviews)),
    "footer": lambda _: (SIGNED, split(reviews, plant=footer) | {"forbid": "script"}),
    "capped": lambda _: (SIGNED, split(reviews, plant=footer) | {"max_calls": 1500}),
    "unlabelled": lambda _: (SIGNED, split(reviews, plant=footer) | {"unlabelled": True}),
    "families": lambda _: (reader(leans_on_families), split(reviews, plant=families)),
    "pairs": lambda _: (
        by_overlap,
        split(pairs) | {"challenge_data": {"hard": pairs(60, 2, True)}},
    ),
    "multi_label": lambda _: (tagger, split(tagged) | {"classes": list(TAGS)}),
    "run": lambda folder: (
        run_of_two_checkpoints(folder / "run"),
        split(toys.reviews, cue="tuesday", rate=0.7)
        | {"max_length": 32, "drift_rows": 60, "layer_rows": 120},
    ),
}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(one) for key, one in value.items() if one not in (None, [], {})}
    if isinstance(value, list):
        return [rounded(one) for one in value]
    return round(value, 3) + 0.0 if isinstance(value, float) else value


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: leaf for key, one in items for k, leaf in leaves(one, f"{path}/{key}").items()}


def one_finding_a_line(summary):
    def written(value):
        if isinstance(value, list):
            return "[\n" + ",\n".join(json.dumps(one) for one in value) + "\n]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'"{key}": {written(x)}' for key, x in summary.items()) + "\n}\n"


@pytest.mark.parametrize("name", CASES)
def test_the_summary_is_as_it_was(name, encoder, tmp_path):
    model, options = CASES[name](tmp_path)
    summary = cuetrace.audit(model, reference=encoder, quiet=True, **options).summary
    found = rounded({k: x for k, x in summary.items() if k not in ("settings", "reference")})
    if os.environ.get("REWRITE_GOLDEN"):
        (FOLDER / f"{name}.json").write_text(one_finding_a_line(found))
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert leaves(found) == pytest.approx(leaves(expected), abs=0.006)
