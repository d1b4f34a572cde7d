"""The report: one HTML file that works offline."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cuetrace.core.masking import mask
from cuetrace.core.version import __version__
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.report import phrasing
from cuetrace.report.answers import DEFINITION, answers
from cuetrace.report.differences import Piece, side_by_side, with_cue
from cuetrace.report.figures.charts import figures
from cuetrace.report.figures.converter import chart_library
from cuetrace.report.figures.drawing import Figure
from cuetrace.report.wording import cues as wording
from cuetrace.report.wording import grades
from cuetrace.report.wording.abstentions import REASONS
from cuetrace.report.wording.errors import group_causes
from cuetrace.report.wording.rankings import as_scores, how_well
from cuetrace.report.wrong_rows import by_dataset, pieces
from cuetrace.results.masking import masked, masked_highlight
from cuetrace.results.summary import CueSummary, Highlight, Summary

_COMMAND = re.compile(
    r"((?<!\S)(?:--reference none|--[a-z][a-z-]*(?:=\w+)?|cuetrace (?:audit|compare)\b))"
)


def render_page(
    summary: Summary,
    highlights: Sequence[Highlight],
    folder: Path | None = None,
    drawn: Sequence[Figure] = (),
) -> str:
    summary = masked(summary)
    shown = {
        "highlights": [masked_highlight(highlight).as_json() for highlight in highlights],
        "checkpoints": [checkpoint.name for checkpoint in summary.checkpoints],
    }
    return render(
        "report.html",
        drawn or figures(summary),
        shown,
        summary=summary,
        headline=phrasing.HEADLINES[summary.verdict],
        answers=answers(summary, folder),
        how_well=how_well(summary) if summary.is_ranking else "",
        definition=DEFINITION,
        grades=grades.GRADES,
        reasons=REASONS,
        errors=by_dataset(summary.errors),
        has_wrong_rows=any(one.examples for one in summary.errors),
        keep=phrasing.keep_sentence(summary),
        stabilization=phrasing.stabilization_sentences(summary),
        masking_note=phrasing.masking_note(summary),
        audited=phrasing.audited(summary.settings),
    )


def render(
    template: str, drawn: Sequence[Figure], data: dict[str, Any] | None = None, **context: Any
) -> str:
    """`data` is for the page's script."""
    environment = Environment(
        loader=PackageLoader("cuetrace.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def names(cue: CueSummary) -> dict[str, str]:
        return wording.names_for(cue, context["summary"])

    environment.filters |= {
        "percent": phrasing.percent,
        "decimal": phrasing.decimal,
        "changed_name": phrasing.changed_name,
        "span": phrasing.span,
        "name": lambda cue: phrasing.name_of(cue, context["summary"]),
        "begins_at": lambda cue: kind_named(cue.kind).threshold_format.format(cue.threshold),
        "some_members": wording.some_members,
        "behaviour": lambda x: wording.behaviour(x.evidence, x.kind, x.label, **names(x)),
        "arguments": lambda x: wording.arguments(x.evidence, x.kind, x.label, **names(x)),
        "meaning": lambda cue: grades.GRADES[cue.grade],
        "shown_grade": grades.shown_grade,
        "causes": group_causes,
        "scores": lambda example: as_scores(example.scores),
        "points_table": grades.points_table,
        "thresholds": lambda cue: grades.thresholds(cue, context["summary"].option("max_override")),
        "turned": wording.turned,
        "learned": wording.learned,
        "comes_from": wording.comes_from,
        "marked": lambda example, cue: _marked(example.before, example.after, cue),
        "cause": lambda x: cue_name(x.cue, x.kind, x.field if _is_pair(context) else None),
        "examples": lambda entries: [(one, row) for one in entries for row in one.examples],
        "pieces": lambda texts, spans: list(map(pieces, texts, spans)),
        "mask": mask,
        "commands": _COMMAND.split,
    }
    return environment.get_template(template).render(
        figures=drawn,
        data={"charts": {figure.name: figure.spec for figure in drawn}, **(data or {})},
        chart_library=_chart_library() if drawn else "",
        version=__version__,
        **context,
    )


def _is_pair(context: dict[str, Any]) -> bool:
    return len(context["summary"].data["eval"].text) == 2


def _chart_library() -> str:
    return chart_library().replace("</script", r"<\/script")


def _marked(before: list[str], after: list[str], cue: CueSummary) -> list[list[list[Piece]]]:
    """Each text of an example, before and after. If nothing was edited, the cue is marked."""
    if before == after or cue.test == "order":
        spellings = [cue.text, *(member.text for member in cue.members)] if cue.position else []
        return [[with_cue(text, spellings) for text in texts] for texts in (before, after)]
    return [list(side) for side in zip(*map(side_by_side, before, after), strict=True)]
