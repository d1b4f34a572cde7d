"""A style or a topic is told once: as itself, or as the phrase that spells it out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from cuetrace.auditing.stages.facts import Facts
from cuetrace.core.types import FLAGGED_GRADES
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.results.evidence import Includes
from cuetrace.search.sides import is_part_of, is_spelt_out


def told_once(
    facts: dict[Cue, Facts], fixed: Collection[Cue], search: SearchData
) -> dict[Cue, Facts]:
    """Less the cues that another stands for. The `fixed` ones stay, whatever overlaps them."""
    kept = dict(facts)
    for side in (cue for cue in facts if isinstance(cue, SideCue)):
        judged = [cue for cue, one in kept.items() if one.grade not in ("unused", "unjudged")]
        if any(is_spelt_out(side, cue, search) for cue in judged):
            del kept[side]
        elif facts[side].grade in FLAGGED_GRADES:
            loose = (cue for cue in kept if cue not in fixed and not search.accepts(cue.text))
            parts = [cue for cue in loose if is_part_of(cue, kept[cue].evidence, side, search)]
            kept[side] = _including(facts[side], [(cue, kept.pop(cue)) for cue in parts])
    return kept


def _including(facts: Facts, parts: Sequence[tuple[Cue, Facts]]) -> Facts:
    """A shortcut among its words must still fail a gate once it is no finding of its own."""
    for cue, one in parts:
        if one.grade == "shortcut":
            found = [*facts.evidence, Includes(text=cue.text, kind=cue.kind)]
            return replace(facts, evidence=found, grade="shortcut")
    return facts
