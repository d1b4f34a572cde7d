"""Chat completions, with the user's prompt."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from cuetrace.core.errors import InputError, listed, shorten
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import EVERY_SHAPE, Input
from cuetrace.models.answers import Abstention, following
from cuetrace.models.black_box import BlackBox
from cuetrace.models.served.api import Api, Reply
from cuetrace.models.served.client import Client
from cuetrace.models.served.prompt import Prompt
from cuetrace.models.served.replies import (
    Position,
    find_label,
    find_labels,
    find_number,
    is_refusal,
    label_probabilities,
)

_USUAL = {"temperature": 0, "max_tokens": 512, "logprobs": True, "top_logprobs": 20}
_FEW_LOGPROBS = 5
_TIE = "tie"


class _Message(Reply):
    content: str | None = None
    refusal: str | None = None


class _Logprobs(Reply):
    content: list[Position] | None = None


class _Choice(Reply):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Completion(Reply):
    choices: list[_Choice] = Field(min_length=1)


class Chat(Api):
    paths = ("/v1/chat/completions", "/chat/completions")
    shapes, batch_size = EVERY_SHAPE, 1
    prompt: Prompt

    def __init__(self, model: BlackBox, options: AuditOptions) -> None:
        super().__init__(model, options)
        if options.prompt is None:
            raise InputError(
                "A chat model needs a prompt. Pass --prompt FILE, with {text} where a row goes."
            )
        prompt = self.prompt
        self._optional = {k: x for k, x in _USUAL.items() if k not in prompt.settings}
        if "max_completion_tokens" in prompt.settings:
            self._optional.pop("max_tokens", None)
        if not prompt.settings.get("logprobs", True):
            self._optional.pop("top_logprobs", None)
        self._has_replied = False
        model.picks_label = options.decision_threshold is None

    @property
    def _labels(self) -> tuple[str, ...]:
        if self.shape == "judge":
            return self.options.classes or ("A", "B")
        return (self.model.labels or self.model.columns) if self.shape == "classes" else ()

    def meet(self, client: Client) -> None:
        if self.shape in ("score", "preference"):  # a grade is read from the text alone
            self._optional = {k: x for k, x in self._optional.items() if "logprobs" not in k}
        if not self.model.labels and len(self.model.expected) > 1:
            self.model.name_outputs(self.model.expected)
        if not self.model.labels:
            raise InputError("Name all the labels that the model may reply with, in --classes.")

    def request(self, inputs: Sequence[Input]) -> dict[str, Any]:
        values = self.named_texts(inputs[0]) | {"labels": ", ".join(self._labels)}
        body = self._optional | self.prompt.settings | self.named_model
        body |= {"messages": self.prompt.filled(values), "stream": False}
        return {name: value for name, value in body.items() if value is not None}

    def gives_way(self, body: dict[str, Any], objection: str) -> bool:
        """Servers differ in what they take, and name what they do not."""
        ours = {k: x for k, x in body.items() if k in _USUAL and k not in self.prompt.settings}
        if self._has_replied:  # so the objection is to a text, which it may be quoting
            return ours != self._optional
        # An error about the length of a text names max_tokens too.
        names = {"temperature"} if "temperature" in objection.lower() else set()
        if re.search(r"max_tokens.*(support|max_completion_tokens)", objection):
            names.add("max_tokens")
        if re.search(r"log[_ ]?prob", objection, re.IGNORECASE):
            if ours.get("top_logprobs", 0) > _FEW_LOGPROBS:
                fewer = {"top_logprobs": _FEW_LOGPROBS}
                self._optional = {k: fewer.get(k, x) for k, x in self._optional.items()}
                return True
            names |= {"logprobs", "top_logprobs"}
        self._optional = {k: x for k, x in self._optional.items() if k not in names}
        return bool(names & ours.keys())

    def read(self, reply: Any) -> list[Any]:
        choice = _Completion.model_validate(reply).choices[0]
        text, self._has_replied = choice.message.content or "", True
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return [Abstention("refused", _quoted(choice.message.refusal or text))]
        if (answer := self._answer(choice, text)) is not None:
            return [answer]
        if is_refusal(text):
            return [Abstention("refused", _quoted(text))]
        is_cut = choice.finish_reason == "length"
        return [Abstention("cut_off" if is_cut else "unreadable", _quoted(text))]

    def _answer(self, choice: _Choice, text: str) -> Any:
        labels = self._labels
        if not labels:
            return find_number(text)
        if self.model.multi_label:
            return find_labels(text, labels)
        allowed = (*labels, _TIE) if self.shape == "judge" else labels
        if (found := find_label(text, allowed)) is None:
            return None
        number, start = found
        if number == len(labels):
            return _TIE
        positions = choice.logprobs.content if choice.logprobs else None
        scores = label_probabilities(text, positions or [], start, labels)
        if scores is None and self.options.decision_threshold is not None:
            raise InputError(
                "--decision-threshold needs log probabilities, and the server gave none for the "
                f"reply {listed([text])}. Leave it out."
            )
        if scores is None:
            self.model.gives_bare_labels = True
            return [float(k == number) for k in range(len(labels))]
        return following([scores], [number])[0].tolist() if self.model.picks_label else scores


def _quoted(text: str) -> str:
    return f"the reply {shorten(text, 160)!r}"
