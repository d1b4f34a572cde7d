"""What an audit needs of a model. Each kind of model is one file in `adapters`."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.registry import Registry
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions, AuditSettings, Pooling
from cuetrace.core.types import Attributed, Bools, Floats, Input
from cuetrace.core.urls import has_url
from cuetrace.models.answers import Abstention
from cuetrace.models.budget import CallBudget
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.results.notes import Note

if TYPE_CHECKING:
    from cuetrace.models.internals.backbone import StateCollector
    from cuetrace.models.internals.states import StateReader

BLIND_TO_SCALE = (
    "This model normalises each word embedding on its own, so gradient times input is zero but "
    "for rounding."
)

Ability = Literal["answers", "gradients", "hidden states", "low precision"]


@dataclass(frozen=True)
class PatchCase:
    item: Input
    field: int
    spans: Sequence[tuple[int, int]]
    """Where the cue stands in that text."""
    filler: str
    """Neutral words, whose tokens take the place of the cue's in the clean run."""
    towards: Bools
    away_from: Bools
    """The model's labels on each side of the margin."""


class Model(ABC):
    """A model that can only score inputs writes `accepts`, `__init__` and `scores`."""

    abilities: frozenset[Ability] = frozenset({"answers"})

    name: str
    labels: tuple[str, ...]
    encoder: Preparer
    device = "cpu"
    one_logit = False
    """Whether its two scores are a single logit's negative and that logit."""
    one_output = False
    """Whether its head has one output, which may be a score as well as a class."""
    picks_label = False
    """Whether the served object itself picks the label, so that no threshold is guessed."""
    head_is_guess = False
    """Whether nothing says that it gives each text exactly one label."""
    labels_are_guess = False
    """Whether the labels' names come from another model."""

    multi_label: bool | None = None
    """Whether it gives each label a score of its own. None if nothing says."""
    may_vary: ClassVar[bool] = False
    """Whether its answers can differ from call to call, or change with no sign in its code."""
    is_remote: ClassVar[bool] = False
    """Whether it is behind a server, where calls may cost money and are always capped."""
    refits: ClassVar[Literal["head", "clone"] | None] = None
    """What `fix` can always fit again: a transformer's head, or a clone of an estimator."""
    rows_at_once = 1024
    """Answers are saved after this many."""
    fields: tuple[str, ...] = ()
    """The names of the data's text columns, for a model that takes its inputs by name."""
    readied: Callable[["Model"], None] | None = None
    """What the task did to it, which the earlier models of a list need too."""
    budget: Callable[[], CallBudget] = CallBudget
    """The audit's cap, which a model that sends a text again must keep to."""

    def __init__(self, given: Any, options: AuditOptions) -> None:
        self.name, self.encoder = type(given).__name__, Preparer(options.preprocess)

    @cached_property
    def abstentions(self) -> dict[Input, Abstention]:
        """Why it gave no answer for these. Only a model that may vary can abstain."""
        return {}

    @classmethod
    @abstractmethod
    def accepts(cls, given: Any) -> bool:
        """Whether what the user passed to `audit` is this kind of model."""

    @classmethod
    @contextmanager
    def open(cls, given: Any, options: AuditOptions) -> Iterator[AuditTarget]:
        """The run that `given` stands for: by default, the one model."""
        model = cls(given, options)
        is_path = isinstance(given, str | os.PathLike)
        place = str(Path(given).expanduser().resolve()) if is_path else None
        target = AuditTarget(
            Run(model.name, (Checkpoint(model.name),)), model, options, place=place
        )
        if options.max_calls:
            model.budget = lambda: target.budget
        yield target

    @abstractmethod
    def scores(self, inputs: Sequence[Input]) -> Floats:
        """[rows, labels], on the scale of logits or log probabilities."""

    def fingerprint(self) -> str | None:
        """What changes whenever the answers might. With None, no later audit reuses them."""
        return None

    def expect_labels(self, labels: Sequence[str]) -> None:
        """The data's labels, for a model that has no names for its own."""
        return

    def expect_numbers(self, are_chats: bool | None = None) -> None:
        """Give one number for each input, under `NUMBER_LABELS`.

        `are_chats` is set for a reward model, and says in which form its pairs came.
        """
        raise InputError(
            f"cuetrace cannot read one number for each text from {self.name}. Pass a transformers "
            "model with one output, or a function that returns the numbers."
        )

    def expect_picks(self) -> None:
        """Score the two answers in each input, which is (prompt, first, second)."""
        raise InputError(
            f"cuetrace cannot tell how {self.name} is shown two answers. Pass a function from a "
            "list of (prompt, first, second) to the winners, as 'A' or 'B'."
        )

    def expect_fields(self, fields: Sequence[str]) -> None:
        self.fields = tuple(fields)

    def caveats(self) -> list[Note]:
        """What a reader should know of how it was loaded and run, as codes of warnings."""
        return []

    def cutting_at(self, max_length: int) -> "Model":
        """The same weights, reading that many tokens. For a model whose length is a guess."""
        other = object.__new__(type(self))  # copy.copy would drop what pickling leaves out
        vars(other).update(vars(self), encoder=self.encoder.cutting_at(max_length))
        return other

    def logits(
        self,
        inputs: Sequence[Input],
        advance: Advance | None = None,
        collector: "StateCollector | None" = None,
    ) -> Floats:
        """`scores`, for a model that can tell its progress or share its hidden states."""
        found = self.scores(inputs)
        if advance is not None:
            advance(len(inputs))
        return found

    # With the ability "low precision":

    def rough_logits(self, inputs: Sequence[Input], advance: Advance | None = None) -> Floats:
        """Sooner than `logits`, and off by more than rounding in fp32."""
        raise NotImplementedError

    # With the ability "gradients":

    def explain(
        self,
        inputs: Sequence[Input],
        targets: Bools,
        settings: AuditSettings,
        advance: Advance | None = None,
        collector: "StateCollector | None" = None,
    ) -> list[Attributed]:
        raise NotImplementedError

    def is_blind_to_scale(self) -> bool:
        return False

    # With the ability "hidden states":

    def state_reader(self) -> "StateReader":
        raise NotImplementedError

    def patch(self, cases: Sequence[PatchCase]) -> Floats | None:
        """As `patched_margins`. None if its layers cannot be told apart."""
        return None

    @property
    def pooling(self) -> Pooling:
        """The tokens whose states are probed, unless the user says."""
        raise NotImplementedError


