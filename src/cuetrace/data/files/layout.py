"""Which files of a folder or an archive are one dataset, and how they are laid out."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from cuetrace.core.errors import InputError, listed
from cuetrace.data.formats.packing import File, format_suffix

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"),
    *(".xlsx", ".xlsm", ".xls", ".ods"),
)

_SPLITS = {"train", "training", "test", "testing", "validation", "valid", "val", "dev", "eval"}
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|citation|changelog|dataset_infos?|dataset-metadata)(\.\w+)?"
    r"|thumbs\.db|desktop\.ini|_success|_(common_)?metadata|_(started|committed)_\d+|~\$.*"
    r"|.*\.(py|ipynb|sh|ya?ml|lock|crc|png|jpe?g|gif|pdf|zip|arrow)",
    re.IGNORECASE,
)
_SHARD = re.compile(r"(?<!\d)(\d+)-of-(\d+)")
# A number after a letter is part of a name, as in sst2 or test_r1.
_NUMBERING = re.compile(
    r"(?<![a-z\d])[\da-f]{8,}(-[\da-f]{4,})*|(?<![a-z\d])(part|shard|batch|chunk|c)?\d+(-of-\d+)?"
)


@dataclass(frozen=True)
class Layout:
    files: list[File]
    by_class: bool
    """Each file is one text, and its folder is its label. Otherwise each file is a table."""
    notes: tuple[str, ...]


def find_layout(files: list[File], origin: str, part: str | None, *, is_pattern: bool) -> Layout:
    """`part` narrows the choice. `is_pattern` says that the user's own pattern chose the files."""
    data = [file for file in files if _is_data(file.name)]
    if not data:
        raise InputError(
            f"{origin} holds no data files: {listed(f.name for f in files) or 'it is empty'}. "
            "Name a CSV, TSV, JSON, Parquet or xlsx file, or a folder that holds some."
        )
    chosen = data if part is None else _select(data, part)
    if not chosen:
        raise InputError(
            f"{origin} has no split, folder or file {part!r}. Choose from {listed(_choices(data))}."
        )
    is_pattern = is_pattern or bool(part and re.search(r"[*?]", part))
    tables = [file for file in chosen if format_suffix(file.name) in TABLE_SUFFIXES]
    documents = _documents(chosen)
    by_class = len(documents) > len(tables)
    used = documents if by_class else tables or [f for f in chosen if f.name.suffix != ".md"]
    used = used or chosen
    if len({_kind(file.name, by_class) for file in used}) > 1 and not is_pattern:
        choices = _choices(used, by_class)
        raise InputError(
            f"{origin} holds more than one dataset or split: {listed(choices)}. Choose one, as in "
            f"{origin}:{choices[0]}, or read them all as one with '{origin}:*'."
        )
    notes = []
    if len(splits := {_split(file.name, by_class) for file in used} - {""}) > 1:
        notes.append(f"{origin} joins the splits {listed(sorted(splits))}.")
    names = {file.name for file in used}
    others = sorted(f.name for f in chosen if f.name not in names and f.name.suffix != ".md")
    if by_class and (lost := [x for x in others if len(x.parts) >= len(used[0].name.parts)]):
        raise InputError(
            f"{origin} has a folder for each class, and {listed(lost, 3)} would be left out of "
            "them. Move those, or choose the texts with a pattern such as 'FOLDER/*/*.txt'."
        )
    is_named = is_pattern or any(part == str(name) for name in names)
    for start, found, total in () if is_named else _missing_shards(map(str, names)):
        raise InputError(
            f"{origin} holds only {found} of the {total} shards of {start}*, and shards are often "
            "sorted by label. Get the rest, or name the files that you want read."
        )
    if others:
        notes.append(f"{origin}: left out {listed(others, 3)}, as not part of the data.")
    return Layout(used, by_class, tuple(notes))


def shard_notes(names: list[str]) -> list[str]:
    return [
        f"The files named are {found} of the {total} shards of {start}*. To read them all, pass "
        f"'{start}*'."
        for start, found, total in _missing_shards(names)
    ]


