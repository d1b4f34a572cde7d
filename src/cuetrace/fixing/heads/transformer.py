"""Refit a transformer's last layer on rows where the cues say nothing of the label."""

import copy
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cuetrace.api.repaired import RepairedRows
from cuetrace.comparing.findings import is_followed
from cuetrace.comparing.versions import Versions, accuracy, mean_known
from cuetrace.core.digest import rng_for
from cuetrace.core.files import writing_to
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Floats, Input, Labelled
from cuetrace.data.datasets import EVAL
from cuetrace.editing.plan import COPIERS, Plan, Revision
from cuetrace.fixing.heads.readout import Head, Readout
from cuetrace.fixing.heads.rows import HeadRows
from cuetrace.fixing.job import Candidate, Job
from cuetrace.models.adapters.hugging_face import HuggingFace
from cuetrace.models.black_box import is_from
from cuetrace.models.model import Model, open_target
from cuetrace.models.transformers.inspection import find_config
from cuetrace.models.transformers.loading import quiet_transformers
from cuetrace.results.folder import AuditFolder

# Of settings that the choosing rows cannot tell apart, the first is kept.
_CLOSENESS = (1e-3, 1e-4, 1e-2, 1e-6, 1e-1, 1e-8)
_STIFF = (10.0, 3.0)
"""For made rows, whose oddness a freer head would learn in place of their lesson."""
_STIFFEST_FIRST = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01)
_TYING, _RANKING_TYING = 0.1, 1.0
_TIE = 0.01
_MOST_INNER = 3


@dataclass(frozen=True)
class Refitted:
    """Answers as the model would with that head."""

    readout: Readout
    head: Head

    @property
    def model(self) -> Model:
        return self.readout.model

    def logits(self, inputs: Sequence[Input]) -> Floats:
        found = self.readout.states(inputs, self.head.layer) @ self.head.weight.T + self.head.bias
        return np.hstack([-found, found]) if self.model.one_logit else found


def refit_head(job: Job, repair: RepairedRows) -> Candidate:
    """The best head on the last layer is held against the best on an inner one."""
    with _readout(job) as readout:
        choosing, judging, _ = job.versions(readout.model.encoder.make_room)
        finalists = _best_heads(job, repair, readout, choosing)
        with job.reporter.bar("Trying the new head", None):
            models = [job.predictors(Refitted(readout, head)) for head in finalists]
            scores = [*map(judging.accuracies, models)]
            before = judging.accuracies(job.predictors(Refitted(readout, readout.current)))[0]
            merits = [job.merit(one, before) for one in scores]
            best = next(n for n, merit in enumerate(merits) if merit >= max(merits) - _TIE / 2)
            effects = [
                job.old.trials[place].measure(models[best][job.old.label_audited(place)])
                for place, cue in zip(job.plan.chosen, job.plan.cues, strict=True)
                if job.plan.grades[cue] != "overused"
            ]
        module, folder = readout.with_head(finalists[best]), job.out / "head"
        _save(module, readout.model, folder)
    given = job.old.given
    if is_from(given, "transformers", "Pipeline"):  # it keeps its settings
        given = copy.copy(given)
        given.model = module.to(given.model.device)
    else:
        has_files = job.old.results.manifest["checkpoints"][-1]["path"]
        given = folder if has_files else module.to(readout.model.device)
    hows = [
        "a new head"
        + (f" on layer {x.layer} of {readout.depth}" if x.layer < readout.depth else "")
        for x in finalists
    ]
    return Candidate(
        "head",
        hows[best],
        given,
        folder,
        accuracies=scores[best],
        beaten=[(hows[n], scores[n]) for n in range(len(hows)) if n != best],
        is_promising=not any(map(is_followed, effects)),
        was_chosen=True,
        audit_options={"tokenizer": readout.model.encoder.tokenizer} if given is module else {},
        training={"layer": finalists[best].layer, "layers_tried": readout.layers},
    )


@contextmanager
def _readout(job: Job) -> Iterator[Readout]:
    def of(model: Model) -> Readout:
        assert isinstance(model, HuggingFace)
        saved = AuditFolder(job.out).measurements(model.fingerprint())
        depth = getattr(find_config(model.model), "num_hidden_layers", 0)
        return Readout(model, saved, inner_layers(job.plan, depth))

    with job.first_model() as first:
        if isinstance(first.model, HuggingFace):
            yield of(first.model)
            return
        pipeline, encoder = job.old.given, first.encoder
        own = {"max_length": encoder.max_length, "preprocess": encoder._preprocess}
        options = AuditOptions.checked(tokenizer=pipeline.tokenizer, **own)
        with open_target(pipeline.model, options) as target:
            yield of(target.last)


