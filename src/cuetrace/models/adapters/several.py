"""A list of models, earliest first, as the checkpoints of one run."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from cuetrace.core.errors import InputError, listed
from cuetrace.core.run import Checkpoint, Run
from cuetrace.core.settings import AuditOptions
from cuetrace.models.black_box import BlackBox
from cuetrace.models.model import MODELS, Model, open_target
from cuetrace.models.target import AuditTarget


@MODELS.register
class Several(Model):
    @classmethod
    def accepts(cls, given: Any) -> bool:
        return isinstance(given, list | tuple) and len(given) > 0

    @classmethod
    @contextmanager
    def open(cls, given: Any, options: AuditOptions) -> Iterator[AuditTarget]:
        with ExitStack() as stack:
            models = [stack.enter_context(open_target(one, options)).last for one in given]
            by_step = {
                Checkpoint(f"{step}: {model.name}", step=step): model
                for step, model in enumerate(models, 1)
            }
            last = models[-1]
            last.abilities &= {"answers"}  # their tokens and layers need not line up
            target = AuditTarget(
                Run(last.name, tuple(by_step)),
                last,
                options,
                load=partial(_like_last, by_step, last),
                identify=lambda checkpoint: _like_last(by_step, last, checkpoint).fingerprint(),
                varying=tuple(one for one in [*by_step][:-1] if by_step[one].may_vary),
            )
            for model in models if options.max_calls else ():
                model.budget = lambda: target.budget
            yield target


def _like_last(models: Mapping[Checkpoint, Model], last: Model, checkpoint: Checkpoint) -> Model:
    """The model, with its inputs and labels in the last one's order."""
    model = models[checkpoint]
    if last.readied:
        last.readied(model)
    model.expect_fields(last.fields)
    if isinstance(model, BlackBox) and sorted(model.labels) in ([], sorted(last.labels)):
        model.labels, model.multi_label = last.labels, last.multi_label
    if model.labels != last.labels:
        raise InputError(
            f"Model {checkpoint.step} of the list has the labels {listed(model.labels)}, and the "
            f"last has {listed(last.labels)}. Pass the models of one task."
        )
    return model
