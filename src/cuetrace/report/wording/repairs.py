"""What a repair did to the training rows, in plain words."""

from collections.abc import Mapping
from pathlib import Path

from cuetrace.core.wording import counted

_MOST_LABELS = 4
_WAYS = {
    "edit": "",
    "weigh": " No text changes for it: the rows get weights.",
    "join": " We weighted the rows, and added a copy of each. A copy that lacks the cue is "
    "joined to a real text that has it, and the other way round.",
    "swap": " We added a copy of each row, with such sentences taken out or another row's put in.",
    "fit": " Removing it would break its sentences, so we instead copied rows of other labels and "
    "replaced one word with it.",
    "mention": " It belongs to the task, so no row loses it. Other labels' rows that have it get "
    "more weight, and we added copies of their other rows that mention it in brackets.",
    "contradict": " The rows get weights, and new pairs repeat a real text with two words "
    "exchanged, or unchanged.",
}


def of_labels(name: str, way: str, old: Mapping[str, float], new: Mapping[str, float]) -> str:
    order = sorted(old, key=lambda label: -old[label])
    shares = [f"{old[x]:.0%} → {new[x]:.0%} of “{x}” rows" for x in order[:_MOST_LABELS]]
    if rest := order[_MOST_LABELS:]:
        before, after = (sum(one[label] for label in rest) / len(rest) for one in (old, new))
        shares.append(f"{before:.0%} → {after:.0%} for the other {counted(len(rest), 'label')}")
    how = "" if way in ("edit", "swap") else ", counted by weight"
    return f"Rows with {name}, before → after{how}: {', '.join(shares)}.{_WAYS[way]}"


def of_pairs(name: str, way: str, old: float, new: float) -> str:
    return (
        f"Of the pairs whose answers differ in {name}, the answer with the cue was chosen in "
        f"{old:.0%}, and now is in {new:.0%}.{_WAYS[way]}"
    )


def size(edited: int, added: int, rows: int) -> str:
    told = f"We edited {f'{edited:,}' if edited else 'none'} of the {counted(rows, 'row')}"
    return f"{told}, and added {counted(added, 'new row')}." if added else f"{told}."


def written(rows: Path, weights: Path | None) -> str:
    more = (
        f", and {weights}. In training, multiply each row's loss by its weight" if weights else ""
    )
    return f"Wrote {rows}{more}."
