"""An audit's datasets: read, matched to the model's labels, and sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from os.path import isfile
from typing import Any

from cuetrace.core.classes import Classes
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError, listed
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Examples, Ints, Labelled, Predict, answered, given_answers
from cuetrace.data.columns import Columns, choose_columns, group_columns
from cuetrace.data.files.opening import open_table
from cuetrace.data.files.spreadsheets import is_edits
from cuetrace.data.labels.cells import label_key
from cuetrace.data.labels.marks import (
    are_numbers,
    find_marks,
    without_labels,
    without_marks,
    without_marks_for,
)
from cuetrace.data.labels.matching import (
    LabelMap,
    Match,
    TopLabels,
    match_labels,
    shared_classes,
    spell,
)
from cuetrace.data.labels.multi_label import multi_label_examples
from cuetrace.data.labels.unlabelled import open_texts
from cuetrace.data.metadata import metadata_columns
from cuetrace.data.preferences import pair_columns, read_pairs
from cuetrace.data.reading import describe, named_classes, table_to_examples
from cuetrace.data.sampling import stratified
from cuetrace.data.source import (
    Data,
    as_data,
    as_list,
    challenge_name,
    check_challenge_name,
    describe_source,
)
from cuetrace.results.summary import SourceSummary

EVAL, TRAIN, MIX = "eval", "train", "mix"

_ORDER_CHECK_ROWS = 300
_NO_COLUMNS = Columns((), None)


@dataclass(frozen=True)
class LoadedDataset:
    examples: Examples
    label_map: Mapping[Any, Any] | None
    source: SourceSummary | None = None
    guessed_marks: frozenset[str] = frozenset()
    """Labels such as -1 that were kept or skipped before the model's own labels were known."""
    is_edits: bool = False
    """Whether an audit wrote it, with the labels of its eval data."""
    are_chats: bool | None = None
    """For preference pairs, whether they came as messages. Otherwise None."""

    def for_model(self, model_labels: Sequence[str]) -> "LoadedDataset":
        """Without the rows that are marked as unlabelled. `model_labels` may be unknown yet."""
        mapped = self.label_map or ()
        if model_labels:
            return replace(self, examples=without_marks_for(self.examples, model_labels, mapped))
        unlabelled, unclear = find_marks(self.examples, mapped)
        examples = without_labels(self.examples, unlabelled)
        return replace(self, examples=examples, guessed_marks=frozenset(unlabelled | unclear))


@dataclass(frozen=True)
class Dataset:
    whole: Examples
    examples: Examples
    """The rows that are used."""
    rows: Labelled
    classes: Classes
    label_map: dict[str, list[str]]
    notes: tuple[str, ...] = ()


def name_sources(eval_data: object, train_data: object, challenge_data: object) -> dict[str, Data]:
    if eval_data is None:
        raise InputError("An audit needs labelled eval data. Pass --eval, or eval_data= in Python.")
    sources = {EVAL: eval_data} | ({} if train_data is None else {TRAIN: train_data})
    if challenge_data is None:
        named: list[tuple[str, object]] = []
    elif isinstance(challenge_data, Mapping):
        named = [(str(name), source) for name, source in challenge_data.items()]
    elif isinstance(challenge_data, list | tuple) and not any(
        isinstance(item, Mapping) for item in challenge_data
    ):
        named = [(challenge_name(source), source) for source in challenge_data]
    else:
        named = [(challenge_name(challenge_data), challenge_data)]
    for name, source in named:
        check_challenge_name(name, sources)
        sources[name] = source
    return {name: as_data(source) for name, source in sources.items()}


