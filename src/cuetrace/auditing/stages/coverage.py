"""What each question's search covered, as the summary's `coverage`."""

from collections import defaultdict
from collections.abc import Sequence

from cuetrace.auditing.setup import Setup
from cuetrace.auditing.stages.findings import Findings
from cuetrace.auditing.stages.verdict import Judgement
from cuetrace.cues.finder import FINDERS
from cuetrace.results.summary import Coverage
from cuetrace.search.coverage import Reach


def summarise_coverage(
    setup: Setup, findings: Sequence[Findings], judgement: Judgement
) -> list[Coverage]:
    """Labels that fared alike share an entry, and a kind's largest group goes unnamed."""
    if "cues" not in setup.settings.only:
        return []
    untested, entries = set(judgement.untested_labels), []
    for kind in dict.fromkeys(one.cue.kind for one in FINDERS if setup.task.shape in one.shapes):
        groups = defaultdict[Reach | None, list[str]](list)
        for one in findings:
            for number, label in enumerate(one.question.classes.names):
                reach = one.search.shortfall.reach.get((kind, number))
                if reach and (label in untested or judgement.verdict is None):
                    reach = Reach()
                if one.question.is_label(number):
                    groups[reach].append(label)
        largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
        for place, (reach, labels) in enumerate(largest_first):
            is_rest = place == 0 and (reach is not None or len(groups) == 1)
            entries.append(
                Coverage(
                    kind=kind,
                    labels=None if is_rest else labels,
                    count=len(labels),
                    searched=reach is not None,
                    least_share=reach.share if reach else None,
                    least_override=reach.override if reach else None,
                )
            )
    return entries
