"""Fine-tune a transformer again, on the repaired rows."""

import json
import shutil
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from cuetrace.api.repaired import RepairedRows
from cuetrace.comparing.before_after import only_answer
from cuetrace.comparing.versions import Predictors
from cuetrace.core.digest import digest
from cuetrace.core.errors import listed
from cuetrace.core.files import write_atomic, writing_to
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Examples, top_class
from cuetrace.fixing.as_audited import training_rows
from cuetrace.fixing.job import Candidate, Job
from cuetrace.fixing.recalling import better_guesses, recall, settings_to_retry
from cuetrace.models.model import Model, open_target
from cuetrace.models.transformers.files import read_json
from cuetrace.models.transformers.runs import saved_checkpoints
from cuetrace.results.folder import version_header
from cuetrace.results.outputs import MARKERS
from cuetrace.tasks.question import class_scores
from cuetrace.training.finetune import digest_base, finetune, full_name

_HARDLY_LEARNED = 0.5
"""Of the first model's lead over chance."""


def retrain(job: Job, repair: RepairedRows, base: str | None, asked: dict[str, Any]) -> Candidate:
    """Where the settings are guesses and the model learns little, others are tried."""
    recalled = partial(recall, job.old.results.manifest, len(repair.examples), base)
    recipe = recalled(asked)
    job.reporter.say(f"Guessed, since nothing records it: {listed(recipe.guessed) or 'nothing'}.")
    rows, marker = training_rows(repair, job.old.results), job.out / MARKERS["fix"]
    weights = repair.revision.weights.tolist() if repair.revision.is_weighted else None
    start = full_name(recipe.base), digest_base(recipe.base)
    given = digest(
        rows.fingerprint, rows.label_names, weights, start, recipe.settings.model_dump_json()
    )
    # So that the same command carries on with the try that it was stopped in.
    record = read_json(marker)
    tries = record.get("tries", []) if record.get("made_from") == given else []
    if not tries:
        set_aside(job, "The data, base or settings have changed.")
    tries = tries or [recipe.settings.model_dump(mode="json")]
    while True:
        write_atomic(marker, json.dumps(version_header() | {"made_from": given, "tries": tries}))
        settings = recipe.settings.among(tries[-1])
        finetune(
            recipe.base,
            rows,
            job.out / "run",
            settings,
            reporter=job.reporter,
            weights=weights,
            labels=rows.label_names,
            **job.shared,
        )
        last = saved_checkpoints(job.out / "run")[-1]
        accuracies, has_learned = _try(job, last, rows)
        better = [] if has_learned else better_guesses(recipe, last, tries)
        if not better:
            break
        set_aside(job, "That model learned little, so other settings are tried.")
        tries.append(better[0])
    return Candidate(
        "data",
        "trained again on the repaired rows" + (f", at try {len(tries)}" if tries[1:] else ""),
        job.out / "run",
        last,
        repair,
        accuracies,
        was_chosen=len(tries) > 1,
        has_new_labels=True,
        training={"base": start[0], **settings.model_dump(mode="json")},
        retry={"base": base and full_name(base), **settings_to_retry(settings, recalled({}))},
        guessed=recipe.guessed,
    )


def _try(
    job: Job, checkpoint: Path, rows: Examples
) -> tuple[tuple[float | None, float | None], bool]:
    """Its accuracies on the judging rows, and whether the choosing rows show that it learned."""
    with open_target(checkpoint, AuditOptions.checked(**job.shared)) as target:
        choosing, judging, _ = job.versions(target.encoder.make_room)
        model, gold = _predictors(job, target.last, rows), choosing.gold(choosing.rows)
        inputs = next(iter(choosing.searches.values())).evaluation.take(choosing.rows).inputs
        answers = [top_class(predict(inputs)) for predict in model.values()]
        chance = 1 / (2 if job.old.is_multi_label else len(rows.label_names))
        before = job.old.results.summary.checkpoints[-1].balanced_accuracy.get("eval", 1.0)
        lead = (choosing.accuracies(model)[0] or 0) - chance
        has_learned = only_answer(job.old, answers, gold) is None
        return judging.accuracies(model), has_learned and lead >= _HARDLY_LEARNED * (
            before - chance
        )


def _predictors(job: Job, model: Model, rows: Examples) -> Predictors:
    names, old = rows.label_names, job.old
    if old.is_multi_label:
        outcomes = {x: old.task.outcome(model, None, names.index(str(x))) for x in old.questions}
        return {x: class_scores(model.scores, one, old.classes) for x, one in outcomes.items()}
    classes = replace(old.classes, of_model=tuple(range(len(names))))
    return {None: class_scores(model.scores, old.task.outcome(model, None), classes)}


def set_aside(job: Job, why: str) -> None:
    """Clear `run` for another model. A trained one is kept, and a link to the head is not."""
    run = job.out / "run"
    with writing_to(job.out):
        if run.is_symlink():
            run.unlink()
        elif run.is_dir() and saved_checkpoints(run):
            aside = next(x for n in count(1) if not (x := job.out / f"earlier-run-{n}").exists())
            run.rename(aside)
            job.reporter.say(f"{why} The last run is now {aside}.")
        elif run.is_dir():
            shutil.rmtree(run)


def link_run(job: Job, folder: Path) -> None:
    """`run` is the new model by whichever method it was made."""
    set_aside(job, "The refitted head is kept.")
    with writing_to(job.out):
        write_atomic(job.out / MARKERS["fix"], json.dumps(version_header()))
        try:
            (job.out / "run").symlink_to(folder.name, target_is_directory=True)
        except OSError:  # Windows may not allow links
            shutil.copytree(folder, job.out / "run")
