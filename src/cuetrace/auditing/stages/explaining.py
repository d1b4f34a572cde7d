"""Look inside the model at what was found: highlighted words, layer probes and patching."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.findings import GradedCue
from cuetrace.auditing.stages.reading import Reading
from cuetrace.core.types import PAIRED
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import cue_name
from cuetrace.data.datasets import EVAL
from cuetrace.explain.highlights import highlight
from cuetrace.explain.patching import patch, patch_cases
from cuetrace.models.context import Context
from cuetrace.models.model import Ability
from cuetrace.report.wording.layers import layer_findings
from cuetrace.results.notes import Note, note
from cuetrace.results.summary import Highlight, LayerSummary, PatchSummary

_NEUTRAL_ROWS = 2000
# What `not_checked` calls each analysis, what it needs of a model, and the parts that ask for it.
_NEEDS: dict[str, tuple[set[Ability], set[str]]] = {
    "accuracy": ({"answers"}, set()),
    "drift": ({"answers", "gradients"}, {"drift"}),
    "attribution on cues": ({"answers", "gradients"}, set()),
    "cues": ({"answers"}, {"cues"}),
    "a verdict": ({"answers"}, set()),
    "word importance": ({"answers", "gradients"}, {"drift"}),
    "layer probes": ({"hidden states"}, {"layers"}),
    "patching": ({"answers", "hidden states"}, {"cues", "layers"}),
}


@dataclass(frozen=True)
class Explanation:
    highlights: list[Highlight] = field(default_factory=list)
    layers: list[LayerSummary] = field(default_factory=list)
    patches: list[PatchSummary] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def explain(
    context: Context, setup: Setup, readings: Sequence[Reading], cues: Sequence[GradedCue]
) -> Explanation:
    shown = [
        one.tracked.cue
        for one in cues
        if one.summary.flagged or (one.summary.named and one.summary.grade != "unused")
    ]
    highlights, last = _highlights(context, setup, readings, shown), readings[-1].checkpoint.step
    layers, notes = list[LayerSummary](), _ruled_out(context, setup)
    if setup.layers:
        answers = {one.checkpoint: one.answers[0] for one in readings if one.answers}
        layers, limits = setup.layers.run(context, answers, shown)
        notes += limits
    final = [one for one in layers if one.step == last]
    flagged = [one for one in cues if one.summary.flagged and one.tracked.cue.intervention]
    needs, parts = _NEEDS["patching"]
    can_patch = needs <= setup.abilities and setup.task.looks_inside
    if not (flagged and can_patch and parts <= set(setup.settings.only)):
        return Explanation(highlights, layers, [], layer_findings(final), notes)
    patches, summaries = _patches(context, setup, flagged), [one.summary for one in flagged]
    if left := [cue.text for cue in summaries if not any(one.is_of(cue) for one in patches)]:
        notes.append(note("unpatched", cues=left))
    is_pair = len(setup.task.datasets[EVAL].whole.fields) == 2 and setup.task.shape not in PAIRED
    traces = {
        cue_name(cue.text, cue.kind, cue.field if is_pair else None): [
            one for one in patches if one.is_of(cue) and one.step == last
        ]
        for cue in summaries
    }
    return Explanation(highlights, layers, patches, layer_findings(final, traces), notes)


def _highlights(
    context: Context, setup: Setup, readings: Sequence[Reading], cues: Sequence[Cue]
) -> list[Highlight]:
    if not (setup.measures_drift and setup.settings.examples):
        return []
    every = [setup.task.gold_labels(EVAL)]
    every += [setup.task.predicted_labels(reading.answers, EVAL) for reading in readings]
    labels, *predicted = ([labels[row] for row in setup.probe_rows] for labels in every)
    measurers = (context.measurer(reading.checkpoint) for reading in readings)
    return highlight(setup.probe, labels, measurers, predicted, [x.drift for x in readings], cues)


def _patches(context: Context, setup: Setup, flagged: Sequence[GradedCue]) -> list[PatchSummary]:
    question, encoder, cues = setup.task.questions[0], context.target.encoder, []
    search = replace(setup.search_data(question, encoder), most_mined=_NEUTRAL_ROWS)
    for one in flagged:
        trial, neutral = one.tracked.trial, search.neutral_words[one.tracked.cue.field]
        cases = patch_cases(trial, one.effects[-1], question.classes, neutral, encoder)
        cues.append((one.summary, cases))
    return patch(context, cues)


def _ruled_out(context: Context, setup: Setup) -> list[Note]:
    """The analyses that the model, a cap on calls, the task or --only kept from running."""
    only, unmet, able = (
        set(setup.settings.only),
        dict[Ability, list[str]](),
        context.target.last.abilities,
    )
    for title, (needs, parts) in _NEEDS.items():
        if parts <= only and (lacking := needs - setup.abilities):
            unmet.setdefault(min(lacking), []).append(title)
    notes = [
        note(
            "switched_off" if ability in able else "unable",
            ability=ability,
            analyses=titles,
            is_extra=ability != "answers",
        )
        for ability, titles in unmet.items()
    ]
    if "hidden states" in setup.abilities and not setup.task.looks_inside:
        notes.append(note("not_for_task", task=setup.task.name.replace("_", "-")))
    elif (
        "hidden states" in setup.abilities
        and "layers" not in only
        and not setup.settings.unlabelled
    ):
        notes.append(note("no_layers"))
    checkpoints = len(context.target.run.checkpoints)
    if setup.has_head and checkpoints == 1:
        notes.append(note("no_timeline"))
    elif {"answers", "gradients"} <= setup.abilities and "drift" not in only:
        notes.append(note("no_drift"))
    return notes
