"""The papers' own studies, and their datasets in a local folder."""

from importlib.resources import files
from pathlib import Path

from cuetrace.core.errors import InputError, listed
from cuetrace.data.formats.encoding import decode, read_bytes
from cuetrace.studies.definition import StudyFile

NAMES = ("rsp", "rsp-reduced", "probing", "probing-reduced")

# Each hub dataset's file, as GLUE and HANS publish them. Letter case and hyphens do not matter.
_LOCAL_FILES = {
    "nyu-mll/glue:sst2:train": ("sst2", "train"),
    "nyu-mll/glue:sst2:validation": ("sst2", "dev"),
    "nyu-mll/glue:qnli:train": ("qnli", "train"),
    "nyu-mll/glue:qnli:validation": ("qnli", "dev"),
    "nyu-mll/glue:mnli:train": ("mnli", "train"),
    "nyu-mll/glue:mnli:validation_matched": ("mnli", "dev_matched"),
    "tasksource/hans:train": ("hans", "heuristics_train_set"),
    "tasksource/hans:validation": ("hans", "heuristics_evaluation_set"),
}


def open_study(name: str, data: Path | None) -> StudyFile:
    """A file's relative paths start from its own folder, unless `data` names another."""
    path = Path(name)
    if data is not None and not data.is_dir():
        raise InputError(f"There is no folder {data}. Check --data.")
    if path.is_file():
        text = decode(read_bytes(path), name, None).text
        return StudyFile.parse(text, name, (data or path.parent).resolve())
    if name not in NAMES:
        raise InputError(f"There is no file {name}. Pass a TOML file, or one of {listed(NAMES)}.")
    return StudyFile.parse(builtin_text(name), f"the {name} study", (data or Path()).resolve())


def builtin_text(name: str) -> str:
    return (files("cuetrace.studies") / "papers" / f"{name}.toml").read_text(encoding="utf-8")


def local_copy(source: str, data: Path) -> Path | None:
    """The file in `data` that stands for a hub dataset; None if it is no dataset of the papers'."""
    if source not in _LOCAL_FILES:
        return None
    folder, stem = _LOCAL_FILES[source]
    found = [
        path
        for path in sorted(data.glob("*/*"))
        if path.parent.name.lower().replace("-", "") == folder and path.name.split(".")[0] == stem
    ]
    text = [path for path in found if {".tsv", ".txt"} & set(path.suffixes)]
    if not found:
        raise InputError(f"There is no file {data / folder / stem}.*, for {source}. Check --data.")
    return (text or found)[0]