def _missing_shards(names: Iterable[str]) -> list[tuple[str, int, int]]:
    """For files named like `test-00000-of-00002`: their start, how many are here, and the total."""
    found: dict[tuple[str, int], set[int]] = {}
    for name in names:
        if shard := _SHARD.search(name, name.rfind("/") + 1):
            found.setdefault((name[: shard.start()], int(shard[2])), set()).add(int(shard[1]))
    return [(start, len(x), total) for (start, total), x in found.items() if len(x) < total]


def natural_order(name: PurePosixPath) -> list[str | int]:
    """A key that puts part-2 before part-10."""
    pieces = re.split(r"([0-9]{1,18})", str(name))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def partition(name: PurePosixPath) -> dict[str, str]:
    """The columns that Spark and Arrow keep in the names of folders, as in `label=good/`."""
    pairs = (folder.partition("=") for folder in name.parts[:-1])
    return {key: value for key, equals, value in pairs if key and equals}


def _is_data(name: PurePosixPath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
    return not hidden and not _NOT_DATA.fullmatch(name.name)


def _documents(files: list[File]) -> list[File]:
    """The texts of a layout with a folder for each class, or none."""
    texts = [file for file in files if format_suffix(file.name) not in TABLE_SUFFIXES]
    depths = Counter(len(file.name.parts) for file in texts if len(file.name.parts) > 1)
    usual = max(depths, key=lambda depth: (depths[depth], depth), default=0)
    texts = [file for file in texts if len(file.name.parts) == usual]
    classes = {file.name.parent.name for file in texts}
    are_classes = len(texts) > len(classes) > 1 and not {c.lower() for c in classes} <= _SPLITS
    return texts if are_classes else []


def _words(name: PurePosixPath) -> list[str]:
    return re.split(r"[\W_]+", str(name).lower())


def _split(name: PurePosixPath, by_class: bool) -> str:
    words = _words(name.parent.parent if by_class else name)
    return next((word for word in reversed(words) if word in _SPLITS), "")


def _stem(name: PurePosixPath) -> str:
    """The file's name without its extensions and the number of its shard."""
    return _NUMBERING.sub("", name.name.lower().partition(".")[0]).strip("-_ ")


def _kind(name: PurePosixPath, by_class: bool) -> tuple[str, ...]:
    """What the files of one dataset have in common."""
    if by_class:
        return name.parts[:-2]
    folders = (folder.partition("=")[0] for folder in name.parts[:-1])
    return (*folders, _split(name, False), _NUMBERING.sub("", name.name.lower()))


def _select(files: list[File], part: str) -> list[File]:
    """The files that `part` names: as a path or pattern, else as CONFIG:SPLIT or either alone."""
    path = part.strip("/")
    by_path = [f for f in files if str(f.name) == path or str(f.name).startswith(f"{path}/")]
    if by_path or re.search(r"[*?]", part):
        return by_path or [file for file in files if fnmatchcase(str(file.name), path)]
    for word in part.lower().split(":"):
        files = [
            file for file in files if word in (*str(file.name).lower().split("/"), _stem(file.name))
        ] or [file for file in files if word in _words(file.name)]
    return files


def _choices(files: list[File], by_class: bool = False) -> list[str]:
    """For each dataset among the files, the shortest part that selects it."""
    kinds: dict[tuple[str, ...], list[File]] = {}
    for file in sorted(files, key=lambda file: natural_order(file.name)):
        kinds.setdefault(_kind(file.name, by_class), []).append(file)
    choices = []
    for number, members in enumerate(kinds.values()):
        name = members[0].name
        folder, stem = (name.parent.parent, "") if by_class else (name.parent, _stem(name))
        short = [stem, folder.name, f"{folder.name}:{stem}", str(folder)] if number < 12 else []
        fitting = (one for one in short if one and {*_select(files, one)} == {*members})
        choices.append(next(fitting, str(folder if by_class else name)))
    return choices
