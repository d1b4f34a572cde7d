"""What a repair did to the training rows, in plain words."""

from collections.abc import Mapping
from pathlib import Path

from cuetrace.core.wording import counted

_MOST_LABELS = 4
_WAYS = {
    "edit": "",
    "weigh": " No text changes for it: the rows get weights.",
    "join": " The rows get weights, and each has a copy that is joined to a real text from the "
    "other side.",
    "swap": " Each row has a copy with those sentences taken out, or with another row's put in.",
    "fit": " Removing it would break its sentences, so no row loses it. We copied other labels' "
    "rows and swapped one word for it, and weighted the rows to make it equally common.",
    "mention": " It belongs to the task, so no row loses it. Real rows of other labels that hold "
    "it count for more, and copies of others mention it in brackets.",
    "contradict": " The rows get weights, and new pairs repeat a real text with two words "
    "exchanged, or unchanged.",
}


def of_labels(name: str, way: str, old: Mapping[str, float], new: Mapping[str, float]) -> str:
    order = sorted(old, key=lambda label: -old[label])
    shares = [f"{label} {old[label]:.0%} → {new[label]:.0%}" for label in order[:_MOST_LABELS]]
    if rest := order[_MOST_LABELS:]:
        before, after = (sum(one[label] for label in rest) / len(rest) for one in (old, new))
        shares.append(f"{len(rest)} more {before:.0%} → {after:.0%}")
    how = "" if way in ("edit", "swap") else ", by weight"
    return f"{name}, share of each label's rows{how}: {', '.join(shares)}.{_WAYS[way]}"


def of_pairs(name: str, way: str, old: float, new: float) -> str:
    return (
        f"{name}: of the pairs where only one answer has it, that answer wins {old:.0%} → "
        f"{new:.0%}.{_WAYS[way]}"
    )


def size(edited: int, added: int, rows: int) -> str:
    more = f", and we added {counted(added, 'new row')}" if added else ""
    return f"Out of {rows:,} in all, the text of {counted(edited, 'row')} changed{more}."


def written(rows: Path, weights: Path | None) -> str:
    more = f", and {weights}: multiply each row's loss by its weight" if weights else ""
    return f"Wrote {rows}{more}."
