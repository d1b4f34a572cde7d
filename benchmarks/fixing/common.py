"""Audit once, and fix with no hint."""

import time
from pathlib import Path
from typing import Any

import cuetrace


def audited(model: Any, folder: Path, **options: Any) -> Any:
    if not (folder / "audit/summary.json").exists():
        files = {f"{part}_data": folder / f"{part}.jsonl" for part in ("eval", "train")}
        cuetrace.audit(model, out=folder / "audit", quiet=True, **files | options)
    return cuetrace.load(folder / "audit")


def fixed(audit: Any, folder: Path, method: str | None, **options: Any) -> tuple[Any, str]:
    """The fix, and a line that gives its outcome and its CPU seconds."""
    start, out = time.process_time(), folder / f"fix-{method or 'default'}"
    done = cuetrace.fix(audit, out=out, method=method, quiet=True, **options)
    (kept,) = (one for one in done.summary["attempts"] if one["kept"])
    for one in done.summary["attempts"]:
        print(f"tried {one['how']}: {one['without_cues']} with no help, {one['turned']} turned")
    for check in done.summary["checks"]:
        if not check["passed"]:
            print(f"{check['code']} not passed:", *check["details"])
    repaired = ", ".join(cue["text"] for cue in done.summary["cues"])
    return done, (
        f"{done.outcome} by {kept['method']} ({kept['how']}), for {repaired}; "
        f"{time.process_time() - start:.0f} CPU seconds with the proof, and {kept['seconds']:.0f} "
        "seconds on the clock for the model"
    )
