"""How a model's logits become its answer."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from cuetrace.core.types import Floats


@dataclass(frozen=True)
class Decision:
    """It is applied to saved logits, so trying another threshold measures no row again."""

    threshold: float | None = None
    """The probability at which the second of two labels is given."""
    one_logit: bool = False
    column: int | None = None
    """For a multi-label head, the label that is being told from its absence."""

    def scores(self, logits: Floats) -> Floats:
        """Scores whose highest is the answer. With no threshold, their softmax is the model's."""
        if self.column is not None and len(logits):
            logits = logits[:, self.column, None] * np.array([-0.5, 0.5], logits.dtype)
        if self.one_logit:  # a logit and its negative are twice the log odds apart
            logits = logits / 2
        if self.threshold is None or not len(logits) or logits.shape[1] != 2:
            return logits
        shifted: Floats = logits + np.array([0.5, -0.5], logits.dtype) * float(
            logit(self.threshold)
        )
        return shifted
