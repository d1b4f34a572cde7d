"""Where each flagged cue is read, by activation patching."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Literal

import numpy as np

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.cues import Cues
from cuetrace.analyses.cues.discovery import search_data
from cuetrace.core.digest import digest, rng_for
from cuetrace.core.types import Floats
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import from_resamples, resampled_means, stated
from cuetrace.models.internals.patching import PatchCase
from cuetrace.models.measurer import Measurer
from cuetrace.report.wording.layers import where_read
from cuetrace.results.summary import CueSummary, PatchSummary

_ROWS = 16
_LEAST_ROWS = 5
_FILLER_WORDS = 8
_NEUTRAL_ROWS = 2000
_SITES: tuple[Literal["cue", "rest"], ...] = ("cue", "rest")


@ANALYSES.register
class Patching(Analysis[None]):
    order, title, costly = 85, "patching", True
    needs = frozenset({"answers", "hidden states"})

    @property
    def asked(self) -> bool:
        return {"cues", "layers"} <= set(self.plan.settings.only)

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        pairs = zip(found.summary.cues, found.trials, strict=True)
        flagged = [(told, t) for told, t in pairs if told.flagged and t.cue.test == "edit"]
        if not self.asked or not flagged:
            return
        cases = [self._cases(trial, readings[-1], context) for _, trial in flagged]
        patches: list[PatchSummary] = []
        with context.reporter.bar("Patching", len(readings)) as advance:
            for reading in readings:
                own = context.measurer(reading.checkpoint)
                for (told, _), rows in zip(flagged, cases, strict=True):
                    wanted = reading.checkpoint.step in _steps(told, readings)
                    if wanted and rows and context.target.has_weights(reading.checkpoint):
                        patches += _shares(_margins(own, rows), told, reading.checkpoint.step)
                advance(1)
        told_of = where_read(patches, [told for told, _ in flagged], readings[-1].checkpoint.step)
        found.state(patching=patches, layer_findings=told_of + found.summary.layer_findings)
        if left := [told.text for told, _ in flagged if not any(p.is_of(told) for p in patches)]:
            found.leave_out("unpatched", cues=left)

    def _cases(self, trial: Trial, last: Reading, context: Context) -> list[PatchCase]:
        """The shortest of the rows that the cue turned."""
        cue, effect, encoder = trial.cue, last[Cues][trial.cue], context.target.encoder
        if not cue.wording:
            return []
        turned = np.flatnonzero(effect.counted & (effect.predicted == cue.target)).tolist()
        rows = sorted(turned[: 3 * _ROWS], key=lambda row: sum(map(len, trial.treated[row])))
        neutral = search_data(self.plan, encoder, _NEUTRAL_ROWS).neutral_words[cue.field]
        sides, cases = self.plan.classes.targets, []
        for row in rows[:_ROWS]:
            (item,), rng = encoder.prepare([trial.treated[row]]), rng_for("patch", row)
            filler = " ".join(rng.choice(neutral, _FILLER_WORDS))
            towards, away = sides(np.array([cue.target, trial.classes[row]]))
            cases.append(
                PatchCase(item, cue.field, cue.spans(item[cue.field]), filler, towards, away)
            )
        return cases


def _steps(cue: CueSummary, readings: Sequence[Reading]) -> set[int | None]:
    """The last checkpoint, the onset and the one before it."""
    steps = [reading.checkpoint.step for reading in readings]
    at = len(steps) - 1 if cue.onset_step is None else steps.index(cue.onset_step)
    return {steps[-1], steps[at], steps[max(at - (cue.onset_step is not None), 0)]}


def _margins(own: Measurer, cases: Sequence[PatchCase]) -> Floats:
    key = digest([[np.asarray(part).tolist() for part in astuple(case)] for case in cases])
    if (saved := own.saved.result("patching", key)) is None:
        margins = own.model.patch(cases)
        saved = [] if margins is None else [x.tolist() for x in margins if np.isfinite(x).all()]
        own.saved.add_result("patching", key, saved)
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
