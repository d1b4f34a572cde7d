"""The model under audit, and where the audit keeps its work and tells its progress."""

from dataclasses import dataclass

from cuetrace.core.progress import Reporter
from cuetrace.core.run import Checkpoint
from cuetrace.models.measurer import Measurer, Share, alone
from cuetrace.models.model import Model
from cuetrace.models.target import AuditTarget
from cuetrace.results.folder import AuditFolder


@dataclass
class Context:
    target: AuditTarget
    folder: AuditFolder
    reporter: Reporter
    share: Share = alone

    def measurer(self, checkpoint: Checkpoint) -> Measurer:
        target = self.target

        def load(wanted: Checkpoint) -> Model:
            return target.last if wanted == target.run.checkpoints[-1] else target.load(wanted)

        saved = self.folder.measurements(target.fingerprint(checkpoint))
        shared = target.audit_id, self.share, target.budget
        return Measurer(checkpoint, saved, target.encoder, load, *shared)
