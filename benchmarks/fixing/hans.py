"""Word overlap in an NLI model. HANS is a challenge set, which `fix` never trains or chooses on."""

from pathlib import Path

from benchmarks.fixing.common import audited, fixed

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
"""Trained on MNLI and SNLI. One that a CPU trains from the start stays at chance on HANS."""


def prepare(data: Path, folder: Path):
    return audited(
        MODEL,
        folder,
        eval_data=data / "mnli/dev_matched.tsv",
        train_data=data / "mnli/train.sample.tsv.gz",
        challenge_data={"hans": data / "hans/heuristics_evaluation_set.sample.txt"},
        eval_rows=800,
        max_calls=3200,
        only="cues",
        reference="none",
    )


def measure(_name: str, data: Path, folder: Path, method: str | None) -> None:
    import cuetrace

    audit = prepare(data, folder)
    done, line = fixed(audit, folder, method or "head")
    print(line)
    for title, one in (("before", audit), ("after", cuetrace.load(done.path / "audit"))):
        print(f"{title}: {one.summary['checkpoints'][-1]['accuracy']}")
