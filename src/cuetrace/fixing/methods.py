"""The ways in which an audited model can be fixed, cheapest first."""

from pathlib import Path

from cuetrace.auditing.describing import why_untrainable
from cuetrace.comparing.audited_model import AuditedModel
from cuetrace.comparing.reopening import is_on_disk
from cuetrace.core.errors import InputError
from cuetrace.models.model import adapters
from cuetrace.report.wording.fix import OBSTACLES


def methods_for(
    old: AuditedModel, asked: str | None, base: str | None, has_settings: bool, *, is_brought: bool
) -> tuple[list[str], str | None]:
    """`head` and `data`, which for an estimator are `last step` and `estimator`.

    If there is none, also the code of the reason.
    """
    if asked not in (None, "data", "head"):
        raise InputError(f"method cannot be {asked!r}. Give data or head, or leave it out.")
    if is_brought:
        if asked or has_settings:
            raise InputError(
                "A --new-model is only checked. Leave out --method and the training settings."
            )
        return [], None
    if asked == "head" and has_settings:
        raise InputError("--method head trains nothing again. Leave out the training settings.")
    manifest = old.results.manifest
    adapter, path = manifest.get("adapter", "HuggingFace"), manifest["checkpoints"][-1]["path"]
    refits = next((x.refits for x in adapters() if x.__name__ == adapter), None)
    is_at_hand = old.given is not None or (is_on_disk(old) and path and Path(path).is_dir())
    no_head = None if refits == "head" else "not_transformers"
    no_data = why_untrainable(manifest, base)
    if refits == "clone" and old.task.shape != "preference":
        no_head = no_data = None if is_at_hand else "needs_model"
    elif not (no_head or is_at_hand):
        no_head = "needs_model" if not path else "no_weights"
        no_data = no_data and no_head
    if manifest["settings"].get("unlabelled"):
        no_head = no_data = "unlabelled"
    if asked == "head" and no_head:
        why = OBSTACLES[no_head]
        raise InputError(f"--method head cannot be used, since {why}. Leave --method out.")
    methods = [] if no_head or asked == "data" or (has_settings and not no_data) else ["head"]
    if not no_data and asked != "head":
        methods.append("data")
    if refits == "clone":
        methods = [{"head": "last step", "data": "estimator"}[name] for name in methods]
    return methods, None if methods else no_data
