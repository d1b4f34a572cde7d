"""The report: one HTML file that works offline."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cuetrace.core.errors import shorten
from cuetrace.core.masking import mask
from cuetrace.core.version import __version__
from cuetrace.cues.finder import cue_name, kind_named
from cuetrace.data.text import Span, find
from cuetrace.report import phrasing
from cuetrace.report.answers import answers
from cuetrace.report.figures.charts import figures
from cuetrace.report.figures.converter import chart_library
from cuetrace.report.figures.drawing import Figure
from cuetrace.report.wording import cues as wording
from cuetrace.report.wording.abstentions import REASONS
from cuetrace.report.wording.rankings import how_well
from cuetrace.report.wrong_rows import by_dataset, pieces
from cuetrace.results.masking import masked, masked_highlight
from cuetrace.results.summary import CueSummary, Highlight, Summary

_CONTEXT = 90
_COMPARED_PIECES = 1000
_COMMAND = re.compile(r"((?<!\S)--[a-z][a-z-]*)")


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
        grades=wording.GRADES,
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
    environment.filters |= {
        "percent": phrasing.percent,
        "decimal": phrasing.decimal,
        "changed_name": phrasing.changed_name,
        "span": phrasing.span,
        "name": lambda cue: phrasing.name_of(cue, context["summary"]),
        "begins_at": lambda cue: kind_named(cue.kind).threshold_format.format(cue.threshold),
        "some_members": wording.some_members,
        "evidence_lines": wording.evidence_lines,
        "bars": lambda cue: wording.bars(cue, context["summary"].option("max_override")),
        "learned": wording.learned,
        "comes_from": wording.comes_from,
        "around": _around,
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


def _around(text: str, other: str, cue: CueSummary) -> tuple[str, str, str]:
    """The text before the cue, the cue, and the text after it, cut to what fits in a glance.

    `other` is the same row on the other side of the edit.
    """
    if text == other:
        spellings = [cue.text, *(member.text for member in cue.members)] if cue.position else []
        spans = (find(text, spelt) for spelt in spellings if spelt.strip())
        start, end = next(filter(None, spans), [(0, 0)])[0]
    else:
        start, end = _changed(text, other)
    return (
        text[:start] if start <= _CONTEXT else "…" + text[start - _CONTEXT + 1 : start],
        shorten(text[start:end], 2 * _CONTEXT),
        shorten(text[end:], _CONTEXT if start else 2 * _CONTEXT),
    )


def _changed(text: str, other: str) -> Span:
    """From the first word or space that differs to the last."""
    pieces, others = (re.findall(r"\w+|\W", one) for one in (text, other))
    # Matching is quadratic, so it covers only a stretch that begins where the texts first differ.
    same = next(n for n, (a, b) in enumerate(zip_longest(pieces, others)) if a != b)
    stretch = slice(same, same + _COMPARED_PIECES)
    blocks = SequenceMatcher(None, others[stretch], pieces[stretch], autojunk=False).get_opcodes()
    changes = [(same + start, same + end) for tag, _, _, start, end in blocks if tag != "equal"]
    if len(pieces) > stretch.stop and len(changes) > 1 and blocks[-1][0] != "equal":
        changes.pop()  # the stretches end at different words, which is no edit
    added = [(start, end) for start, end in changes if end > start] or changes[:1]
    start, end = (len("".join(pieces[:at])) for at in (added[0][0], added[-1][1]))
    inside = text[start:end]
    if inside.strip():
        start, end = end - len(inside.lstrip()), start + len(inside.rstrip())
    return start, end