def read_datasets(
    sources: Mapping[str, Data],
    groups: Sequence[str],
    reporter: Reporter,
    *,
    scored_train: bool = False,
    multi_label: bool = False,
    unlabelled: bool = False,
    own_groups: bool = True,
    keep_marks: bool = False,
) -> dict[str, LoadedDataset]:
    """`groups` go to each scored dataset that has them.

    With `own_groups`, a challenge set that has none of them is grouped by its other columns.
    With `keep_marks`, rows with a label such as -1 stay in, for the model's labels to decide.
    """
    datasets, unused = {}, set(groups)
    for name, data in sources.items():
        is_unlabelled = unlabelled and name == EVAL
        table = open_texts(data, name) if is_unlabelled else open_table(data, name)
        scored = scored_train or name not in (TRAIN, MIX)
        shared = [group for group in groups if scored and table.find(group) is not None]
        unused -= set(shared)
        data = replace(data, group=[*as_list(data.group), *shared])
        are_chats = None
        if table.holds_pairs(data) and not (multi_label or is_unlabelled):
            if own_groups and not data.group and name not in (EVAL, TRAIN, MIX):
                data = replace(data, group=group_columns(table, pair_columns(table)))
            examples, are_chats = read_pairs(
                table, table_to_examples(table, _NO_COLUMNS, data, name)
            )
        elif multi_label and not is_unlabelled:
            examples = multi_label_examples(table, data, name)
        else:
            columns = choose_columns(table, data, labelled=not is_unlabelled)
            if own_groups and not data.group and name not in (EVAL, TRAIN, MIX):
                data = replace(data, group=group_columns(table, columns))
            examples = table_to_examples(table, columns, data, name)
        if not keep_marks:
            examples = without_marks(examples, named_classes(data))
        if name == TRAIN:
            used = {*examples.fields, examples.label_column, *examples.label_column.split(",")}
            used |= set() if are_chats is None else {"rejected"}
            examples = replace(examples, metadata=metadata_columns(table, used, examples.rows))
        in_memory = examples.origin == f"the {name} data"
        source = SourceSummary(paths=[]) if in_memory else describe_source(data)
        datasets[name] = LoadedDataset(
            examples, data.label_map, source, is_edits=is_edits(table), are_chats=are_chats
        )
        reporter.say(describe(examples))
    if unused:
        raise InputError(
            f"Neither the eval data nor a challenge set has the column {listed(sorted(unused))}. "
            "Check --group."
        )
    _check_alike([one.examples for one in datasets.values()])
    return datasets


def _check_alike(datasets: list[Examples]) -> None:
    first = datasets[0]
    for other in datasets[1:]:
        if (len(other.inputs[0]) > 2) != (len(first.inputs[0]) > 2):
            raise InputError(
                f"Only one of {first.origin} and {other.origin} holds preference pairs. Give both "
                "the columns chosen and rejected."
            )
        if len(other.fields) != len(first.fields):
            raise InputError(
                f"{first.origin} has the text columns {listed(first.fields)} and {other.origin} "
                f"has {listed(other.fields)}. Give both the same number, with --text "
                f"{other.name}:COL and --pair {other.name}:COL."
            )


def refuse_file_names(settings: AuditSettings, loaded: Mapping[str, LoadedDataset]) -> None:
    """A file of phrases would be taken for one phrase, which a gate would then pass."""
    for flag, phrases in (("--cue", settings.cue), ("--forbid", settings.forbid)):
        for name in (x for x in phrases if ("." in x or "/" in x) and isfile(x)):  # noqa: PTH113
            texts = (t for one in loaded.values() for item in one.examples.inputs for t in item)
            if not any(name in text for text in texts):
                raise InputError(
                    f"{flag} takes a phrase, and {name} is a file whose name no row holds. Give "
                    f"each phrase in it a {flag} of its own; in Python, pass a list of them."
                )


