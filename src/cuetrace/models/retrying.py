"""Get a batch's answers from a model that sometimes raises, as one behind a server does."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from cuetrace.core.errors import first_line
from cuetrace.core.types import Input
from cuetrace.models.answers import AnswerError, answer_rows, quoted
from cuetrace.models.model import Model

ATTEMPTS = 5
WAIT = wait_exponential()
"""1, 2, 4 and 8 seconds."""

_BUGS = (TypeError, AttributeError, NameError, ImportError, ArithmeticError, AssertionError)


def as_texts(inputs: Sequence[Input]) -> list[Any]:
    return [item[0] if len(item) == 1 else item for item in inputs]


def ask_until_answered(
    model: Model, ask: Callable[[list[Any]], Any], inputs: Sequence[Input], rows: list[Any]
) -> None:
    """Add each input's answer to `rows`, where the earlier ones stay if it fails for good.

    Each error quarters the batch, so that less is paid for twice and a faulty text is found.
    """
    part = inputs

    def send() -> None:
        answers = ask(as_texts(part))
        if isinstance(answers, Iterator):
            lazy, answers = answers, []
            try:
                answers.extend(lazy)
            except Exception:
                answered = answers[: len(part) - 1]
                rows.extend(answer_rows(answered, part[: len(answered)], model.name))
                raise
        rows.extend(answer_rows(answers, part, model.name))

    def is_hopeless(state: RetryCallState) -> bool:
        return state.attempt_number >= ATTEMPTS or model.budget().left < len(part)

    def wait(state: RetryCallState) -> float:
        """Waiting mends neither a bug nor a model that always answers alike."""
        is_bug = state.outcome and isinstance(state.outcome.exception(), _BUGS)
        return WAIT(state) if model.may_vary and not is_bug else 0

    def shrink(_state: RetryCallState) -> None:
        nonlocal part
        model.budget().take(uuid4() for _ in part)
        part = inputs[len(rows) :][: max(len(part) // 4, 1)]

    is_raised = retry_if_exception(
        lambda x: isinstance(x, Exception) and type(x) is not AnswerError
    )
    retrying = Retrying(
        stop=is_hopeless, wait=wait, retry=is_raised, before_sleep=shrink, reraise=True
    )
    while part := inputs[len(rows) :][: len(part)]:
        try:
            retrying(send)
        except AnswerError:
            raise
        except Exception as error:
            among = f" and {len(part) - 1} more" if len(part) > 1 else ""
            raise AnswerError(
                f"{model.name} raised {type(error).__name__}: {first_line(error)}. It was given "
                f"the text {quoted(part[0])}{among}. It must take a list of texts, or of pairs as "
                "tuples (under --task judge, a prompt and two answers); mend it or wait, and run "
                "the audit again."
            ) from error
