"""Label maps as people type them: `FILE_LABEL=MODEL_LABEL,...`, or a JSON object."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from cuetrace.core.errors import InputError


def parse_label_map(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Each file label's model labels. A label may hold commas and equals signs."""
    mapping: dict[str, list[Any]] = {}
    for text in texts:
        for label, model_label in _json_pairs(text) or _typed_pairs(text):
            mapping.setdefault(label, []).append(model_label)
    return mapping


def write_label_map(mapping: Mapping[str, list[str]]) -> str:
    """Text that `parse_label_map` reads as this map."""
    typed = ",".join(f"{label}={one}" for label, names in mapping.items() for one in names)
    with suppress(InputError):
        if parse_label_map([typed]) == mapping:
            return typed
    plain = {label: names[0] if len(names) == 1 else names for label, names in mapping.items()}
    return json.dumps(plain, ensure_ascii=False)


def as_label_map(value: object) -> Mapping[Any, Any] | None:
    if value is None or isinstance(value, Mapping):
        return value
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        return parse_label_map(texts)
    raise InputError(
        f"label_map cannot be a {type(value).__name__}. Pass a dict from the file's labels to "
        "the model's, such as {'neg': 'negative'}."
    )


def _json_pairs(text: str) -> list[tuple[str, Any]]:
    try:
        mapping = json.loads(text) if text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return []
    return [
        (label, one)
        for label, value in mapping.items()
        for one in (value if isinstance(value, list) else [value])
    ]


def _typed_pairs(text: str) -> list[tuple[str, str]]:
    # The sign in "score>=4=good" that divides is the last. Items end at commas between signs.
    label, *between = text.split("=")
    pairs = []
    for piece in between[:-1]:
        # Of several commas, one with no space after it is the likeliest to end an item.
        comma = re.search(r",(?!\s)", piece) or re.search(",", piece)
        if comma is None:
            label += f"={piece}"
        else:
            pairs.append((label.strip(), piece[: comma.start()].strip()))
            label = piece[comma.end() :]
    pairs += [(label.strip(), last.strip()) for last in between[-1:]]
    if not pairs or not all(label and model_label for label, model_label in pairs):
        raise InputError(
            f"--label-map {text!r} is not FILE_LABEL=MODEL_LABEL,... Write it so, or as JSON: "
            """'{"FILE_LABEL": "MODEL_LABEL"}'."""
        )
    return pairs
