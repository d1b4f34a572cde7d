"""The choices that shape an audit or a training run, checked before any work starts."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from cuetrace.core.errors import InputError, did_you_mean, listed

Method = Literal["grad_x_input", "grad_l2", "integrated_gradients"]
Similarity = Literal["spearman", "cosine"]
Part = Literal["drift", "cues", "layers"]
Schedule = Literal["linear", "constant", "cosine"]
Pooling = Literal["first", "mean", "last"]
Protocol = Literal["leak-free", "published"]

Explainer = Callable[..., Any]
"""A user's own method: `(model, inputs, targets)` to a tensor of scores, [rows, tokens]."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build from a user's values. None stands for the default."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name, rule = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                raise InputError(
                    f"There is no setting {name!r}.{did_you_mean(name, cls.model_fields)} The "
                    f"settings are {listed(cls.model_fields, 30)}."
                ) from None
            raise InputError(
                f"{name} (--{name.replace('_', '-')}) cannot be {problem['input']!r}: "
                f"{rule[0].lower()}{rule[1:]}."
            ) from None


class AuditSettings(Settings):
    only: tuple[Part, ...] = Field(default=("drift", "cues", "layers"), min_length=1)
    cue: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    method: Method | Explainer = "grad_x_input"
    ig_steps: int | None = Field(default=None, ge=2)
    similarity: Similarity = "spearman"
    special_tokens: bool = True
    window: int = Field(default=2, ge=1)
    threshold: float | None = Field(default=None, ge=0)
    drift_rows: int = Field(default=500, ge=2)
    eval_rows: int = Field(default=10_000, ge=2)
    max_length: int | None = Field(default=None, ge=4)
    template: str | None = None
    pooling: Pooling | None = None
    protocol: Protocol = "leak-free"
    layer_rows: int | None = Field(default=None, ge=16)
    layer_checkpoints: int = Field(default=3, ge=1)
    seed: int = 0
    examples: bool = True

    @field_validator("only", mode="before")
    @classmethod
    def _split_commas(cls, value: object) -> object:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @field_validator("cue", "forbid", mode="before")
    @classmethod
    def _lone_string(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("cue", "forbid")
    @classmethod
    def _not_blank(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(text.strip() for text in texts):
            raise ValueError("a cue needs some text")
        return tuple(dict.fromkeys(text.strip() for text in texts))

    @property
    def method_name(self) -> str:
        return self.method if isinstance(self.method, str) else "custom"

    @property
    def probed_rows(self) -> int:
        return self.layer_rows or (1000 if self.protocol == "published" else 400)

    @property
    def repeats(self) -> int:
        return 5 if self.protocol == "published" else 3

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"method"}) | {"method": self.method_name}


class TrainSettings(Settings):
    epochs: int = Field(default=3, ge=1)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=5e-5, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    schedule: Schedule = "linear"
    max_length: int = Field(default=128, ge=4)
    add_token: tuple[str, ...] = ()
    precision: Literal["fp32", "bf16"] = "fp32"
    seed: int = Field(default=0, ge=0, lt=2**32)
