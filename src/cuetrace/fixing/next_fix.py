"""The command to run next, where a fix could not train or left something to repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuetrace.comparing.reopening import is_on_disk
from cuetrace.fixing.job import Job
from cuetrace.report.commands import code_place, fix_again
from cuetrace.results.fix import FixSummary, OtherCue
from cuetrace.results.summary import SourceSummary, Summary


@dataclass(frozen=True)
class NextFix:
    """Each method gives no command if the shell could not name the model or the data."""

    job: Job
    train: SourceSummary | None
    flags: dict[str, Any]
    """Those of the fix that has just run."""

    def with_flags(self, more: Mapping[str, Any], out: Path | None = None) -> list[str]:
        flags = {**self.flags, **more}
        return fix_again(self.job.audit.path, self.train, out or self.job.out, flags)

    def past(self, obstacle: str) -> list[str]:
        settings = self.job.old.results.summary.settings
        place = settings.model if settings else ""
        if ":" not in place and not Path(place).is_absolute():
            return []
        return self.with_flags({"model" if obstacle == "needs_model" else "new_model": place})

    def with_cues(self, cues: Sequence[str], asked: Mapping[str, Any]) -> list[str]:
        """Into another folder, so that this fix is kept."""
        place = code_place(self.job.old.results.summary)
        if not (place or is_on_disk(self.job.old)):
            return []
        out = Path(f"{self.job.out.resolve()}-more")
        return self.with_flags({**asked, "model": place, "cue": cues}, out)


def left_to_repair(summary: FixSummary, first: Summary) -> list[OtherCue]:
    """The next thing to try, once the repaired cues are gone. --cue takes only the audit's own."""
    if summary.collapsed_to is not None or not summary.passes()["cues"]:
        return []
    known = {cue.text for cue in first.cues if cue.label is not None}
    return [cue for cue in (*summary.worse_cues, *summary.other_cues) if cue.text in known]
