"""Which of an audit's cues are repaired, and the way that suits each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.pairs import mirrored
from cuetrace.core.types import Examples, Floats, Input, Ints, Labelled
from cuetrace.cues.cue import Cue, is_repaired_by_edits
from cuetrace.cues.finder import restore
from cuetrace.cues.policy import finding_key
from cuetrace.cues.sides import SideCue
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.data.text import is_word, tokens
from cuetrace.editing import copying
from cuetrace.editing.pairs import balance_pairs, pair_weights, without_in_either
from cuetrace.editing.repairing import Strategy, is_part_of_sentence, repair_rows, row_weights
from cuetrace.results.folder import Results

Way = Literal["edit", "weigh", "join", "swap", "fit", "mention", "contradict"]

COPIERS: dict[Way, Callable[..., Iterable[copying.Copy]]] = {
    "join": copying.joined,
    "swap": copying.swapped,
    "fit": copying.fitted,
    "mention": copying.mentioning,
    "contradict": copying.contradicting,
}
_SCORE_BANDS = (0.2, 0.4, 0.6, 0.8)
_HEAVIEST_REAL_ROW = 5.0
_MADE_PAIR_WEIGHT = 3.0
"""They are few, and stand against all the real pairs that overlap."""


@dataclass(frozen=True)
class Revision:
    """The training rows, some of them edited, and after them any that were added."""

    inputs: list[Input]
    sources: Ints
    """For each, the original row whose label it has."""
    weights: Floats
    ways: dict[Cue, Way] = field(default_factory=dict)
    copies: dict[Cue, range] = field(default_factory=dict)
    """The rows that were added for each cue."""

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    def plus(self, cue: Cue, copies: Sequence[copying.Copy], weight: float) -> Self:
        return replace(
            self,
            inputs=[*self.inputs, *(one.item for one in copies)],
            sources=np.append(self.sources, self.sources[[one.source for one in copies]]),
            weights=np.append(self.weights, np.full(len(copies), weight)),
            copies=self.copies | {cue: range(len(self.inputs), len(self.inputs) + len(copies))},
        )


@dataclass(frozen=True)
class Plan:
    results: Results
    chosen: tuple[int, ...]
    """The cues' places in the summary."""

    @classmethod
    def of(cls, results: Results, named: Sequence[str]) -> Self:
        """The shortcuts and the cues that the user names; with neither, whatever is flagged."""
        cues = {n: cue for n, cue in enumerate(results.summary.cues) if cue.label is not None}
        keys = {finding_key(cue.text) for cue in cues.values()}
        if unknown := [text for text in named if finding_key(text) not in keys]:
            raise InputError(
                f"The audit has no cue {listed(unknown)} that points to a label. Name one of "
                f"{listed(cue.text for cue in cues.values())}, or audit again with --forbid."
            )
        asked, flagged = set(map(finding_key, named)), [n for n in cues if cues[n].flagged]
        chosen = [
            n
            for n, cue in cues.items()
            if (n in flagged and cue.grade == "shortcut") or finding_key(cue.text) in asked
        ]
        if not (chosen or flagged):
            raise InputError(
                "The audit flags no cue that points to a label and is not accepted, so there is "
                "nothing to repair. To repair another of its cues, name it with --cue."
            )
        return cls(results, tuple(chosen or flagged))

    @cached_property
    def cues(self) -> list[Cue]:
        return [restore(self.results.manifest["cues"][n]) for n in self.chosen]

    @cached_property
    def columns(self) -> dict[int | None, list[Cue]]:
        """The cues of each label of a multi-label head. Any other model's are under None."""
        found: dict[int | None, list[Cue]] = {}
        for n, cue in zip(self.chosen, self.cues, strict=True):
            found.setdefault(self.results.manifest["cues"][n].get("column"), []).append(cue)
        return found

    @cached_property
    def grades(self) -> dict[Cue, str]:
        summaries = self.results.summary.cues
        return {cue: summaries[n].grade for n, cue in zip(self.chosen, self.cues, strict=True)}

    def without(self, cues: Sequence[Cue]) -> Self:
        kept = (n for n, cue in zip(self.chosen, self.cues, strict=True) if cue not in cues)
        return replace(self, chosen=tuple(kept))

    @property
    def has_pairs(self) -> bool:
        return self.results.summary.task == "preference"

    def classes(
        self, examples: Examples, label_map: Mapping[Any, Any] | None, column: int | None
    ) -> tuple[list[str], Ints]:
        """The groups that a cue is spread over, numbered as the cues' targets are."""
        manifest, summary = self.results.manifest, self.results.summary
        if column is not None:
            has = label_matrix(examples, label_map, manifest["model_labels"])[:, column]
            return ["the rest", manifest["model_labels"][column]], has.astype(int)
        if summary.task == "score":
            scores = np.array(examples.labels, dtype=float)
            edges = np.unique([scores.min(), *np.quantile(scores, _SCORE_BANDS, method="higher")])
            return [f"scores from {x:g}" for x in edges], np.digitize(scores, edges) - 1
        names, numbers = [*manifest["data"]["eval"]["classes"]], dict[str, int]()
        for dataset in ("eval", "train"):
            numbers |= manifest["data"].get(dataset, {}).get("of_file", {})
        for label in sorted({*examples.labels} - numbers.keys()):
            names += [] if label in names else [label]
            numbers[label] = names.index(label)
        return names, np.array([numbers[label] for label in examples.labels])

    def revise(
        self,
        examples: Examples,
        label_map: Mapping[Any, Any] | None,
        strategy: Strategy = "balance",
        seed: int = 0,
    ) -> Revision:
        found = Revision(examples.inputs, np.arange(len(examples)), np.ones(len(examples)))
        if self.has_pairs:
            return self._revise_pairs(found, strategy, seed)
        for column, cues in self.columns.items():
            classes = self.classes(examples, label_map, column)[1][found.sources]
            found = self._revise(found, classes, cues, strategy, seed)
        return replace(found, weights=found.weights / found.weights.mean())

    def is_in(self, examples: Examples) -> bool:
        """Whether there is anything in these rows to repair. An overused cue needs no row."""
        inputs = [*examples.inputs, *(mirrored(examples.inputs) if self.has_pairs else ())]
        return any(self.grades[cue] == "overused" or cue.shows(inputs).any() for cue in self.cues)

    def way(self, cue: Cue, rows: Labelled, strategy: Strategy) -> Way:
        if strategy == "weigh":
            return "weigh"
        if self.grades[cue] == "overused":
            return "mention" if any(map(is_word, tokens(" ".join(cue.spellings)))) else "weigh"
        if strategy == "strip":
            return "edit" if is_repaired_by_edits(cue) else "weigh"
        if isinstance(cue, SideCue):
            return "swap" if cue.by_sentence else "join"
        has_labels = not self.results.summary.is_ranking
        if is_repaired_by_edits(cue):
            return "fit" if has_labels and is_part_of_sentence(cue, rows) else "edit"
        can_make = has_labels and next(iter(cue.counter_rows(rows, rng_for("way"))), None)
        return "contradict" if can_make else "weigh"

    def _revise(
        self, so_far: Revision, classes: Ints, cues: Sequence[Cue], strategy: Strategy, seed: int
    ) -> Revision:
        ways = {cue: self.way(cue, Labelled(so_far.inputs, classes), strategy) for cue in cues}

        def taking(*some: Way) -> list[Cue]:
            return [cue for cue in cues if ways[cue] in some]

        is_cut = any(one.truncated for one in self.results.summary.data.values())
        before = Labelled(so_far.inputs, classes)
        rows = Labelled(
            repair_rows(before, taking("edit"), strategy, seed, are_cut=is_cut), classes
        )
        weights = so_far.weights * row_weights(rows, taking("weigh", "join", "contradict"))
        for cue in taking("mention"):  # a real row teaches more than a made one
            held, own = cue.holds(rows.inputs), classes == cue.target
            ratio = (held & own).sum() / max((held & ~own).sum(), 1)
            weights[held & ~own] *= np.clip(ratio, 1, _HEAVIEST_REAL_ROW)
        found = Revision(rows.inputs, so_far.sources, weights, so_far.ways | ways)
        for cue in taking(*COPIERS):
            copies = [*COPIERS[ways[cue]](cue, rows, rng_for("copies", seed, cue.text, cue.field))]
            found = found.plus(cue, copies, _MADE_PAIR_WEIGHT if ways[cue] == "contradict" else 1)
            classes = np.append(classes, classes[[one.source for one in copies]])
        # Such a cue may fit few rows, so weights do what the copies have left.
        left = row_weights(Labelled(found.inputs, classes), taking("fit"))
        return replace(found, weights=found.weights * left)

    def _revise_pairs(self, so_far: Revision, strategy: Strategy, seed: int) -> Revision:
        pairs = so_far.inputs
        ways: dict[Cue, Way] = dict.fromkeys(self.cues, "weigh")
        for cue in filter(is_repaired_by_edits, self.cues) if strategy != "weigh" else ():
            is_stripped, ways[cue] = strategy == "strip", "edit"
            pairs = (
                without_in_either(cue, pairs) if is_stripped else balance_pairs(cue, pairs, seed)
            )
        weights = pair_weights(pairs, [cue for cue in ways if ways[cue] == "weigh"])
        return Revision(pairs, so_far.sources, weights, ways)
