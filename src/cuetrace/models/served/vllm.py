"""vLLM's classification API."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Input
from cuetrace.data.labels.cells import label_key
from cuetrace.data.preferences import as_chat
from cuetrace.models.rewards import are_scores
from cuetrace.models.served.api import Api, Reply, in_order, refuse_outputs


class _Row(Reply):
    index: int
    label: str | None = None
    probs: list[float] = Field(min_length=1)


class _Rows(Reply):
    data: list[_Row]


class Vllm(Api):
    paths, shapes = ("/classify",), ("classes", "score", "preference")

    def check(self) -> None:
        if self.prompt or self.shape != "preference":
            super().check()
        if self.prompt.is_chat if self.prompt else self.shape == "preference":
            self.batch_size = 1

    def request(self, inputs: Sequence[Input]) -> dict[str, Any]:
        body: dict[str, Any] = {} if self.shape == "classes" else {"use_activation": False}
        if self.prompt:
            labels = {"labels": ", ".join(self.options.classes)}
            filled = [self.prompt.filled(self.named_texts(item) | labels) for item in inputs]
            texts = [messages[0]["content"] for messages in filled]
            body |= self.prompt.settings
            body |= {"messages": filled[0]} if self.prompt.is_chat else {"input": texts}
        elif self.shape == "preference":
            ((prompt, answer),) = inputs
            messages, for_template = as_chat(prompt)
            body["messages"] = [*messages, {"role": "assistant", "content": answer}]
            body |= {"chat_template_kwargs": for_template} if for_template else {}
        else:
            body["input"] = [text for (text,) in inputs]
        return body | self.named_model

    def read(self, reply: Any) -> list[Any]:
        rows = in_order(_Rows.model_validate(reply).data)
        for row in rows:
            if self.shape != "classes" and len(row.probs) > 1:
                refuse_outputs(len(row.probs), self.shape)
            if self.shape == "classes" and are_scores([row.probs], self.model.expected):
                raise InputError(
                    "The served model has one output, and the labels are numbers. Pass --task "
                    "score, so that its number is not put through a sigmoid."
                )
        return rows

    def settle(self, rows: list[Any]) -> list[Any]:
        """A row names only its highest output, so the names are gathered from many."""
        found = [row for row in rows if isinstance(row, _Row) and len(row.probs) > 1]
        names = {int(np.argmax(row.probs)): row.label for row in found if row.label}
        if not self.model.labels and found and len(names) == len(found[0].probs):
            self.model.name_outputs([names[place] for place in sorted(names)])
        keys = list(map(label_key, self.model.labels))
        for place, name in names.items():
            if label_key(name) in keys and keys.index(label_key(name)) != place:
                raise InputError(
                    f"The server calls its output {place} {listed([name])}, and --classes has the "
                    f"order {listed(self.model.labels)}. Give them in the model's order, from 0."
                )
        return [row.probs if isinstance(row, _Row) else row for row in rows]
