"""Read an audit's datasets with one label a row or with several, as the model turns out to need."""

from collections.abc import Mapping
from functools import cached_property

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions
from cuetrace.data.datasets import LoadedDataset, read_datasets
from cuetrace.data.labels.cells import joined_label_notes, label_key
from cuetrace.data.reading import describe
from cuetrace.data.source import Data
from cuetrace.models.model import Model
from cuetrace.tasks.task import task_for


class PendingData:
    """Made before the model loads, so that data which cannot be read either way fails at once."""

    def __init__(self, sources: Mapping[str, Data], options: AuditOptions) -> None:
        self._sources, self._options = sources, options
        self._fault: InputError | None = None
        try:
            self._first = self._read(multi_label=options.multi_label)
        except InputError as error:
            if options.multi_label or not self._has_several:
                raise
            self._fault = error

    def suited_to(self, model: Model, reporter: Reporter) -> dict[str, LoadedDataset]:
        """Also decides whether the model is multi-label, if its own files do not say."""
        if self._options.multi_label:
            model.multi_label = True
        elif model.multi_label is None and (self._fault or self._are_joined(model)):
            model.multi_label = self._has_several
        if self._fault is not None and not model.multi_label:
            raise self._fault
        is_read = not model.multi_label or self._options.multi_label
        read = self._first if is_read else self._as_sets
        task = task_for(model, read, self._options.task)
        task.ready(model, read, self._options)
        are_classes = task.shape == "classes"
        datasets = {k: x.for_model(model.labels) if are_classes else x for k, x in read.items()}
        for one in datasets.values():
            reporter.say(describe(one.examples))
        return datasets

    def _read(self, *, multi_label: bool) -> dict[str, LoadedDataset]:
        options = self._options
        return read_datasets(
            self._sources,
            options.group,
            Reporter(quiet=True),
            multi_label=multi_label,
            unlabelled=options.unlabelled,
            own_groups=options.examples,
            keep_marks=True,
        )

    @cached_property
    def _as_sets(self) -> dict[str, LoadedDataset]:
        return self._read(multi_label=True)

    @cached_property
    def _has_several(self) -> bool:
        try:
            sets = (one.examples.label_sets or () for one in self._as_sets.values())
        except InputError:
            return False
        return any(len(labels) > 1 for rows in sets for labels in rows)

    def _are_joined(self, model: Model) -> bool:
        """`joy,anger` is two labels if the model has more than one, and none of that name."""
        in_model = set(map(label_key, model.labels))
        labels = {
            x for one in self._first.values() if not one.label_map for x in one.examples.labels
        }
        is_named = all(label_key(label) in in_model for label in labels)
        return (
            1 < len(in_model) < len(labels)
            and not is_named
            and bool(joined_label_notes("", labels))
        )
