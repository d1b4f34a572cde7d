"""junit.xml: the verdict, each cue, each failed challenge group and each warning as a test."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from cuetrace.core.errors import shorten
from cuetrace.core.files import write_atomic
from cuetrace.core.progress import printable
from cuetrace.report.phrasing import HEADLINES, name_of
from cuetrace.results.masking import masked
from cuetrace.results.summary import Summary

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(summary: Summary, folder: Path, *, suspect_fails: bool = False) -> None:
    summary, root = masked(summary), ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=printable(f"cuetrace: {summary.run}"))
    for group, name, outcome, why in _cases(summary, "failure" if suspect_fails else "skipped"):
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"cuetrace.{group}", name=printable(name)
        )
        if outcome is not None:
            ElementTree.SubElement(case, outcome, message=printable(why)).text = printable(why)
    suite.set("tests", str(len(suite)))
    for count, tag in _COUNTS.items():
        suite.set(count, str(len(suite.findall(f"*/{tag}"))))
    ElementTree.indent(root)
    write_atomic(folder / "junit.xml", ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _cases(summary: Summary, suspect: str) -> Iterator[tuple[str, str, str | None, str]]:
    outcomes = {"shortcut": "failure", "suspect": suspect, "overused": suspect, None: "error"}
    why = " ".join([f"{HEADLINES[summary.verdict]}.", *summary.reasons])
    outcome = outcomes.get(summary.verdict)
    is_unproved = outcome == "skipped" and summary.has_one_label
    yield "verdict", "the model has no shortcut", "error" if is_unproved else outcome, why
    for cue in summary.cues:
        name = name_of(cue, summary) + ("" if cue.label is None else f" → {cue.label}")
        yield (
            "cues",
            name,
            outcomes[cue.grade] if cue.flagged else None,
            f"{cue.grade}: {cue.reason}",
        )
    for group in (group for group in summary.final_groups if group.failing):
        why = f"Worse than chance: {group.accuracy:.0%} of {group.rows} rows are right."
        yield "challenges", group.name, suspect, why
    for number, warning in enumerate(summary.warnings, 1):
        yield "warnings", f"warning {number}: {shorten(warning, 80)}", "skipped", warning
