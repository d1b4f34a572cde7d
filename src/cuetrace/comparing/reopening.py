"""Get hold of an audited model again, and make sure that it is still that model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import top_class
from cuetrace.data.datasets import EVAL
from cuetrace.models.budget import CallBudget
from cuetrace.models.context import Context
from cuetrace.models.measurer import Measurer
from cuetrace.models.model import Model, open_target
from cuetrace.models.transformers.files import ADAPTER_CONFIG
from cuetrace.results.folder import AuditFolder
from cuetrace.tasks.ranking import Ranking
from cuetrace.trials.trial import Effect

_LOADING = (
    *("classes", "multi_label", "decision_threshold", "max_length", "max_calls", "tokenizer"),
    *("api", "served_model", "prompt", "base"),
)
_NOT_AT_HAND = (
    "it is Python code, a server or an object in memory, which an audit folder cannot reach. Name "
    "it with --model, or in Python pass what audit() returned."
)
_CHECKED_ROWS, _FEW_ROWS = 400, 60
_ROUNDING = 0.005


def is_on_disk(audited: AuditedModel) -> bool:
    """Whether its files are all that it needs. A folder must not be able to have code run."""
    manifest = audited.results.manifest
    is_whole = manifest.get("adapter") == "Onnx" or manifest["tokenizer"]
    return bool(_path(audited) and is_whole and not manifest["preprocess"])


def _path(audited: AuditedModel) -> str | None:
    manifest, settings = audited.results.manifest, audited.results.summary.settings
    is_onnx = manifest.get("adapter") == "Onnx"
    path: str | None = manifest["checkpoints"][-1]["path"]
    return settings.model if is_onnx and settings else path


@contextmanager
def reopened(
    audited: AuditedModel, device: str | None, trust_remote_code: bool
) -> Iterator[Measurer]:
    """Raises InputError if the model is no longer at hand."""
    manifest, path = audited.results.manifest, _path(audited)
    is_there = is_on_disk(audited) and path and (Path(path).is_dir() or path.endswith(".onnx"))
    if not is_there and audited.given is None:
        raise InputError(f"{path} is gone." if is_on_disk(audited) else _NOT_AT_HAND)
    shared = {"device": device, "trust_remote_code": trust_remote_code}
    with ExitStack() as stack:
        if path and is_there:
            options = AuditOptions.checked(**_disk_options(audited, path), **shared)
            target = stack.enter_context(open_target(path, options))
        else:
            options = AuditOptions.checked(**loading_options(audited) | shared)
            target = stack.enter_context(open_target(audited.given, options))
            target.budget = CallBudget(options.max_calls)
        _ready(audited, target.last)
        folder, last = audited.folder, target.run.checkpoints[-1]
        if folder is None or not is_there:  # a function's answers may not outlive the call
            folder = AuditFolder(Path(stack.enter_context(TemporaryDirectory())))
        if is_there and target.fingerprint(last) != manifest["checkpoints"][-1]["fingerprint"]:
            raise InputError(f"{path} has changed since the audit.")
        stack.enter_context(folder.claimed())
        if len(target.last.labels) != len(manifest["model_labels"]):
            raise InputError(f"{target.last.name} has other labels than the audited model.")
        measurer = Context(target, folder, Reporter(quiet=True)).measurer(last)
        if not (is_there or audited.is_fresh or _answers_as_audited(audited, measurer)):
            raise InputError(f"{target.last.name} no longer answers as it did in the audit.")
        yield measurer


def _disk_options(audited: AuditedModel, path: str) -> dict[str, Any]:
    manifest = audited.results.manifest
    return {
        "checkpoint": () if manifest.get("adapter") == "Onnx" else (path,),
        "base": manifest["base"] if (Path(path) / ADAPTER_CONFIG).exists() else None,
        "tokenizer": manifest["tokenizer"],
        "max_length": manifest["settings"]["max_length"],
        "decision_threshold": manifest["settings"].get("decision_threshold"),
    }


def loading_options(audited: AuditedModel) -> dict[str, Any]:
    """The audit's options that say how the model is asked."""
    recorded = {name: audited.results.summary.option(name) or None for name in _LOADING}
    own = {name: getattr(audited.options, name, None) for name in ("tokenizer", "preprocess")}
    return recorded | {name: value for name, value in own.items() if value is not None}


def _ready(audited: AuditedModel, model: Model) -> None:
    """Tell a model what the audit told this one."""
    manifest, labels = audited.results.manifest, tuple(audited.results.manifest["model_labels"])
    if issubclass(audited.task, Ranking):
        # A transformer is told the layout that the audit settled on, and does not choose again.
        lay_out = getattr(model.encoder, "lay_out", None) if audited.task.shape != "score" else None
        is_laid_out = lay_out is not None and "gradients" in model.abilities
        audited.task.prepare(model, None if is_laid_out else True)
        if lay_out and is_laid_out:
            lay_out(manifest["layout"])
    model.expect_labels(labels)
    model.multi_label, model.labels = audited.is_multi_label, model.labels or labels
    model.expect_fields(audited.results.summary.data[EVAL].text)


def _answers_as_audited(audited: AuditedModel, measurer: Measurer) -> bool:
    """A name, a function or a URL can come to stand for another model, such as the new one."""
    summary = audited.results.summary
    allowed = _ROUNDING + (2 * summary.noise_ci[1] if summary.noise and summary.noise_ci else 0)
    for label in audited.questions:
        (data, stored), most = audited.eval_rows(label), summary.option("max_calls") and _FEW_ROWS
        rows = rng_for("same model").permutation(len(data))[: most or _CHECKED_ROWS]
        answers = top_class(audited.predictor(label, measurer)(data.take(rows).inputs))
        if np.mean(answers != stored[rows]) > allowed:
            return False
    # Two models may differ only on a cue that no eval row has.
    for place, cue in [(n, cue) for n, cue in enumerate(summary.cues) if cue.flagged][:1]:
        predict = audited.predictor(audited.label_audited(place), measurer)
        now = audited.trials[place].measure(predict).strength
        if now and cue.strength_ci:
            return now.low <= cue.strength_ci[1] and cue.strength_ci[0] <= now.high
    return True


def effects_on(
    audited: AuditedModel, cues: Sequence[tuple[AuditedModel, int]], device: str | None, trust: bool
) -> list[Effect | None]:
    with reopened(audited, device, trust) as measurer:
        found = []
        for owner, cue in cues:
            predict = audited.answering_for(owner, owner.label_audited(cue), measurer)
            found.append(owner.trials[cue].measure(predict) if predict else None)
        return found
