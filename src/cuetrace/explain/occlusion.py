"""Attribution that needs only answers: take each word out, and see what the label loses."""

from collections import defaultdict

import numpy as np
from scipy.special import logsumexp

from cuetrace.core.types import Floats, Input
from cuetrace.data.text import Span, remove_spans, token_spans, with_field
from cuetrace.models.answers import refuse_silence
from cuetrace.models.black_box import BlackBox
from cuetrace.models.model import Model


def occlude(model: Model, item: Input, label: int) -> tuple[list[str], Floats]:
    """Each word and punctuation mark, and the fall in the label's log odds without it.

    A word's copies go together, since any one of them could stand in for the others.
    """
    words = [(n, text[a:b], (a, b)) for n, text in enumerate(item) for a, b in token_spans(text)]
    copies = defaultdict[tuple[int, str], list[Span]](list)
    for field, word, span in words:
        copies[field, word.lower()].append(span)
    asked = [item]
    asked += [with_field(item, n, remove_spans(item[n], spans)) for (n, _), spans in copies.items()]
    step = model.rows_at_once
    logits = np.vstack([model.scores(asked[at : at + step]) for at in range(0, len(asked), step)])
    whole, *without = _log_odds(model, logits.astype(np.float64), label)
    if np.isnan(whole):
        refuse_silence(model.name, {item: model.abstentions[item]})
    fall = dict(zip(copies, whole - np.array(without), strict=True))
    return [word for _, word, _ in words], np.array([fall[n, word.lower()] for n, word, _ in words])


def _log_odds(model: Model, logits: Floats, label: int) -> Floats:
    """Bare labels have no odds, so they count 1 for the label and 0 for any other."""
    odds: Floats = logits[:, label]
    if not model.multi_label:
        odds = odds - logsumexp(np.delete(logits, label, axis=1), axis=1)
    if isinstance(model, BlackBox) and model.gives_bare_labels:
        return np.heaviside(odds, 0)
    return odds / 2 if model.one_logit else odds
