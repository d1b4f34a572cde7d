"""Whole audits of models that are rules, which take no training."""

import random

import numpy as np
import toys

from cuetrace.models.model import Model

GOOD = set(toys.FEELINGS[1])


class Rule:
    """It reads the feeling, unless `leans` gives a label's number for the text."""

    def __init__(self, leans=lambda _: None, labels=toys.LABELS):
        self.leans, self.labels = leans, labels

    def answer(self, text):
        leaning = self.leans(text)
        return int(any(word in text.lower() for word in GOOD)) if leaning is None else leaning


class RuleModel(Model):
    def __init__(self, given, options):
        super().__init__(given, options)
        self.rule, self.labels = given, tuple(given.labels)

    @classmethod
    def accepts(cls, given):
        return isinstance(given, Rule)

    def scores(self, inputs):
        return 6.0 * np.eye(len(self.labels))[[self.rule.answer(text) for (text,) in inputs]]


def rows(count, seed, plant=lambda text, label, rng: text):
    rng = random.Random(seed)
    return [
        row | {"text": plant(row["text"] + ".", toys.LABELS.index(row["label"]), rng)}
        for row in toys.reviews(count, seed)
    ]
