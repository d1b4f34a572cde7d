"""The report: one HTML file that works offline."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cuetrace.core.errors import shorten
from cuetrace.core.summary import CueSummary, Highlight, Summary
from cuetrace.core.version import __version__
from cuetrace.cues.kind import kind_named
from cuetrace.data.text import find
from cuetrace.report import phrasing
from cuetrace.report.charts import figures
from cuetrace.report.converter import chart_library
from cuetrace.report.drawing import Figure
from cuetrace.report.wording.cues import gist, lead, some_members
from cuetrace.report.wording.verdict import MOST_CUES_TOLD

_CONTEXT = 140
_COMMAND = re.compile(r"((?<!\S)(?:cuetrace (?:repair|compare|audit)\b|--[a-z][a-z-]*))")


def render_page(summary: Summary, highlights: Sequence[Highlight]) -> str:
    shown = {
        "highlights": [highlight.as_json() for highlight in highlights],
        "checkpoints": [checkpoint.name for checkpoint in summary.checkpoints],
    }
    return render(
        "report.html",
        figures(summary),
        shown,
        summary=summary,
        headline=phrasing.HEADLINES[summary.verdict],
        reasons=_reasons(summary),
        keep=phrasing.keep_sentence(summary),
        stabilization=phrasing.stabilization_sentences(summary),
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
    environment.filters |= {
        "percent": phrasing.percent,
        "decimal": phrasing.decimal,
        "span": phrasing.span,
        "name": lambda cue: phrasing.name_of(cue, context["summary"]),
        "begins_at": lambda cue: kind_named(cue.kind).threshold_name(cue.threshold),
        "some_members": some_members,
        "around": _around,
        "commands": _COMMAND.split,
    }
    return environment.get_template(template).render(
        figures=drawn,
        data={"charts": {figure.name: figure.spec for figure in drawn}, **(data or {})},
        chart_library=_chart_library(),
        version=__version__,
        **context,
    )


def _reasons(summary: Summary) -> list[tuple[str, str]]:
    """Each with a part in bold. The flagged cues come first, and are told more shortly here."""
    cues = [cue for cue in summary.cues if cue.flagged and summary.verdict][:MOST_CUES_TOLD]
    is_pair = len(summary.data["eval"].text) == 2
    told = [(lead(cue, is_pair=is_pair), f" {gist(cue)}") for cue in cues]
    return told + [(reason, "") for reason in summary.reasons[len(told) :]]


def _chart_library() -> str:
    return chart_library().replace("</script", r"<\/script")


def _around(text: str, cue: CueSummary) -> tuple[str, str, str]:
    """The text before the cue, the cue, and the text after it, cut to what fits in a glance."""
    spellings = [cue.text, *(member.text for member in cue.members)] if cue.position else []
    spans = next(filter(None, (find(text, spelt) for spelt in spellings if spelt.strip())), [])
    if not spans:
        return shorten(text, 2 * _CONTEXT), "", ""
    start, end = spans[0]
    return (
        shorten(text[:start][::-1], _CONTEXT)[::-1],
        text[start:end],
        shorten(text[end:], _CONTEXT),
    )