def match_datasets(
    loaded: Mapping[str, LoadedDataset],
    model_labels: Sequence[str],
    logits: Predict | None,
    settings: AuditSettings,
) -> dict[str, Dataset]:
    _check_label_maps(loaded)
    loaded = {name: one.for_model(model_labels) for name, one in loaded.items()}
    used = {name: _sample(one.examples, name, settings) for name, one in loaded.items()}
    maps: dict[str, LabelMap] = {}
    notes: dict[str, tuple[str, ...]] = {}
    for name, one in loaded.items():
        checked = name in (EVAL, TRAIN)  # a challenge set is meant to be failed
        # Under a cap on calls, the eval rows alone vouch for the order, if they have labels.
        asks = checked and not (settings.max_calls and name == TRAIN and not settings.unlabelled)
        evidence = _evidence(used[name], logits) if asks and logits else None
        # A label means the same in every file, unless the user says otherwise.
        known = maps.get(TRAIN, {}) | maps.get(EVAL, {})
        match = match_labels(one.examples, model_labels, one.label_map, evidence, known)
        maps[name], spelled = match.to_model, spell(match.to_model, model_labels)
        if match.inferred:
            notes[name] = (
                f"The model's labels have no names, so the {name} labels were matched in the only "
                f"order that fits its predictions: {spelled}. --label-map overrides that.",
            )
        elif not (checked or one.label_map or one.is_edits or _shares_labels(match, known)):
            raise InputError(
                f"{one.examples.origin}: its labels are numbered in a way of their own, and their "
                f"order cannot be checked on a challenge set. Confirm it with --label-map "
                f"{name}:{spelled}, or give the right one."
            )
    main = [name for name in (EVAL, TRAIN) if name in maps]
    classes = dict(zip(main, shared_classes([maps[n] for n in main], model_labels), strict=True))
    classes |= {n: shared_classes([maps[n]], model_labels)[0] for n in maps if n not in main}
    return {
        name: Dataset(
            one.examples,
            used[name],
            classes[name].label(used[name]),
            classes[name],
            {label: [model_labels[i] for i in numbers] for label, numbers in maps[name].items()},
            one.examples.notes + notes.get(name, ()),
        )
        for name, one in loaded.items()
    }


def _shares_labels(match: Match, known: LabelMap) -> bool:
    """Whether a challenge set's labels are names, or the numbers that the eval data uses."""
    labels = match.to_model.keys()
    if not are_numbers(labels):
        return not match.by_number
    # HANS numbers its two classes 0 and 1, and its 1 is not MNLI's.
    counts_from_zero = len(labels) > 1 and labels == set(map(str, range(len(labels))))
    return are_numbers(known) and not (counts_from_zero and len(labels) < len(known))


def _check_label_maps(loaded: Mapping[str, LoadedDataset]) -> None:
    """A misspelt file label would otherwise be passed over in silence."""
    known = {label_key(label) for one in loaded.values() for label in set(one.examples.labels)}
    known |= {str(i) for one in loaded.values() for i in range(len(one.examples.label_names))}
    for one in loaded.values():
        if one.label_map and not known & {label_key(label) for label in one.label_map}:
            raise InputError(
                f"--label-map names the file labels {listed(one.label_map)}, and "
                f"{one.examples.origin} has {listed(sorted(set(one.examples.labels)))}. Write it "
                "as FILE_LABEL=MODEL_LABEL."
            )


def _sample(examples: Examples, name: str, settings: AuditSettings) -> Examples:
    if name == TRAIN:
        return examples
    return examples.take(stratified(examples.labels, settings.eval_rows, rng_for("scored rows")))


def order_rows(loaded: Mapping[str, LoadedDataset]) -> int:
    """About how many the model is asked, to check the order of its labels."""
    return sum(_order_size(loaded[name].examples) for name in (EVAL, TRAIN) if name in loaded)


def _order_size(examples: Examples) -> int:
    return min(len(examples), max(_ORDER_CHECK_ROWS, 30 * len(set(examples.labels))))


def _evidence(examples: Examples, logits: Predict) -> TopLabels:
    def top_labels() -> tuple[list[str], Ints]:
        size = _order_size(examples)
        some = examples.take(stratified(examples.labels, size, rng_for("label order")))
        found = logits(some.inputs)
        return list(compress(some.labels, answered(found))), given_answers(found)

    return top_labels
