"""An option is declared once. Its flag, its argument and its key in a file all come from that."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from cuetrace.core.errors import InputError, did_you_mean, listed

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")

OneOrMany = Annotated[list[Item], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]


@dataclass(frozen=True)
class Flag:
    metavar: str | None
    panel: str | None
    typed: Any = None
    """The type on the command line, if it is narrower than in Python."""


def option(default: Any, text: str, flag: Flag | None = None, **limits: Any) -> Any:
    """An option with no `flag` is for Python alone."""
    field = Field(default, description=text, **limits)
    field.metadata.append(flag)
    return field


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=()
    )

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
                    f"settings are {listed(cls.model_fields, 50)}."
                ) from None
            raise InputError(
                f"{name} (--{name.replace('_', '-')}) cannot be {problem['input']!r}: "
                f"{rule[0].lower()}{rule[1:]}."
            ) from None

    @classmethod
    def among(cls, values: Any) -> Self:
        """Build from those of the values that are this class's."""
        return cls.checked(**{k: v for k, v in dict(values).items() if k in cls.model_fields})

    @field_validator("*", mode="before")
    @classmethod
    def _one_for_many(cls, value: object, info: Any) -> object:
        many = cls.model_fields[info.field_name].default == ()
        return [value] if many and (isinstance(value, str) or hasattr(value, "parts")) else value


def with_parameters(function: Function, more: list[Parameter]) -> Function:
    """Show `more` in the place of the function's `**options`, to `help` and to the command."""
    declared = signature(function)
    named = [one for one in declared.parameters.values() if one.kind is not one.VAR_KEYWORD]
    function.__signature__ = declared.replace(parameters=[*named, *more])  # type: ignore[attr-defined]
    function.__annotations__ |= {one.name: one.annotation for one in more}
    return function


def taking(options: type[Options]) -> Callable[[Function], Function]:
    """Give a function the options as keywords, and their help in place of `**options:`."""

    def decorate(function: Function) -> Function:
        fields = options.model_fields.items()
        lines = "\n        ".join(f"{name}: {field.description}" for name, field in fields)
        function.__doc__ = (function.__doc__ or "").replace("**options:", lines)
        keywords = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=f.default, annotation=f.annotation)
            for name, f in fields
        ]
        return with_parameters(function, keywords)

    return decorate
