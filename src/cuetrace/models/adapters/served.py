"""A model behind a server, given by its URL."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from cuetrace.core.digest import digest
from cuetrace.core.errors import InputError
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Input, Shape
from cuetrace.core.urls import is_url, public_url
from cuetrace.models.answers import AnswerError
from cuetrace.models.black_box import BlackBox
from cuetrace.models.model import MODELS
from cuetrace.models.served.address import parse_url
from cuetrace.models.served.api import Api
from cuetrace.models.served.batches import Sender
from cuetrace.models.served.chat import Chat
from cuetrace.models.served.client import Client, ServerError
from cuetrace.models.served.moderation import Moderation
from cuetrace.models.served.tei import Tei, TeiReranker
from cuetrace.models.served.vllm import Vllm
from cuetrace.models.target import AuditTarget
from cuetrace.results.notes import Note, note

_APIS: dict[str, tuple[type[Api], ...]] = {
    "tei": (Tei, TeiReranker),
    "vllm": (Vllm,),
    "chat": (Chat,),
    "moderation": (Moderation,),
}


@MODELS.register
class Served(BlackBox):
    """Nothing is sent until it is first asked, so that an audit can tell its plan before."""

    may_vary, is_remote, device = True, True, "a server"

    def __init__(self, given: Any, options: AuditOptions) -> None:
        super().__init__(given, options)
        url = parse_url(given)
        path = url.path.rstrip("/")
        name, kind = _choose_api(path, options.api)
        if options.prompt and kind not in (Chat, Vllm):
            raise InputError(f"--prompt is for chat models and vLLM, and this is {name}. Drop it.")
        self.api, self._api_name = kind(self, options), name
        self._are_chats: bool | None = None
        if not path or (path.endswith("/v1") and self.api.paths[0].startswith("/v1")):
            url = url.copy_with(path=path.removesuffix("/v1") + self.api.paths[0])
        self.name, self._client = "the server", Client(url, options.concurrency)
        self._concurrency = options.concurrency
        self._asking = (str(url), name, options.served_model, self._has_threshold)
        self.rows_at_once = max(64, 2 * options.concurrency * self.api.batch_size)

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return is_url(given)

    @classmethod
    @contextmanager
    def open(cls, given: Any, options: AuditOptions) -> Iterator[AuditTarget]:
        model = cls(given, options)
        with closing(model._client):
            name = public_url(str(model._client.url))
            run = Run(name, (Checkpoint(options.served_model or name),))
            yield AuditTarget(run, model, options, place=str(model._client.url))

    def expect_fields(self, fields: Sequence[str]) -> None:
        super().expect_fields(fields)
        self.api.check()

    def expect_numbers(self, are_chats: bool | None = None) -> None:
        self._serve("score" if are_chats is None else "preference")
        self._are_chats = are_chats
        super().expect_numbers()

    def expect_picks(self) -> None:
        self._serve("judge")
        super().expect_picks()

    def _serve(self, shape: Shape) -> None:
        if shape not in self.api.shapes:
            raise InputError(
                f"The {self._api_name} API cannot serve a {shape} task. Use a chat model with "
                "--prompt, or pass a function that calls this server."
            )
        self.api.shape = shape

    def caveats(self) -> list[Note]:
        is_guess = type(self.api) is Vllm and self._are_chats is False and not self.api.prompt
        return [note("served_as_chat")] if is_guess else []

    def fingerprint(self) -> str:
        api, prompt = self.api, self.api.prompt
        settled = api.options.classes, api.shape, self.expected, self.multi_label
        return digest(self._asking, prompt and (prompt.messages, prompt.settings), settled)

    @cached_property
    def _sender(self) -> Sender:
        self.api.meet(self._client)
        return Sender(self._client, self.api, self._concurrency)

    def ask(self, texts: list[Any]) -> Any:
        rows: list[Any] = []
        self._collect([(x,) if isinstance(x, str) else x for x in texts], rows)
        return rows

    def _collect(self, inputs: Sequence[Input], rows: list[Any]) -> None:
        answers: dict[Input, Any] = {}
        try:
            self._sender.answer(inputs, answers)
        except ServerError as error:
            raise AnswerError(str(error)) from None
        finally:
            rows += self.api.settle([answers.get(item) for item in inputs])


def _choose_api(path: str, asked: str | None) -> tuple[str, type[Api]]:
    for name, kinds in _APIS.items():
        for kind in kinds if asked in (None, name) else ():
            if path.endswith(kind.paths):
                return name, kind
    if asked is None:
        raise InputError(
            "The URL does not end in /predict, /rerank, /classify, /chat/completions or "
            "/moderations. Say what the server speaks, with --api tei, vllm, chat or moderation."
        )
    return asked, _APIS[asked][0]
