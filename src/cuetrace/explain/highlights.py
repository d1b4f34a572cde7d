"""A few probe rows, with each word's attribution at each checkpoint."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from cuetrace.core.types import Attributed, Floats, Input, Ints
from cuetrace.cues.cue import Cue
from cuetrace.data.text import token_spans
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.explain.drift import Drift
from cuetrace.measures.drift import normalise
from cuetrace.models.measurer import Measurer
from cuetrace.results.summary import Highlight

_HIGHLIGHTS = 12
_WITH_CUE = 4


def highlight(
    probe: ExplainedRows,
    labels: Sequence[str],
    checkpoints: Iterable[Measurer],
    predicted: Sequence[Sequence[str]],
    drifts: Sequence[Drift],
    flagged: Sequence[Cue],
) -> list[Highlight]:
    """`labels` are the probe rows' own, and `predicted` each checkpoint's answers."""
    by_row = np.array([x.by_row for x in drifts if x.by_row is not None]).reshape(-1, len(labels))
    moved = np.nan_to_num(by_row).sum(axis=0) / np.maximum((~np.isnan(by_row)).sum(axis=0), 1)
    rows, explained, found = _telling_rows(probe.inputs, moved, flagged), [], []
    shown = probe.take(np.array(rows))
    for measurer in checkpoints:
        explained.append(shown.attributions(measurer))
        inputs = measurer.encoder.prepare(shown.inputs)
    for row, texts, attributed in zip(rows, inputs, zip(*explained, strict=True), strict=True):
        cuts = [_cuts(text, attributed[-1], field) for field, text in enumerate(texts)]
        found.append(
            Highlight(
                label=labels[row],
                drift=None if np.isnan(by_row[:, row]).all() else float(moved[row]),
                fields=[[t[a:b] for a, b in pairwise(c)] for t, c in zip(texts, cuts, strict=True)],
                shares=[[_shares(one, f, c) for f, c in enumerate(cuts)] for one in attributed],
                predicted=[answers[row] for answers in predicted],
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
    in_field = row.fields == field
    pieces = np.clip(np.searchsorted(cuts, row.spans[in_field, 1]) - 1, 0, max(len(cuts) - 2, 0))
    shares = np.bincount(pieces, normalise(row.scores)[in_field], minlength=len(cuts) - 1)
    return [round(float(share), 4) for share in shares[: len(cuts) - 1]]
