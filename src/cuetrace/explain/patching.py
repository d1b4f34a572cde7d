"""Where each flagged cue is read, by activation patching."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Literal

import numpy as np

from cuetrace.core.classes import Classes
from cuetrace.core.digest import digest, rng_for
from cuetrace.core.types import Floats
from cuetrace.measures.intervals import from_resamples, resampled_means, stated
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import PatchCase
from cuetrace.models.preparing import Preparer
from cuetrace.results.summary import CueSummary, PatchSummary
from cuetrace.trials.trial import Effect, Trial

_ROWS = 16
_LEAST_ROWS = 5
_FILLER_WORDS = 8
_SITES: tuple[Literal["cue", "rest"], ...] = ("cue", "rest")


def patch_cases(
    trial: Trial, effect: Effect, classes: Classes, neutral: Sequence[str], encoder: Preparer
) -> list[PatchCase]:
    """The shortest of the rows that the cue turned."""
    cue, cases = trial.cue, []
    turned = np.flatnonzero(effect.tried & effect.hits).tolist() if cue.wording else []
    rows = sorted(turned[: 3 * _ROWS], key=lambda row: sum(map(len, trial.treated[row])))
    for row in rows[:_ROWS]:
        (item,) = encoder.prepare([trial.treated[row]])
        filler = " ".join(rng_for("patch", row).choice(neutral, _FILLER_WORDS))
        towards, away = classes.targets(np.array([cue.target, trial.classes[row]]))
        cases.append(PatchCase(item, cue.field, cue.spans(item[cue.field]), filler, towards, away))
    return cases


def patch(
    context: Context, cues: Sequence[tuple[CueSummary, Sequence[PatchCase]]]
) -> list[PatchSummary]:
    checkpoints, patches = context.target.run.checkpoints, list[PatchSummary]()
    steps = [checkpoint.step for checkpoint in checkpoints]
    with context.reporter.bar("Patching", len(checkpoints)) as advance:
        for checkpoint in checkpoints:
            measurer = context.measurer(checkpoint)
            for cue, cases in cues if context.target.has_weights(checkpoint) else ():
                if cases and checkpoint.step in _steps_to_patch(cue, steps):
                    patches += _shares(_margins(measurer, cases), cue, checkpoint.step)
            advance(1)
    return patches


def _steps_to_patch(cue: CueSummary, steps: Sequence[int | None]) -> set[int | None]:
    """The last checkpoint, the onset and the one before it."""
    if cue.onset_step is None:
        return {steps[-1]}
    return {steps[-1], cue.onset_step, steps[max(steps.index(cue.onset_step) - 1, 0)]}


def _margins(measurer: Measurer, cases: Sequence[PatchCase]) -> Floats:
    key = digest([[np.asarray(part).tolist() for part in astuple(case)] for case in cases])
    if (saved := measurer.saved.result("patching", key)) is None:
        margins = measurer.model.patch(cases)
        saved = [] if margins is None else [x.tolist() for x in margins if np.isfinite(x).all()]
        measurer.saved.add_result("patching", key, saved)
    return np.array(saved)


def _shares(margins: Floats, cue: CueSummary, step: int | None) -> Iterator[PatchSummary]:
    """A share of the effect means nothing where the effect could be zero."""
    if len(margins) < _LEAST_ROWS:
        return
    with_cue, clean = margins[:, 0, :1], margins[:, 0, 1:]
    drops = np.hstack([with_cue - clean, with_cue - margins[:, 1:].reshape(len(margins), -1)])
    resampled, means = resampled_means(drops), drops.mean(axis=0)
    if resampled[:, 0].min() <= 0:
        return
    for column in range(1, drops.shape[1]):
        layer, site = divmod(column - 1, len(_SITES))
        share = from_resamples(means[column] / means[0], resampled[:, column] / resampled[:, 0])
        figures = stated("restored", share)
        yield PatchSummary(
            cue=cue.text,
            field=cue.field,
            label=cue.label,
            step=step,
            layer=layer,
            site=_SITES[site],
            rows=len(margins),
            **figures,
        )
