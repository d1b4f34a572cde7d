"""Repair and retrain, and a published NLI model with nothing planted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cuetrace
from benchmarks.detection.runs import DATASETS, HELD_OUT, TUNING, Spec, train, write_data
from benchmarks.detection.scoring import audit_blind, audit_last
from cuetrace.api.compare import compare
from cuetrace.api.repair import repair
from cuetrace.core.progress import Reporter
from cuetrace.cues.planting import Plant

REPAIR_SEEDS = (0, 1, 2)
NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
KNOWN_ARTEFACTS = ("no", "not", "nobody", "sleeping")


def score_repair(seed: int, data: Path, out: Path) -> dict[str, Any]:
    planted = Spec(
        f"repair-planted-{seed}", "sst2", Plant("tuesday", "positive"), 0.2, "random", seed=seed
    )
    plain = replace(planted, name=f"repair-plain-{seed}", plant=None)
    planted, plain = _shared(planted), _shared(plain)
    folders = [out / planted.name, out / f"repair-repaired-{seed}", out / plain.name]
    audit_blind(planted, data, folders[0])
    write_data(plain, data, folders[2])
    (folders[1] / "train.jsonl").unlink(missing_ok=True)
    source = cuetrace.Data(folders[0] / "train.jsonl")
    repair(folders[0] / "audit", source, folders[1] / "train.jsonl", strategy="balance", seed=0)
    for folder in folders[1:]:
        train(plain, folder / "train.jsonl", folder / "run")
        # These two need accuracy alone; compare puts the cue to them.
        options = {"eval_data": folders[2] / "eval.jsonl", "only": "drift", "drift_rows": 2}
        audit_last(folder / "run", folder / "accuracy", **options)
    audits = [folders[0] / "audit", *(folder / "accuracy" for folder in folders[1:])]
    found = compare(audits, device=None, trust_remote_code=False, reporter=Reporter(quiet=True))
    cue = next(cue for cue in found.cues if cue.text == "tuesday")
    return {
        "override": [score.value for score in cue.scores],
        "accuracy": [score.value for score in found.accuracy[0].scores],
    }


def _shared(spec: Spec) -> Spec:
    """The detection run that is this run under another name, if there is one."""
    return next((s for s in (*TUNING, *HELD_OUT) if replace(s, name=spec.name) == spec), spec)


def score_nli(data: Path, out: Path) -> dict[str, Any]:
    """First with no hint, then naming the known artefacts, to measure those that it passed over."""
    train_file, eval_file, options = DATASETS["snli"]
    arguments = {
        "eval_data": cuetrace.Data(data / eval_file, **options),
        "train_data": data / train_file,
        "out": out / "nli",
        "eval_rows": 1200,
        "drift_rows": 200,
        "quiet": True,
    }
    found = cuetrace.audit(NLI_MODEL, only="cues", **arguments).summary
    named = cuetrace.audit(NLI_MODEL, only="drift", cue=KNOWN_ARTEFACTS, **arguments).summary
    return {"verdict": found["verdict"], "found": found["cues"], "named": named["cues"]}
