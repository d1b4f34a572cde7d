"""The texts that a model gave no answer for."""

from cuetrace.results.abstentions import AbstentionSummary

REASONS = {
    "refused": "refused",
    "unreadable": "with no label in the reply",
    "cut_off": "cut off before a label",
    "rejected": "rejected by the server",
    "failed": "failed on the server",
    "none": "returned as None",
}


def tell_abstentions(one: AbstentionSummary) -> str:
    reasons = ", ".join(f"{count:,} {REASONS.get(why, why)}" for why, count in one.reasons.items())
    texts = f"{one.dataset} rows" if one.dataset else "edited texts used to test cues"
    told = f"The model gave no answer for {one.count:,} of the {one.asked:,} {texts} ({reasons})."
    if one.dataset is None:
        return f"{told} Those count neither for a cue nor against it."
    told += " They are left out of every score."
    if one.labels:
        label, (count, size) = next(iter(one.labels.items()))
        told += f" They include {count:,} of the {size:,} rows labelled {label or 'with nothing'}."
    return told
