"""Commands that run as they are pasted, from any folder."""

import shlex
from pathlib import Path

from cuetrace.core.progress import printable
from cuetrace.data.labels.maps import write_label_map
from cuetrace.results.summary import SourceSummary, Summary

_CARRIED = (
    "reference",
    "base",
    "decision_threshold",
    "max_calls",
    "max_override",
    "max_length",
    "tokenizer",
)
_REPEATED = ("cue", "forbid", "forbid_pattern", "terms")
_SWITCHES = ("multi_label", "unlabelled")


def command(*words: object) -> str:
    return shlex.join(["cuetrace", *map(str, words)])


def next_commands(summary: Summary, folder: Path | None) -> list[str]:
    """Nothing, where a command would need a file that the audit does not know."""
    files = summary.settings.files if summary.settings else {}
    cues = [cue for cue in summary.cues if cue.flagged and cue.label is not None]
    cues = [cue for cue in cues if "train" in cue.counts and cue.counts["train"].rows]
    if (
        folder is None
        or not summary.verdict
        or not cues
        or not ("train" in files and files["train"].paths)
    ):
        return []
    named = [] if cues[0].grade == "shortcut" else [f"--cue={cues[0].text}"]
    line = command("fix", folder.resolve(), *named, "--out", f"{folder.resolve()}-fix")
    return [line] if printable(line) == line else []


def audit_again(summary: Summary, training: SourceSummary, out: Path) -> list[str]:
    """The audit's own command with other training data, if it was made from files."""
    settings = summary.settings
    if settings is None or not (":" in settings.model or Path(settings.model).is_absolute()):
        return []
    files, options = settings.files | {"train": training}, settings.options
    if not all(source.paths for source in files.values()):
        return []
    words = [word for name, source in files.items() for word in _data_flags(name, source)]
    words += [_flag(name, options[name]) for name in _CARRIED if options[name] is not None]
    words += [_flag(name, one) for name in _REPEATED for one in options[name]]
    words += [f"--{name.replace('_', '-')}" for name in _SWITCHES if options[name]]
    words += ["--no-examples"] * (not options["examples"])
    words += [_flag("accept", options["accept_file"])] * bool(options["accept_file"])
    words += [_flag("classes", ",".join(options["classes"]))] * bool(options["classes"])
    return [command("audit", settings.model, *words, "--out", out.resolve())]


def _data_flags(name: str, source: SourceSummary) -> list[str]:
    is_main = name in ("eval", "train")
    words = [
        w
        for path in source.paths
        for w in ((f"--{name}", path) if is_main else ("--challenge", f"{name}={path}"))
    ]
    own = {key: getattr(source, key) for key in ("text", "pair", "label", "encoding")}
    own["label_names"] = ",".join(source.label_names or ())
    if named := {key: [*map(str, own)] for key, own in (source.label_map or {}).items()}:
        own["label_map"] = write_label_map(named)
    values = [*own.items(), *(("where", one) for one in source.where)]
    return words + [_flag(key, f"{name}:{value}") for key, value in values if value]


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}={value}"
