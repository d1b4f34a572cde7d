"""The share of attribution that each cue's words get."""

import numpy as np

from cuetrace.analyses.analysis import ANALYSES, Analysis, Reading
from cuetrace.analyses.plan import Tracked
from cuetrace.core.types import Floats
from cuetrace.cues.kind import Cue
from cuetrace.measures.drift import span_mass
from cuetrace.models.measurer import Measurer, attribution_cost


@ANALYSES.register
class Mass(Analysis[dict[Cue, Floats]]):
    """Measures [rows, 2] for each cue: its share of each row's attribution, and of its tokens."""

    order, title, follows_search = 25, "attribution on cues", True
    needs = frozenset({"answers", "gradients"})

    def expect(self, measurer: Measurer) -> None:
        for tracked in self.plan.cues_at(last=False):
            self.plan.will_explain(measurer, tracked.mass_rows)

    def cost(self, *, last: bool) -> int:
        rows = sum(len(tracked.mass_rows) for tracked in self.plan.cues_at(last=last))
        return rows * attribution_cost(self.plan.settings)

    def measure(
        self, reading: Reading, own: Measurer, before: Measurer | None
    ) -> dict[Cue, Floats]:
        cues = self.plan.cues_at(last=reading.last)
        return {one.trial.cue: self._masses(one, own) for one in cues if len(one.mass_rows)}

    def _masses(self, tracked: Tracked, measurer: Measurer) -> Floats:
        cue, rows = tracked.trial.cue, tracked.mass_rows
        texts = [item[cue.field] for item in measurer.encoder.prepare(rows.inputs)]
        masses = np.array(
            [
                span_mass(row, cue.field, cue.spans(text), self.plan.settings.special_tokens)
                for row, text in zip(self.plan.explain(measurer, rows), texts, strict=True)
            ]
        )
        read: Floats = masses[masses[:, 1] > 0]  # truncation or clean-up may have taken the cue
        return read
