"""Commands that run as they are pasted, from any folder."""

import os
import shlex
from pathlib import Path
from typing import Any

from cuetrace.core.masking import mask
from cuetrace.core.progress import printable
from cuetrace.data.labels.maps import write_label_map
from cuetrace.results.summary import CueSummary, SourceSummary, Summary

_CARRIED = (
    "reference",
    "base",
    "decision_threshold",
    "max_calls",
    "max_override",
    "max_length",
    "tokenizer",
    "api",
    "served_model",
    "prompt",
)
_REPEATED = ("cue", "forbid", "forbid_pattern", "terms")
_SWITCHES = ("multi_label", "unlabelled")


def command(*words: object) -> str:
    return " ".join(["cuetrace", *(_quoted(str(word)) for word in words)])


def _quoted(word: str) -> str:
    """A control character would steer the terminal, so the shell is left to make it."""
    if printable(word) == word:
        return shlex.quote(word)
    escaped = "".join(
        char
        if printable(char) == char and char not in "\\%-"
        else "".join(f"\\{byte:03o}" for byte in os.fsencode(char))
        for char in word
    )
    return f'"$(printf {shlex.quote(escaped)})"'


def to_repair(summary: Summary) -> list[CueSummary]:
    """An overused cue needs real rows of other labels, which no edit can write."""
    flagged = [cue for cue in summary.cues if cue.flagged and cue.label is not None]
    return [cue for cue in flagged if cue.grade != "overused"]


def next_commands(summary: Summary, folder: Path | None) -> list[str]:
    """Nothing, where a command would need a file that the audit does not know."""
    files = summary.settings.files if summary.settings else {}
    cues = [cue for cue in to_repair(summary) if "train" in cue.counts and cue.counts["train"].rows]
    if (
        folder is None
        or not summary.verdict
        or not cues
        or not ("train" in files and files["train"].paths)
    ):
        return []
    named = [] if cues[0].grade == "shortcut" else [f"--cue={cues[0].text}"]
    return [command("fix", folder.resolve(), *named, "--out", f"{folder.resolve()}-fix")]


def fix_again(audit: Path, out: Path, data: SourceSummary | None, options: dict[str, Any]) -> str:
    words = _data_flags("train", data) if data else []
    for name, value in options.items():
        if value is True:
            words.append(f"--{name.replace('_', '-')}")
        elif value:
            words += [_flag(name, one) for one in (value if isinstance(value, list) else [value])]
    return command("fix", audit.resolve(), *map(mask, words), "--out", out.resolve())


def audit_again(summary: Summary, training: SourceSummary, out: Path) -> list[str]:
    """The audit's own command with other training data, if it was made from files."""
    settings = summary.settings
    if settings is None or not (":" in settings.model or Path(settings.model).is_absolute()):
        return []
    files, options = settings.files | {"train": training}, settings.options
    if not all(source.paths for source in files.values()):
        return []
    words = [word for name, source in files.items() for word in _data_flags(name, source)]
    words += [_flag(name, options[name]) for name in _CARRIED if options.get(name) is not None]
    words += [_flag(name, one) for name in _REPEATED for one in options[name]]
    words += [f"--{name.replace('_', '-')}" for name in _SWITCHES if options[name]]
    if not options["examples"]:
        words.append("--no-examples")
    joined = {"accept": options["accept_file"], "classes": ",".join(options["classes"])}
    words += [_flag(name, value) for name, value in joined.items() if value]
    if any(mask(word) != word for word in words):  # masked, such a flag would select other rows
        return []
    return [command("audit", settings.model, *words, "--out", out.resolve())]


def audit_of_scanned(files: dict[str, SourceSummary]) -> list[str]:
    """An audit with a scan's data, and with a name in capitals for what a scan does not know."""
    words = [word for name, source in files.items() for word in _data_flags(name, source)]
    has_paths = "train" in files and all(source.paths for source in files.values())
    if not has_paths or any(mask(word) != word for word in words if word.startswith("--")):
        return []
    held_out = [] if "eval" in files else ["--eval", "YOUR_EVAL_FILE"]
    return [command("audit", "YOUR_MODEL", *words, *held_out)]


def _data_flags(name: str, source: SourceSummary) -> list[str]:
    is_main = name in ("eval", "train")
    words = [
        w
        for path in source.paths
        for w in ((f"--{name}", path) if is_main else ("--challenge", f"{name}={path}"))
    ]
    flags = {key: getattr(source, key) for key in ("text", "pair", "label", "encoding")}
    flags["label_names"] = ",".join(source.label_names or ())
    if label_map := {key: [*map(str, labels)] for key, labels in (source.label_map or {}).items()}:
        flags["label_map"] = write_label_map(label_map)
    values = [*flags.items(), *(("where", one) for one in source.where)]
    return words + [_flag(key, f"{name}:{value}") for key, value in values if value]


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}={value}"
