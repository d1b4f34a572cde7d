"""The file that turns a row into a chat request."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cuetrace.core.errors import InputError, first_line

_SLOT = re.compile(r"\{(text|pair|labels|prompt|answer|first|second)\}")


@dataclass(frozen=True)
class Prompt:
    path: Path
    messages: list[dict[str, Any]]
    settings: dict[str, Any]
    """The rest of the request, such as its temperature."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = path.read_text(encoding="utf-8-sig")
            is_json = path.suffix.lower() == ".json"
            found = json.loads(text) if is_json else None
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read the prompt {path}: {first_line(error)}. --prompt takes a text file "
                "in UTF-8, or a .json file."
            ) from None
        if not is_json:
            return cls(path, [{"role": "user", "content": text.removesuffix("\n")}], {})
        settings = dict(found) if isinstance(found, dict) else {"messages": found}
        messages = settings.pop("messages", None)
        if not isinstance(messages, list) or not all(map(_is_message, messages)):
            raise InputError(
                f'{path} must have "messages": a list in which each has a "role", and a string '
                'for "content".'
            )
        return cls(path, messages, settings)

    @property
    def is_chat(self) -> bool:
        return self.path.suffix.lower() == ".json"

    def require(self, slots: Sequence[str]) -> None:
        """A pair's prompt may be left out, since some pairs have none."""
        found = {slot for message in self.messages for slot in _SLOT.findall(message["content"])}
        if set(slots) - {"prompt"} <= found <= {*slots, "labels"}:
            return
        wanted, has = (", ".join(f"{{{x}}}" for x in one) for one in (slots, sorted(found)))
        remedy = "pass --task judge" if "first" in found - set(slots) else "see --text and --pair"
        raise InputError(
            f"For this data the prompt needs {wanted}, and {self.path} has {has or 'no slot'}. "
            f"Mend it, or {remedy}."
        )

    def filled(self, values: Mapping[str, str]) -> list[dict[str, Any]]:
        """In one pass, so that a row's own braces stay as they are."""
        return [
            message | {"content": _SLOT.sub(lambda slot: values[slot[1]], message["content"])}
            for message in self.messages
        ]


def _is_message(one: object) -> bool:
    return isinstance(one, dict) and "role" in one and isinstance(one.get("content"), str)
