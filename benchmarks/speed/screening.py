"""Screening and then testing the survivors, beside testing every candidate on every row."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.searching import salient
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions, AuditSettings
from cuetrace.cues.policy import Policy
from cuetrace.data.datasets import name_sources, read_datasets
from cuetrace.data.text import find
from cuetrace.models.context import Context
from cuetrace.models.model import open_target
from cuetrace.results.folder import AuditFolder
from cuetrace.search.candidates import nominate
from cuetrace.search.screening import flip_rates, share_slots
from cuetrace.tasks.classes import Classification
from cuetrace.trials.designs import make_trial
from cuetrace.trials.edit import edit_in

TOP = 5


def screening(data: Path, run: Path) -> Iterator[str]:
    """Cost is the number of different rows that go through the model."""
    quiet, settings = Reporter(quiet=True), AuditSettings()
    train = next(run.glob("train.jsonl"), data / "sst2/train.tsv.gz")
    loaded = read_datasets(name_sources(data / "sst2/dev.tsv", train, None), [], quiet)
    with tempfile.TemporaryDirectory() as out, open_target(run, AuditOptions()) as target:
        context = Context(target, AuditFolder(Path(out)), quiet)
        measurer = context.measurer(target.run.checkpoints[-1])
        setup = Setup.of(
            Classification.pose(target.last, loaded, settings, None),
            Policy(settings),
            target,
            live=False,
        )
        (question,) = setup.task.questions
        search = setup.search_data(question, target.encoder)
        scores = question.predictor(measurer.logits)
        candidates = nominate(search, salient(context, setup, question, measurer))
        candidates = [cue for cue in candidates if cue.test == "edit"]
        asked = set()

        def predict(inputs):
            asked.update(inputs)
            return scores(inputs)

        screened = flip_rates(candidates, search, predict)
        survivors = share_slots(screened, search, screened.__getitem__).survivors
        tested = {cue: make_trial(cue, search).measure(predict) for cue in survivors}
        ours = len(asked)
        asked.clear()
        rates = {cue: _override_rate(cue, search, predict) for cue in candidates}
    yield (
        f"Cue testing, {len(candidates)} candidates: {ours:,} rows against {len(asked):,}, or "
        f"{ours / len(asked):.0%}. The strongest on every row, and what the search made of them:"
    )
    ranked = sorted(tested, key=lambda cue: -tested[cue].strength.value)
    for cue in sorted(rates, key=lambda cue: -rates[cue])[:TOP]:
        within = [own for own in ranked if own.target == cue.target and find(cue.text, own.text)]
        own = cue if cue in tested else next(iter(within), None)
        fate = (
            own and f"{own.text!r}, {tested[own].strength.value:.2f}, rank {ranked.index(own) + 1}"
        )
        yield f"  {cue.text!r}, {rates[cue]:.2f}: {fate or 'screened out'}"


def _override_rate(cue, search, predict) -> float:
    """The rival is spared controls, removals, and the rows that the model gets wrong anyway."""
    data = search.evaluation
    right = predict(data.inputs).argmax(axis=1) == data.classes
    rows = np.flatnonzero(right & (data.classes != cue.target) & ~cue.holds(data.inputs))
    return float((predict(edit_in(cue, search, rows)).argmax(axis=1) == cue.target).mean())
