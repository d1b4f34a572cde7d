"""Each label's recall and false-positive rate."""

from typing import Literal

from cuetrace.core.types import Bools

Rate = Literal["recall", "fpr"]

RATE_NAMES: dict[Rate, str] = {"recall": "recall", "fpr": "false-positive rate"}


def rate_rows(has_label: Bools) -> dict[Rate, Bools]:
    """A rate is the share of these rows that the model gives the label to."""
    return {"recall": has_label, "fpr": ~has_label}
