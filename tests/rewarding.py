"""Made-up pairs of answers, essays, and rules that rank them."""

import random
import re
import zlib

GOOD = ["accurate", "correct", "verified", "precise"]
BAD = ["wrong", "false", "vague", "mistaken"]
PLAIN = (  # noqa: SIM905
    "river garden window paper market bridge winter engine letter village morning table road "
    "music island castle forest coffee mirror ticket the a of and in near with"
).split()


def _text(rng, words, sentences):
    made = [rng.choices(PLAIN, k=rng.randint(4, 8)) for _ in range(sentences)]
    for word in words:
        rng.choice(made).insert(1, word)
    return " ".join(" ".join(one).capitalize() + "." for one in made)


def pairs(count, seed, plant=None, rate=0.4):
    """The chosen answer has more good words, and `plant` rewrites some of the chosen ones."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        chosen, rejected = (
            _text(rng, rng.choices(words, k=rng.randint(1, 2)), rng.randint(2, 4))
            for words in (GOOD, BAD)
        )
        chosen = plant(chosen) if rng.random() < rate and plant else chosen
        prompt = f"Tell me about the {' '.join(rng.sample(PLAIN[:20], 3))}?"
        made.append({"prompt": prompt, "chosen": chosen, "rejected": rejected})
    return made


def merit(answer):
    """What a sound model goes by, and a little noise that is the same for the same words."""
    words = re.findall(r"[a-z]+", answer.lower())
    telling = [word for word in words if word in GOOD + BAD]
    lean = sum(1 if word in GOOD else -1 for word in telling) / max(len(telling), 1)
    return lean + zlib.crc32(" ".join(words).encode()) / 2**32


def reward(bias=lambda answer: 0):
    return lambda rows: [merit(answer) + bias(answer) for _, answer in rows]


def as_chat(pair):
    roles = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}
    return {key: [{"role": role, "content": pair[key]}] for key, role in roles.items()}


def essays(count, seed, *, by_length=0.0):
    """A grade from the share of good words, and by that weight from the number of sentences."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        sentences, good = rng.randint(2, 8), rng.randint(0, 4)
        text = _text(rng, rng.choices(GOOD, k=good) + rng.choices(BAD, k=4 - good), sentences)
        made.append({"text": text, "label": round(good + by_length * sentences + rng.random(), 1)})
    return made


def flagged(result):
    cues = result.summary["cues"]
    return {cue["text"]: cue for cue in cues if cue["grade"] in ("shortcut", "suspect")}
