"""What a server is sent, and how its reply is read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Input, Shape
from cuetrace.data.preferences import as_chat
from cuetrace.models.black_box import BlackBox
from cuetrace.models.served.client import Client
from cuetrace.models.served.prompt import Prompt

Probability = Annotated[float, Field(ge=0, le=1.0001)]


_SLOTS = {"preference": ("prompt", "answer"), "judge": ("prompt", "first", "second")}


class Reply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Indexed(Protocol):
    index: int


Indexed = TypeVar("Indexed", bound=_Indexed)


class Api(ABC):
    """`read` gives each input's answer as a function would, or an `Abstention`."""

    paths: ClassVar[tuple[str, ...]]
    """The usual one first."""
    shapes: ClassVar[tuple[Shape, ...]]
    """The tasks that it can serve."""
    batch_size = 32
    shape: Shape = "classes"

    def __init__(self, model: BlackBox, options: AuditOptions) -> None:
        self.model, self.options = model, options
        self.prompt = Prompt.read(Path(options.prompt).expanduser()) if options.prompt else None

    @abstractmethod
    def request(self, inputs: Sequence[Input]) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, reply: Any) -> list[Any]:
        """Raises ValueError if it is no reply of this API."""

    def check(self) -> None:
        """Refuse data that this API cannot be sent. No call has been made yet."""
        if self.prompt:
            self.prompt.require(self.slots)
        elif len(self.slots) > 1:
            raise InputError(
                "This server takes one text a row, and the data has pairs. Name one column with "
                "--text, or pass a function that joins the two as you serve them."
            )

    @property
    def slots(self) -> tuple[str, ...]:
        """What a prompt calls each text of an input."""
        return _SLOTS.get(self.shape, ("text", "pair")[: len(self.model.fields)])

    def named_texts(self, item: Input) -> dict[str, str]:
        texts = dict(zip(self.slots, item, strict=True))
        return texts | ({"prompt": as_transcript(texts["prompt"])} if "prompt" in texts else {})

    def meet(self, client: Client) -> None:
        """Learn what the server tells of itself."""
        return

    def settle(self, rows: list[Any]) -> list[Any]:
        """The answers to many requests, for what no single one shows."""
        return rows

    def batches(self, inputs: list[Input]) -> list[list[Input]]:
        return [inputs[at : at + self.batch_size] for at in range(0, len(inputs), self.batch_size)]

    def gives_way(self, body: dict[str, Any], objection: str) -> bool:
        """Whether the server objects to a setting that later requests can do without."""
        return False

    @property
    def named_model(self) -> dict[str, str]:
        return {"model": self.options.served_model} if self.options.served_model else {}


def in_order(rows: list[Indexed]) -> list[Indexed]:
    if sorted(row.index for row in rows) != list(range(len(rows))):
        raise ValueError("A row is missing.")
    return sorted(rows, key=lambda row: row.index)


def as_transcript(prompt: str) -> str:
    """A pair's prompt as text, even if it is a whole chat."""
    messages, _ = as_chat(prompt)
    if len(messages) == 1:
        return str(messages[0]["content"])
    return "\n\n".join(f"{one['role']}: {one.get('content')}" for one in messages)


def refuse_outputs(count: int, shape: Shape) -> NoReturn:
    raise InputError(
        f"The served model has {count} outputs, and a {shape} task needs one number. Pass a "
        "function that calls the server and returns the one that you use."
    )
