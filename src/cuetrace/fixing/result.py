"""A finished fix."""

from pathlib import Path
from typing import Any

from cuetrace.api.result import Audit
from cuetrace.report.fix import fix_text
from cuetrace.results.fix import FixSummary


class Fix:
    """What `fix` made and found. Printing it says whether it worked, and why."""

    def __init__(
        self, summary: FixSummary, model: Any, audit: Audit | None, path: Path | None
    ) -> None:
        self._summary = summary
        self.outcome = summary.outcome
        """`fixed`, `failed`, `too_costly`, `unchecked` or `not_trained`."""
        self.model = model
        """The new model, whatever the outcome, in the form in which the first was audited: an
        estimator, a module, a pipeline or a folder. None if none was trained."""
        self.audit = audit
        """That of the new model."""
        self.path = path
        """The fix's folder, or None if nothing was kept."""

    @property
    def summary(self) -> dict[str, Any]:
        """The content of the fix's summary.json."""
        return self._summary.as_json()

    def __repr__(self) -> str:
        return fix_text(self._summary)
