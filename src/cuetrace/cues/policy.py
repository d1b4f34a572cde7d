"""What the user has ruled on: the findings that are accepted, and the cues that are forbidden."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cuetrace.core.masking import mask
from cuetrace.core.settings import AuditSettings
from cuetrace.data.text import tokens


@dataclass(frozen=True)
class Policy:
    settings: AuditSettings
    accepted: Sequence[str] = ()

    def accepts(self, finding: str | None) -> bool:
        return bool(self.accepted and finding is not None and finding_key(finding) in self._keys)

    @cached_property
    def _keys(self) -> set[tuple[str, ...]]:
        return set(map(finding_key, self.accepted))

    def forbids(self, cue: str) -> bool:
        phrases = map(finding_key, self.settings.forbid)
        return cue in self.settings.forbid_pattern or finding_key(cue) in phrases


def finding_key(text: str) -> tuple[str, ...]:
    """What is left of a finding's name once letter case and spacing are set aside.

    A name and its masked form are one. In DATASET/COLUMN=VALUE/LABEL, a link ends at the label.
    """
    parts = text.rpartition("/") if re.match(r"[^/=]+/[^/=]+=", text) else [text]
    return tuple(tokens("".join(map(mask, parts))))
