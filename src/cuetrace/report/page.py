"""The report: one HTML file that works offline."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from cuetrace.core.errors import shorten
from cuetrace.core.summary import CueSummary, Highlight, Summary
from cuetrace.core.version import __version__
from cuetrace.data.text import find
from cuetrace.report import phrasing
from cuetrace.report.charts import figures
from cuetrace.report.drawing import Figure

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
        reasons=[_lead_and_evidence(reason, summary) for reason in summary.reasons],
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


def _lead_and_evidence(reason: str, summary: Summary) -> tuple[str, str]:
    """An edited cue's reason is cut to its first sentence, since its card has the whole."""
    cue = next((cue for cue in summary.cues if reason.endswith(cue.reason)), None)
    if cue is None:
        return reason, ""
    if cue.test != "edit" or any(group.cue == cue.text for group in summary.groups):
        return reason.removesuffix(cue.reason), cue.reason  # what counts against it comes last
    label = cue.label or ""
    first = cue.reason.replace(label, "_" * len(label)).split(". ")[0] if label else cue.reason
    return reason.removesuffix(cue.reason), cue.reason[: len(first) + 1]


@cache
def _chart_library() -> str:
    bundle: str = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    return bundle.replace("</script", r"<\/script")


def _around(text: str, cue: CueSummary) -> tuple[str, str, str]:
    """The text before the cue, the cue, and the text after it, cut to what fits in a glance."""
    spans = find(text, cue.text) if cue.kind == "phrase" else []
    if not spans:
        return shorten(text, 2 * _CONTEXT), "", ""
    start, end = spans[0]
    return (
        shorten(text[:start][::-1], _CONTEXT)[::-1],
        text[start:end],
        shorten(text[end:], _CONTEXT),
    )
