"""A prompt and an answer as one text, just as TRL's RewardTrainer joins them."""

from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, get_args

import numpy as np
from jinja2 import TemplateError

from cuetrace.core.errors import InputError, first_line, shorten
from cuetrace.core.pairs import ANSWER, PROMPT
from cuetrace.core.types import Input, Ints, Layout
from cuetrace.data.preferences import as_chat

_STAND_IN = "\ue000"
"""A private character, which shows where a template puts the answer."""

_Place = tuple[int, int, int]
"""Where a field starts and ends in the joined text, and how much of its start was trimmed."""


def possible_layouts(tokenizer: Any) -> list[Layout]:
    """For pairs of plain texts. An encoder such as BERT is most often given two texts."""
    needs: dict[Layout, object] = {
        "pair": tokenizer.cls_token and tokenizer.sep_token,
        "plain": tokenizer.eos_token,
        "chat": tokenizer.chat_template,
    }
    return [layout for layout, is_met in needs.items() if is_met]


def choose_layout(tokenizer: Any, name: str, *, are_chats: bool, by_trl: bool) -> Layout:
    """The form of the pairs decides, as it does in TRL."""
    allowed = ["chat"] if are_chats else ["plain", "chat"] if by_trl else get_args(Layout)
    if layout := next((x for x in possible_layouts(tokenizer) if x in allowed), None):
        return layout
    raise InputError(
        f"The tokenizer of {name} has no {'chat template' if are_chats else 'end token'}, which "
        "TRL needs for pairs of this form. Give --tokenizer the one that training saved, or pass "
        "a function from a list of (prompt, answer) to the rewards."
    )


@dataclass(frozen=True)
class Joiner:
    tokenizer: Any
    layout: Layout

    @property
    def rules(self) -> list[Any]:
        template = self.tokenizer.chat_template if self.layout == "chat" else None
        return [self.layout, template, self.tokenizer.bos_token, self.tokenizer.eos_token]

    def encode(
        self, tokenizer: Any, inputs: Sequence[Input], most: int | None = None
    ) -> list[tuple[dict[str, list[int]], Ints, Ints]]:
        """Each row's features, and its tokens' fields and spans. TRL passes on no segment ids."""
        texts, places = zip(*(self._join(*item) for item in inputs), strict=True)
        batch = tokenizer(
            list(texts), add_special_tokens=self.layout == "plain", truncation=False, verbose=False
        )
        rows: list[tuple[dict[str, list[int]], Ints, Ints]] = []
        for tokens, own in zip(batch.encodings, places, strict=True):
            spans = np.array(tokens.offsets, dtype=np.int32).reshape(-1, 2)
            fields, joined = np.full(len(spans), -1, np.int8), spans.copy()
            for field, (start, end, trimmed) in own.items():
                inside = (joined[:, 1] > start) & (joined[:, 0] < end)
                fields[inside] = field
                spans[inside] = np.clip(joined[inside], start, end) - start + trimmed
            spans[fields < 0] = 0
            kept = _within(fields, most or len(fields))
            ids = np.array(tokens.ids)[kept].tolist()
            rows.append(
                ({"input_ids": ids, "attention_mask": [1] * len(ids)}, fields[kept], spans[kept])
            )
        return rows

    def _join(self, prompt: str, answer: str) -> tuple[str, dict[int, _Place]]:
        if self.layout == "plain":
            bare = answer.removesuffix(self.tokenizer.eos_token)
            places = {PROMPT: (0, len(prompt), 0), ANSWER: (len(prompt), len(prompt + bare), 0)}
            return prompt + bare + self.tokenizer.eos_token, places
        text, frame = (self._render(prompt, one) for one in (answer, _STAND_IN))
        start = len(commonprefix([text, frame]))  # noqa: RUF071 (by characters is what is meant)
        end = len(text) - len(commonprefix([text[start:][::-1], frame[::-1]]))  # noqa: RUF071
        places = {ANSWER: (start, end, max(answer.find(text[start:end]), 0))}
        if (bare := prompt.strip()) and (at := text.rfind(bare, 0, start)) >= 0:
            places = {PROMPT: (at, at + len(bare), prompt.find(bare))} | places
        return text, places

    def _render(self, prompt: str, answer: str) -> str:
        messages, options = as_chat(prompt)
        messages.append({"role": "assistant", "content": answer})
        try:
            return str(self.tokenizer.apply_chat_template(messages, tokenize=False, **options))
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(
                f"The chat template refuses the pair with the prompt {shorten(prompt, 80)!r}: "
                f"{first_line(error)}. Pass the pairs in the form that training had."
            ) from error


def _within(fields: Ints, most: int) -> Ints:
    """The tokens that are kept. The last ones always are, since the head reads them."""
    answer = np.flatnonzero(fields == ANSWER)
    cut = min(max(len(fields) - most, 0), max(len(answer) - most // 2, 0))
    kept = np.delete(np.arange(len(fields)), answer[len(answer) - cut :])
    return np.delete(kept, np.arange(1, 1 + len(kept) - most))
