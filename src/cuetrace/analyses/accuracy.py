"""Each checkpoint's answers on the scored datasets."""

from collections.abc import Sequence

import numpy as np

from cuetrace.analyses.analysis import ANALYSES, Analysis, Context, Findings, Reading
from cuetrace.core.classes import Classes
from cuetrace.core.types import Bools, Ints
from cuetrace.data.datasets import EVAL, Dataset
from cuetrace.measures.intervals import balanced_share, share, stated
from cuetrace.models.measurer import Measurer
from cuetrace.results.summary import LabelSummary, StabilizationSummary

_FEW_ROWS = 200
_ONE_CLASS = 0.99


@ANALYSES.register
class Accuracy(Analysis[dict[str, Ints]]):
    """Measures the model label that each row is given, by dataset."""

    order, title = 10, "accuracy"

    def cost(self, *, last: bool) -> int:
        return sum(len(data.rows) for data in self.plan.scored.values())

    def measure(self, reading: Reading, own: Measurer, before: Measurer | None) -> dict[str, Ints]:
        scored, classes = self.plan.scored, self.plan.evaluation.rows.classes
        distinct = self.plan.evaluation.rows.distinct
        top = {
            n: own.logits(d.rows.inputs).argmax(axis=1).astype(np.int32) for n, d in scored.items()
        }
        hits = {
            n: np.array(d.classes.of_model)[top[n]] == d.rows.classes for n, d in scored.items()
        }
        plain = {n: share(hits[n], len(d.rows.distinct)) for n, d in scored.items()}
        even = {
            name: balanced_share(hits[name], data.rows.classes, data.rows.distinct)
            for name, data in scored.items()
        }
        reading.state(
            accuracy={name: one.value for name, one in plain.items()},
            accuracy_ci={name: one.interval for name, one in plain.items()},
            balanced_accuracy={name: one.value for name, one in even.items()},
            balanced_accuracy_ci={name: one.interval for name, one in even.items()},
            labels=[
                LabelSummary(
                    label=self.plan.classes.names[label],
                    rows=int((classes == label).sum()),
                    **stated(
                        "accuracy",
                        share(
                            hits[EVAL][classes == label], int((classes[distinct] == label).sum())
                        ),
                    ),
                )
                for label in np.unique(classes)
            ],
        )
        return top

    def summarise(self, context: Context, readings: Sequence[Reading], found: Findings) -> None:
        peak = max(found.summary.checkpoints, key=lambda one: one.accuracy[EVAL])
        found.state(
            stabilization=StabilizationSummary(
                peak_step=peak.step,
                peak_accuracy=peak.accuracy[EVAL],
                peak_accuracy_ci=peak.accuracy_ci[EVAL],
            )
        )
        data = self.plan.evaluation
        given, rows = np.bincount(predicted(readings[-1], data)), len(data.rows)
        if (distinct := len(data.rows.distinct)) < _FEW_ROWS:
            found.warn("few_rows", rows=distinct, repeats=distinct < rows)
        if given.max() >= _ONE_CLASS * rows > np.bincount(data.rows.classes).max():
            label = data.classes.names[int(given.argmax())]
            found.warn("one_answer", share=given.max() / rows, label=label)
        if len(readings) == 1:
            found.leave_out("no_timeline")
        for name, one in self.plan.scored.items():
            if len(one.rows) < len(one.whole):
                flag = "--max-calls" if self.plan.settings.max_calls else "--eval-rows"
                sizes = {"used": len(one.rows), "rows": len(one.whole)}
                found.leave_out("sampled", dataset=name, flag=flag, **sizes)


def predicted(reading: Reading, data: Dataset, classes: Classes | None = None) -> Ints:
    """Each row's predicted class, among the dataset's own classes unless others are given."""
    found: Ints = np.array((classes or data.classes).of_model)[reading[Accuracy][data.whole.name]]
    return found


def correct(reading: Reading, data: Dataset) -> Bools:
    hits: Bools = predicted(reading, data) == data.rows.classes
    return hits
