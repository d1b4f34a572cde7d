"""summary.md, for a pull request."""

import re
from collections.abc import Sequence
from pathlib import Path

from cuetrace.core.progress import printable
from cuetrace.report.answers import DEFINITION, answers
from cuetrace.report.phrasing import HEADLINES, audited, cue_table, cue_table_key, masking_note
from cuetrace.report.wording.errors import CAUSES_KEY, causes_table
from cuetrace.results.masking import masked
from cuetrace.results.summary import Summary

_MOST_CUES = 10
# A code host links addresses, mentions and issue numbers even when they are escaped, bar in code.
_LINKED = re.compile(r"(\S*(?:@\w|#\d|://|www\.|:\w+:|GH-\d)\S*)")


def text(words: str) -> str:
    """Users' text as itself: no markup, no HTML, no link and no mention."""
    parts = _LINKED.split(printable(words))
    escaped = (re.sub(r"[\\`*_{}\[\]<>#|~&$!]", r"\\\g<0>", part) for part in parts)
    both = enumerate(zip(parts, escaped, strict=True))
    joined = "".join(_code(part) if place % 2 else plain for place, (part, plain) in both)
    return re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", joined.lstrip())


def _code(words: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return "\\|".join(f"{ticks} {part} {ticks}" if part else "" for part in words.split("|"))


def block(commands: Sequence[str]) -> list[str]:
    fence = "`" * max([3, *(1 + len(run) for run in re.findall("`+", "".join(commands)))])
    return ["\n".join([f"{fence}sh", *commands, fence])] if commands else []


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [map(text, header), ["---"] * len(header), *(map(text, row) for row in rows)]
    return ["\n".join(f"| {' | '.join(line)} |" for line in lines)] if rows else []


def bullets(title: str, lines: Sequence[str]) -> list[str]:
    return [f"### {title}", *_listed(lines)] if lines else []


def _listed(lines: Sequence[str]) -> list[str]:
    return ["\n".join(f"- {text(line)}" for line in lines)] if lines else []


def summary_markdown(summary: Summary, folder: Path | None) -> str:
    summary = masked(summary)
    parts = [f"## {HEADLINES[summary.verdict]}: {text(summary.run)}", DEFINITION]
    for one in answers(summary, folder):
        parts.append(f"**{one.title}.** {text(f'{one.lead} {one.text}')}".strip())
        parts += [*_listed(one.points), *block(one.commands), *filter(None, [text(one.note)])]
    header, rows = cue_table(summary, _MOST_CUES)
    parts += [*table(header, rows), *_listed(cue_table_key(summary, header, rows))]
    if causes := table(*causes_table(summary.errors)):
        parts += ["### Wrong predictions", *causes, text(CAUSES_KEY)]
    parts += bullets("Warnings", summary.warnings)
    parts += bullets("What was not checked", summary.not_checked)
    parts += bullets("What was audited", [": ".join(pair) for pair in audited(summary.settings)])
    return "\n\n".join([*parts, *map(text, masking_note(summary))]) + "\n"
