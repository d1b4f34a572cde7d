"""A result with its private strings masked. Every view is drawn from such a copy."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import regex

from cuetrace.core.masking import mask, private_spans
from cuetrace.results.summary import Highlight, Record, Summary

_Result = TypeVar("_Result", bound=Record)

# Every string is masked, unless it is part of a path, name or version under one of these keys.
_KEPT = {
    *("run", "model", "base", "reference", "tokenizer", "accept_file", "versions", "commands"),
    *("data", "dataset", "path", "paths", "checkpoint", "name"),
}
_DIGIT_GROUP = regex.compile(r"(?!(?:19|20)\d\d$)\d{3,5}")  # not a year
_NEVER_KEPT = ("cues", "groups", "errors", "abstentions", "layers")


def masked(result: _Result) -> _Result:
    """Whole fields are masked before any sentence is made from them, or any text is cut short."""
    content = result.as_json()
    _hide_pieces_in_members(content.get("cues", []))
    keep = "\n".join(_kept_names(content))
    mask_text = cache(lambda text: mask(text, keep))

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return [visit(item) for item in value]
        if not isinstance(value, dict):
            return mask_text(value) if isinstance(value, str) else value
        copy = {mask_text(key): visit(item) for key, item in value.items()}
        if isinstance(value.get("before"), list):
            copy["after"] = [_without_pieces(text, value["before"]) for text in copy["after"]]
        if isinstance(value.get("spans"), list):
            pairs = zip(value["texts"], value["spans"], strict=True)
            copy["spans"] = [_spans_once_masked(text, spans, keep) for text, spans in pairs]
        return copy

    return type(result).model_validate(visit(content))


def as_stored(summary: Summary) -> Summary:
    """What summary.json holds."""
    return masked(summary) if summary.option("examples") is False else summary


def _kept_names(value: Any, is_kept: bool = False) -> Iterator[str]:
    if isinstance(value, str) and is_kept:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _kept_names(item, is_kept)
    elif isinstance(value, dict):
        for key in value.keys() - _NEVER_KEPT:
            if is_kept:  # as of the datasets, by name
                yield from (key, value[key]) if isinstance(value[key], str) else (key,)
            else:
                yield from _kept_names(value[key], key in _KEPT)


def _hide_pieces_in_members(cues: Sequence[dict[str, Any]]) -> None:
    """The parts of a recurring phone number or address can be listed as a family's members."""
    pieces = set(regex.findall(r"\w+", _private_text([cue["text"] for cue in cues]).lower()))
    for member in (member for cue in cues for member in cue.get("members", [])):
        if member["text"].lower() in pieces:
            member["text"] = "…"
        elif _DIGIT_GROUP.fullmatch(member["text"]):
            member["text"] = "#" * len(member["text"])


def _private_text(texts: Sequence[str]) -> str:
    return " ".join(text[start:end] for text in texts for start, end, _ in private_spans(text))


def _without_pieces(edited: str, originals: Sequence[str]) -> str:
    """An edit may land inside a phone number, and leave two halves that no longer look like one."""
    pieces = set(regex.findall(r"\d+", _private_text(originals)))
    return str(regex.sub(r"\d+", lambda found: "…" if found[0] in pieces else found[0], edited))


def _spans_once_masked(text: str, spans: Sequence[Sequence[int]], keep: str) -> list[list[int]]:
    """A span that reaches into a private string covers all of its mask."""
    moved = [list(span) for span in spans]
    for start, end, name in reversed([*private_spans(text, keep)]):
        growth = len(name) - (end - start)
        for span in moved:
            span[0] = span[0] + growth if span[0] >= end else min(span[0], start)
            span[1] = max(span[1], end) + growth if span[1] > start else span[1]
    joined: list[list[int]] = []
    for first, last in moved:
        if joined and first < joined[-1][1]:
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return joined


def masked_highlight(row: Highlight) -> Highlight:
    """The pieces of a private string become one, which has all their shares."""
    content = row.as_json()
    for field, pieces in enumerate(content["fields"]):
        bounds = [0, *accumulate(map(len, pieces))]
        for start, end, name in reversed([*private_spans("".join(pieces))]):
            first, *rest = (
                n for n in range(len(pieces)) if bounds[n] < end and bounds[n + 1] > start
            )
            tail = "".join(pieces[first : first + len(rest) + 1])[end - bounds[first] :]
            pieces[first] = pieces[first][: start - bounds[first]] + name + tail
            for place in rest:
                pieces[place] = ""
                for shares in (checkpoint[field] for checkpoint in content["shares"]):
                    shares[first], shares[place] = shares[first] + shares[place], 0.0
    return Highlight.model_validate(
        content | {"label": mask(row.label), "predicted": [*map(mask, row.predicted)]}
    )
