"""Size the probe set from a trial of a few rows, so that every checkpoint gets the same ones."""

import math

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.reading import announce
from cuetrace.core.types import Floats
from cuetrace.explain.drift import measure_drift
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer

_PRECISION = 0.1
"""Of the first drift, which is what the later ones are held against."""
_STEP = 50


def with_enough_drift_rows(context: Context, setup: Setup, last: Measurer) -> Setup:
    if not setup.explains_probe_set or len(setup.probe_rows) == len(setup.probe_pool):
        return setup
    first, second = (
        last if one == last.checkpoint else context.measurer(one)
        for one in context.target.run.checkpoints[:2]
    )
    with context.reporter.bar("Sizing the probe set", 2 * setup.probe.cost) as advance:
        for measurer in (first, second):
            announce(setup, [], measurer)
            with measurer.advancing(advance):
                setup.probe.attributions(measurer)
            if measurer is not last:
                measurer.release(context.target.load)
    drifts = measure_drift(setup.probe, second, first).by_row
    assert drifts is not None
    return setup.with_probe_rows(rows_needed(drifts) or len(setup.probe_pool))


def rows_needed(drifts: Floats) -> int | None:
    """For the mean's 95% interval to reach no further than `_PRECISION` of it. NaN is undefined."""
    known = drifts[~np.isnan(drifts)]
    if len(known) < 2 or not known.mean():
        return None
    rows = (1.96 * known.std(ddof=1) / (_PRECISION * known.mean())) ** 2 * len(drifts) / len(known)
    return max(_STEP * math.ceil(rows / _STEP), len(drifts))
