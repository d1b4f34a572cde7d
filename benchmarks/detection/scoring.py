"""Audit one run with no hint, and score cuetrace and two baselines on it."""

from pathlib import Path
from typing import Any

import cuetrace
from benchmarks.detection.runs import Spec, train, write_data
from cuetrace.core.cue import Cue
from cuetrace.core.digest import rng_for
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.cues.effects import measure_effect
from cuetrace.cues.phrases import nominate_phrases
from cuetrace.cues.salience import salient_words
from cuetrace.cues.structure import nominate_structure
from cuetrace.cues.trials import make_trial
from cuetrace.data.sampling import stratified
from cuetrace.data.text import find
from cuetrace.models.runs import saved_checkpoints
from cuetrace.data.datasets import match_datasets, name_sources, read_datasets
from cuetrace.pipeline.discovery import make_scene
from cuetrace.analyses.plan import Plan, class_scores, explain
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import open_subject
from cuetrace.store.folder import AuditFolder

TOP = 3

_EXPLAINED_ROWS = 200


def audit_last(run: Path, out: Path, **options: Any) -> cuetrace.Audit:
    return cuetrace.audit(
        run, checkpoint=saved_checkpoints(run)[-1:], out=out, quiet=True, **options
    )


def audit_blind(spec: Spec, data: Path, folder: Path) -> cuetrace.Audit:
    write_data(spec, data, folder)
    train(spec, folder / "train.jsonl", folder / "run")
    files = {"eval_data": folder / "eval.jsonl", "train_data": folder / "train.jsonl"}
    return audit_last(folder / "run", folder / "audit", only="cues", **files)


def score_run(spec: Spec, data: Path, folder: Path) -> dict[str, Any]:
    summary = audit_blind(spec, data, folder).summary
    fields = summary["data"]["eval"]["text"]
    found = [
        cue | {"planted": is_planted(spec, cue["text"], cue["kind"], fields.index(cue["field"]))}
        for cue in summary["cues"]
    ]
    keys = ("text", "label", "grade", "strength", "planted")
    return {
        "name": spec.name,
        "accuracy": summary["checkpoints"][-1]["accuracy"]["eval"],
        "verdict": summary["verdict"],
        "cuetrace": [{key: cue[key] for key in keys} for cue in found],
        **_truth_and_baselines(spec, folder),
    }


def is_planted(spec: Spec, text: str, kind: str, field: int) -> bool:
    """A piece of the planted phrase counts, or the baselines could never match a footer."""
    if spec.plant is None or field != spec.second_field:
        return False
    if spec.plant.is_case:
        return kind == "case" and text == f"{spec.plant.text} case"
    return kind == "phrase" and bool(find(text, spec.plant.text) or find(spec.plant.text, text))


def _truth_and_baselines(spec: Spec, folder: Path) -> dict[str, Any]:
    sources = name_sources(folder / "eval.jsonl", folder / "train.jsonl", None)
    given, settings = read_datasets(sources, [], Reporter(quiet=True)), AuditSettings()
    with open_subject(folder / "run", AuditOptions()) as subject:
        measurer = subject.measurer(subject.run.checkpoints[-1], AuditFolder(folder / "audit"))
        plan = Plan(settings, match_datasets(given, subject.last.labels, measurer.logits, settings))
        search, predict = make_scene(plan, subject), class_scores(measurer, plan.classes)
        truth = None
        if spec.plant is not None:
            trial = make_trial(_planted_cue(spec, plan.classes.of_file), search)
            truth = measure_effect(trial, predict).strength
        # Training rows, since a cue that is only there would be hidden from eval attributions.
        rows = search.mined.take(stratified(search.mined.classes, _EXPLAINED_ROWS, rng_for("mass")))
        salient = salient_words(rows.inputs, explain(plan, measurer, rows), rows.classes)
    nominees = [nominee for corpus in search.corpora for nominee in nominate_phrases(corpus, TOP)]
    nominees += nominate_structure(search.mined, search.corpora, search.fields)
    nominees.sort(key=lambda nominee: -nominee.z)

    def entry(text: str, kind: str, field: int, score: float) -> dict[str, Any]:
        return {"text": text, "score": score, "planted": is_planted(spec, text, kind, field)}

    return {
        "override": None if truth is None else truth.value,
        "statistics": [entry(n.cue.text, n.cue.kind, n.cue.field, n.z) for n in nominees[:TOP]],
        "attribution": [entry(s.word, "phrase", s.field, s.lift) for s in salient[:TOP]],
    }


def _planted_cue(spec: Spec, classes: dict[str, int]) -> Cue:
    assert spec.plant is not None
    text, field, target = spec.plant.text, int(spec.second_field), classes[spec.plant.label]
    if spec.plant.is_case:
        return Cue("case", f"{text} case", field, target, style=text)
    return Cue("phrase", text, field, target, spec.position)
