"""A few probe rows, with each word's attribution at each checkpoint."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cuetrace.analyses.accuracy import predicted
from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.analyses.drift import Drift
from cuetrace.analyses.plan import Plan
from cuetrace.core.types import Attributed, Floats, Input, Ints
from cuetrace.cues.kind import Cue
from cuetrace.data.text import token_spans
from cuetrace.measures.drift import normalise
from cuetrace.results.summary import Highlight

_HIGHLIGHTS = 12
_WITH_CUE = 4


@ANALYSES.register
class Highlights(Analysis[None]):
    order, title, part, costly = 70, "highlighted words", "drift", True
    needs = Drift.needs

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        if self.asked and self.plan.settings.examples:
            found.highlights = _highlights(self.plan, context, readings, found.worrying)


def _highlights(
    plan: Plan, context: Context, readings: Sequence[Reading], flagged: Sequence[Cue]
) -> list[Highlight]:
    probe, names = plan.probe, plan.classes.names
    drifts = np.array([r[Drift] for r in readings if r[Drift] is not None]).reshape(-1, len(probe))
    moved = np.nan_to_num(drifts).sum(axis=0) / np.maximum((~np.isnan(drifts)).sum(axis=0), 1)
    rows, found = _telling_rows(probe.inputs, moved, flagged), []
    explained = [
        plan.explain(context.measurer(r.checkpoint), probe.take(np.array(rows))) for r in readings
    ]
    for row, attributed in zip(rows, zip(*explained, strict=True), strict=True):
        texts = context.target.encoder.prepare([probe.inputs[row]])[0]
        cuts = [_cuts(text, attributed[-1], field) for field, text in enumerate(texts)]
        found.append(
            Highlight(
                label=names[probe.classes[row]],
                drift=None if np.isnan(drifts[:, row]).all() else float(moved[row]),
                fields=[[t[a:b] for a, b in pairwise(c)] for t, c in zip(texts, cuts, strict=True)],
                shares=[[_shares(one, f, c) for f, c in enumerate(cuts)] for one in attributed],
                predicted=[
                    names[predicted(r, plan.evaluation)[plan.probe_rows[row]]] for r in readings
                ],
            )
        )
    return found


def _telling_rows(inputs: Sequence[Input], moved: Floats, flagged: Sequence[Cue]) -> list[int]:
    """A few rows with a flagged cue, then rows from the most to the least drift."""
    held = [np.flatnonzero(cue.holds(inputs))[:_WITH_CUE] for cue in flagged if cue.wording]
    rows = [int(row) for part in held for row in part][: 2 * _WITH_CUE]
    by_drift = np.argsort(-moved, kind="stable")
    spread = np.linspace(0, len(inputs) - 1, _HIGHLIGHTS - len(rows)).astype(int)
    return list(dict.fromkeys([*rows, *by_drift[spread].tolist()]))


def _cuts(text: str, row: Attributed, field: int) -> Ints:
    """Where words begin and end, as far as the model read."""
    spans = row.spans[row.fields == field]
    end = int(spans.max()) if len(spans) else 0
    return np.unique([0, end, *(at for span in token_spans(text[:end]) for at in span)])


def _shares(row: Attributed, field: int, cuts: Ints) -> list[float]:
    """Each token's share goes to the piece with its last character, past any leading space."""
    own = row.fields == field
    pieces = np.clip(np.searchsorted(cuts, row.spans[own, 1]) - 1, 0, max(len(cuts) - 2, 0))
    shares = np.bincount(pieces, normalise(row.scores)[own], minlength=len(cuts) - 1)
    return [round(float(share), 4) for share in shares[: len(cuts) - 1]]
