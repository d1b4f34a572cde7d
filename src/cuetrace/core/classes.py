"""The classes that an audit speaks of, onto which both file labels and model labels map."""

from dataclasses import dataclass

import numpy as np

from cuetrace.core.types import Bools, Examples, Floats, Ints, Labelled


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    of_model: tuple[int, ...]
    """The class of each of the model's labels."""
    of_file: dict[str, int]

    def scores(self, logits: Floats) -> Floats:
        """A class scores as its best label, so the top class is the top label's class."""
        order = np.argsort(self.of_model, kind="stable")
        firsts = np.searchsorted(np.array(self.of_model)[order], np.arange(len(self.names)))
        found: Floats = np.maximum.reduceat(logits[:, order], firsts, axis=1)
        return found

    def targets(self, classes: Ints) -> Bools:
        """[rows, model labels]: the labels that make up each row's class."""
        marked: Bools = classes[:, None] == np.array(self.of_model)
        return marked

    def label(self, examples: Examples) -> Labelled:
        return Labelled(examples.inputs, np.array([self.of_file[name] for name in examples.labels]))


def rank_in_class(classes: Ints) -> Ints:
    """For each row, how many earlier rows have its class."""
    order, rank = np.argsort(classes, kind="stable"), np.empty(len(classes), dtype=np.int64)
    rank[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return rank