# Many models have `predict`, most can be called, and any path or module may be a transformer.
MODELS = Registry[Model](
    "cuetrace.models.adapters",
    first=("served", "imported", "several"),
    last=("pipeline", "setfit", "cross_encoder", "onnx", "estimator", "function", "hugging_face"),
)
_NEED_TRANSFORMERS = ("pipeline", "setfit", "cross_encoder", "onnx", "hugging_face", "pretrained")


def adapters() -> Iterator[type[Model]]:
    # transformers takes seconds to import, and until then no object can be one of its own.
    if "transformers" not in sys.modules:
        yield from MODELS.without(_NEED_TRANSFORMERS)
    yield from MODELS


def open_target(given: Any, options: AuditOptions) -> AbstractContextManager[AuditTarget]:
    """Load and check the last checkpoint, so that a fault shows before any long work."""
    for_servers = [x for x in ("api", "served_model", "prompt") if getattr(options, x)]
    if for_servers and not has_url(given):
        raise InputError(
            f"--{for_servers[0].replace('_', '-')} is for a model behind a server. Give its URL, "
            "from http:// or https:// on, or leave the flag out."
        )
    adapter = next((x for x in adapters() if x.accepts(given)), None)
    if adapter is None:
        raise InputError(
            f"Cannot audit a {type(given).__name__}. Pass a run folder, a model's folder or hub "
            "id, a PyTorch model with its tokenizer, an estimator, a server's URL, or a function "
            "from a list of texts to probabilities or labels."
        )
    return adapter.open(given, options)