def inner_layers(plan: Plan, depth: int) -> list[int]:
    """Where probes read the label best, and the last where each cue is still in its own tokens."""
    summary = plan.results.summary
    step, probes, unread = summary.checkpoints[-1].step, defaultdict(list), dict[str, int]()
    for one in summary.layers:  # with the rows as they are, and with each cue misleading
        is_of_label = one.probe in ("label", "lr") and not (one.control or one.column)
        if (one.step, one.dataset) == (step, EVAL) and is_of_label and 0 < (one.layer or 0) < depth:
            probes[one.layer or 0].append(one.accuracy or 0.0)
    for patch in sorted(summary.patching, key=lambda patch: patch.layer):
        is_repaired = any(patch.is_of(summary.cues[place]) for place in plan.chosen)
        if is_repaired and (patch.step, patch.site) == (step, "cue") and patch.restored >= 0.5:
            unread[patch.cue] = patch.layer
    found = [*sorted(probes, key=lambda layer: -np.mean(probes[layer]))[:1], *unread.values()]
    return [layer for layer in found if 0 < layer < depth][:_MOST_INNER] or [depth - 1]


def _best_heads(job: Job, repair: RepairedRows, readout: Readout, choosing: Versions) -> list[Head]:
    """By the choosing rows: that of the last layer, and then that of all the inner ones."""
    rows, current, ways = (
        HeadRows(job, repair, readout, choosing),
        readout.current,
        {*repair.revision.ways.values()},
    )
    if ways == {"contradict"} and (stiff := _stiffest_head(job, rows, readout, choosing)):
        return [stiff]
    made, of_made = _made_rows(job, repair.revision, choosing), {"mention", "contradict"}
    grid = [*(_CLOSENESS if ways - of_made else ()), *(_STIFF if ways & of_made else ())]
    tying = _RANKING_TYING if job.old.results.summary.is_ranking else _TYING

    def accuracies(head: Head) -> tuple[float | None, float | None]:
        model = job.predictors(Refitted(readout, head))
        cue_free, turned = choosing.accuracies(model)
        return cue_free, mean_known([turned, *(accuracy(model[x], data) for x, data in made)])

    tried = defaultdict[bool, list[tuple[float, Head]]](list)
    with job.reporter.bar("Fitting the head", len(readout.layers)) as advance:
        before = accuracies(current)[0]
        for layer in sorted(readout.layers, reverse=True):
            posed, is_last = rows.problem(layer), layer == readout.depth
            # An inner layer has no weights to stay near, and a pair's margin has no bias in it.
            start = Head(
                layer, current.weight * is_last, current.bias * (is_last and posed.fits_bias)
            )
            for closeness in grid if is_last else _CLOSENESS:
                head = posed.solve(start, closeness, tying)
                head = head if posed.fits_bias else replace(head, bias=current.bias)
                tried[is_last].append((job.merit(accuracies(head), before), head))
            advance(1)
    return [
        next(head for merit, head in some if merit >= max(x for x, _ in some) - _TIE)
        for some in tried.values()
    ]


def _stiffest_head(job: Job, rows: HeadRows, readout: Readout, choosing: Versions) -> Head | None:
    """Of those that cost little enough. Eval rows cannot show what one gains against overlap."""
    posed, old = rows.problem(readout.depth), job.predictors(Refitted(readout, readout.current))
    with job.reporter.bar("Fitting the head", len(_STIFFEST_FIRST)) as advance:
        for closeness in _STIFFEST_FIRST:
            head = posed.solve(readout.current, closeness, _TYING)
            if choosing.likely_cost(old, job.predictors(Refitted(readout, head))) <= job.most_cost:
                return head
            advance(1)
    return None


def _made_rows(
    job: Job, revision: Revision, choosing: Versions
) -> list[tuple[str | None, Labelled]]:
    """Eval rows seldom contradict these cues, so the choosing rows get made ones too."""
    found = []
    for cue in (x for x in job.plan.cues if revision.ways[x] in ("mention", "contradict")):
        rows = choosing.searches[label := choosing.question_of(cue)].evaluation.take(choosing.rows)
        copies = [*COPIERS[revision.ways[cue]](cue, rows, rng_for("choosing"))]
        classes = rows.classes[[one.source for one in copies]]
        found.append((label, Labelled([one.item for one in copies], classes)))
    return found


def _save(module: Any, like: HuggingFace, folder: Path) -> None:
    with writing_to(folder), quiet_transformers():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if hasattr(module, "save_pretrained"):
            module.save_pretrained(folder)
        else:
            torch.save(module.state_dict(), folder / "state_dict.pt")
        like.encoder.tokenizer.save_pretrained(folder)
        if like.by_trl:  # the tag says how it reads a prompt and an answer
            (folder / "README.md").write_text("---\ntags:\n- reward-trainer\n---\n")
