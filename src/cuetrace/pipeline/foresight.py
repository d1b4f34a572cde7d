"""Tell a measurer what will be asked of each row, so that one pass answers it all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cuetrace.core.cue import Cue
from cuetrace.core.errors import InputError
from cuetrace.core.types import Labelled
from cuetrace.pipeline.datasets import EVAL, Given, match_datasets
from cuetrace.pipeline.measurer import Measurer
from cuetrace.pipeline.plan import Plan
from cuetrace.pipeline.probing import probed_inputs


def foresee_unchecked(
    plan: Plan, given: Mapping[str, Given], labels: Sequence[str], measurer: Measurer
) -> None:
    """Checking the labels' order is the first pass of some eval rows, so take it on trust here."""
    try:
        datasets = match_datasets({EVAL: given[EVAL]}, labels, None, plan.settings)
    except InputError:  # only the model's answers can tell the order, or it is refused later
        return
    foresee_datasets(replace(plan, datasets=datasets), measurer)


def foresee_datasets(plan: Plan, measurer: Measurer) -> None:
    if "drift" in plan.settings.only:
        _will_explain(plan, measurer, plan.probe)
    elif "cues" in plan.settings.only:
        _will_explain(plan, measurer, plan.salience)
    if measurer.keeper is not None:
        measurer.keeper.wanted.update(probed_inputs(plan, measurer.encoder, []))


def foresee_cues(plan: Plan, measurer: Measurer, mass_rows: Mapping[Cue, Labelled]) -> None:
    for rows in mass_rows.values():
        _will_explain(plan, measurer, rows)
    if measurer.keeper is not None:
        measurer.keeper.wanted.update(probed_inputs(plan, measurer.encoder, [*mass_rows]))


def _will_explain(plan: Plan, measurer: Measurer, rows: Labelled) -> None:
    measurer.will_explain(rows.inputs, plan.classes.targets(rows.classes), plan.settings)
