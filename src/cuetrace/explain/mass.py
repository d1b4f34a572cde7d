"""The share of attribution that a cue's words get."""

import numpy as np

from cuetrace.core.types import Floats
from cuetrace.cues.cue import Cue
from cuetrace.explain.attribution import ExplainedRows
from cuetrace.measures.drift import span_mass
from cuetrace.models.measurer import Measurer


def measure_mass(cue: Cue, rows: ExplainedRows, measurer: Measurer) -> Floats:
    """[rows, 2]: the cue's share of each row's attribution, and of its tokens."""
    texts = [item[cue.field] for item in measurer.encoder.prepare(rows.inputs)]
    masses = np.array(
        [
            span_mass(row, cue.field, cue.spans(text), rows.settings.special_tokens)
            for row, text in zip(rows.attributions(measurer), texts, strict=True)
        ]
    )
    read: Floats = masses[masses[:, 1] > 0]  # truncation or clean-up may have taken the cue
    return read
