"""Commands that run as they are pasted, from any folder."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cuetrace.core.masking import mask
from cuetrace.core.progress import printable
from cuetrace.core.urls import is_url, public_url
from cuetrace.data.labels.maps import write_label_map
from cuetrace.results.summary import CueSummary, SourceSummary, Summary

_CODE = re.compile(r"(.+\.py|[\w.]+):[\w.]+", re.DOTALL)


def command(*words: object) -> str:
    return " ".join(["cuetrace", *(quoted(str(word)) for word in words)])


def quoted(word: str) -> str:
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
    """The cues that `fix` takes when none is named."""
    cues = summary.cues if summary.task != "judge" else []
    flagged = [cue for cue in cues if cue.flagged and cue.label is not None]
    return [cue for cue in flagged if cue.grade == "shortcut"] or flagged


def code_place(summary: Summary) -> str | None:
    """Of a model that `fix` can refit. A folder cannot have code run, so a command names it."""
    settings = summary.settings
    is_code = settings and settings.trainable and _CODE.fullmatch(settings.model)
    return settings.model if settings and is_code else None


def next_commands(
    summary: Summary, folder: Path | None, also: Sequence[CueSummary] = ()
) -> list[str]:
    """Nothing, where a command would need a file that the audit does not know."""
    settings = summary.settings
    cues = [cue for cue in to_repair(summary) if "train" in cue.counts and cue.counts["train"].rows]
    if not (folder and summary.verdict and cues and settings and "train" in settings.files):
        return []
    if not settings.files["train"].paths:
        return []
    named = [_flag("model", place)] if (place := code_place(summary)) else []
    named += [_flag("cue", cue.text) for cue in also]
    return [command("fix", folder.resolve(), *named, "--out", f"{folder.resolve()}-fix")]


def fix_again(
    audit: Path | None, data: SourceSummary | None, out: Path, options: dict[str, Any]
) -> list[str]:
    """Nothing, if the audit or the data was in memory, or if an address may hold a secret."""
    if audit is None or (data and not data.paths):
        return []
    words = _data_flags("train", data) if data else []
    for name, value in options.items():
        if value is True:
            words.append(f"--{name.replace('_', '-')}")
        elif value:
            words += [_flag(name, one) for one in (value if isinstance(value, list) else [value])]
    place = str(options.get("model") or options.get("new_model") or "")
    if is_url(place) and public_url(place) != place:
        return []
    shown = (mask(word, place) for word in words)  # masked, it would be no model's
    return [command("fix", audit.resolve(), *shown, "--out", out.resolve())]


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
