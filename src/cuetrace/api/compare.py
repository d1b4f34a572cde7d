"""Set audits side by side."""

from collections.abc import Sequence
from typing import Any

from cuetrace.api.result import Audit, AuditLike, as_audit
from cuetrace.comparing.audited_model import AuditedModel, accuracy_scores, cue_scores
from cuetrace.comparing.margins import Margins, MarginsLike
from cuetrace.comparing.rates import compare_rates
from cuetrace.comparing.regressions import (
    CUE_MARGINS,
    Fault,
    more_abstentions,
    regressions,
    skipped_checks,
    skipped_rates,
)
from cuetrace.comparing.reopening import effects_on
from cuetrace.core.errors import InputError, listed
from cuetrace.core.progress import Reporter
from cuetrace.cues.policy import finding_key
from cuetrace.report.comparison import comparison_text
from cuetrace.report.rates import worse_rates
from cuetrace.report.terminal import plain_view, rendered
from cuetrace.report.wording.verdict import worse
from cuetrace.results.comparison import (
    ComparedAccuracy,
    ComparedAudit,
    ComparedCue,
    Comparison,
    Score,
)
from cuetrace.results.folder import AuditFolder
from cuetrace.results.summary import CueSummary
from cuetrace.trials.trial import Effect, Trial

_Key = tuple[object, ...]


class Compared:
    """What `compare` found. Printing it gives the table that the command shows."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self.worse = comparison.worse
        """The ways in which the last model is reliably worse than the first, as sentences."""
        self.unchecked = comparison.unchecked
        """The checks that could not be made. A gate should pass only if both lists are empty."""

    @property
    def summary(self) -> dict[str, Any]:
        """What `cuetrace compare --json` prints."""
        return self._comparison.as_json()

    def __repr__(self) -> str:
        return rendered(comparison_text(self._comparison), plain_view())


def compare(
    before: AuditLike,
    after: AuditLike,
    *later: AuditLike,
    margin: MarginsLike = (),
    models: Sequence[Any] = (),
    device: str | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
) -> Compared:
    """Set audits side by side, and put every audit's cues to every model.

    Args:
        before: The baseline: what `audit` returned, or an audit folder.
        after: The audit to hold against it.
        later: More audits. The last one is then held against the first.
        margin: The points by which a measure may worsen, as in `{"accuracy": 2, "fpr:spam": 0.5}`.
        models: For audit folders of functions, estimators or servers: the models, in the audits'
            order. If there are fewer, they are those of the last audits.
        device: cpu, cuda, cuda:N or mps. Default: the best there is.
        trust_remote_code: Run code that comes with a model.
        quiet: Print no progress.
    """
    audits = [*map(as_audit, (before, after, *later))]
    models = [*models] if isinstance(models, list | tuple) else [models]
    if len(models) > len(audits):
        raise InputError(f"There are {len(models)} models for {len(audits)} audits. Give fewer.")
    audited = [*map(with_model, audits, [None] * (len(audits) - len(models)) + models)]
    return Compared(_compare(audited, margin, device, trust_remote_code, Reporter(quiet=quiet)))


def with_model(audit: Audit, model: Any = None) -> AuditedModel:
    folder, inputs = AuditFolder(audit.path) if audit.path else None, audit._inputs
    model = inputs.model() if model is None and inputs else model
    options, sources = (inputs.options, inputs.sources) if inputs else (None, None)
    return AuditedModel(folder, audit._results, model, options, sources)


def _name(model: AuditedModel) -> str:
    return str(model.folder.path) if model.folder else model.results.summary.run


def _compare(
    models: Sequence[AuditedModel],
    margin: MarginsLike,
    device: str | None,
    trust: bool,
    reporter: Reporter,
) -> Comparison:
    if len(shapes := dict.fromkeys(model.task.shape for model in models)) > 1:
        raise InputError(f"The audits are of different tasks, {listed(shapes)}. Pass those of one.")
    has_rates = "classes" in shapes
    labels = {name: x for model in reversed(models) for name, x in model.labels.items()}
    labels = labels if has_rates else {name: [] for name in labels}
    margins = Margins.parse(margin, labels, [*CUE_MARGINS])
    cues: dict[_Key, tuple[CueSummary, int, AuditedModel]] = {}
    for model in models:
        for place, cue in enumerate(model.results.summary.cues):
            if cue.named or cue.grade != "unused":
                cues.setdefault(_key(cue, model.trials[place]), (cue, place, model))
    last = models[-1]
    flagged: dict[_Key, CueSummary] = {}
    for place, cue in enumerate(last.results.summary.cues):
        if cue.flagged and (key := _key(cue, last.trials[place])) not in flagged:
            flagged[key] = cue
            if last.trials[place].cue.is_family:  # an earlier audit's may have other members
                cues[key] = cues[key][0], place, last
    trials = [(model, place) for _, place, model in cues.values()]
    effects: list[list[Effect | None]] = []
    warnings = []
    with reporter.bar("Putting every cue to every model", len(models)) as advance:
        for model in models:
            try:
                effects.append(effects_on(model, trials, device, trust) if trials else [])
            except InputError as error:
                effects.append([None] * len(trials))
                warnings.append(f"{_name(model)} shows only the cues that it tested: {error}")
            advance(1)
    single = [model for model in models if not model.is_multi_label]
    if len({frozenset(model.classes.names) for model in single}) > 1:
        warnings.append("The audits have different labels, so some cues cannot be carried across.")
    compared = []
    for index, (key, (cue, *_)) in enumerate(cues.items()):
        scores = cue_scores([measured[index] for measured in effects])
        scores = [
            _as_audited(model, key) if score.value is None else score
            for model, score in zip(models, scores, strict=True)
        ]
        described = cue.model_dump(include={"text", "kind", "field", "label", "test", "grade"})
        compared.append(ComparedCue(**described, scores=scores))
    datasets = dict.fromkeys(name for model in models for name in model.labels)
    accuracy = [ComparedAccuracy(dataset=n, scores=accuracy_scores(models, n)) for n in datasets]
    decisions = {name: [model.decisions(name, models[0]) for model in models] for name in datasets}
    rates = compare_rates(
        decisions if has_rates else {}, margins, multi_label=len(single) < len(models)
    )
    if added := [x.dataset for x in accuracy if x.dataset not in models[0].results.summary.data]:
        warnings.append(f"The first audit did not score {listed(added)}.")
    judged = {_key(*pair) for pair in zip(last.results.summary.cues, last.trials, strict=True)}
    at_fault = []
    for (key, (cue, *_)), one, effect in zip(cues.items(), compared, effects[0], strict=True):
        # An earlier audit's grade stands for a cue that the last one never looked at.
        is_inherited = cue.flagged and key not in judged and one.scores[-1].value is not None
        if key in flagged or (is_inherited and one.scores[0].value is not None):
            was_followed = _was_followed(models[0], key, effect)
            at_fault.append(Fault(flagged.get(key, cue), one.scores, was_followed))
    ends = models[0].results.summary, last.results.summary
    faults = [*regressions(accuracy, at_fault, margins), *more_abstentions(*ends, margins)]
    return Comparison(
        worse=[*map(worse, faults), *worse_rates(rates)],
        unchecked=[*skipped_checks(*ends, accuracy, at_fault), *skipped_rates(rates)],
        audits=[
            ComparedAudit(
                path=_name(model),
                checkpoint=model.results.summary.checkpoints[-1].name,
                verdict=model.results.summary.verdict,
            )
            for model in models
        ],
        accuracy=accuracy,
        rates=rates,
        cues=compared,
        warnings=warnings,
    )


def _key(cue: CueSummary, trial: Trial) -> _Key:
    return cue.kind, trial.cue.field, finding_key(cue.text), cue.label, cue.threshold


def _was_followed(model: AuditedModel, key: _Key, effect: Effect | None) -> bool:
    if effect is not None:
        return effect.followed
    pairs = zip(model.results.summary.cues, model.trials, strict=True)
    return any(_key(cue, trial) == key and cue.grade != "unused" for cue, trial in pairs)


def _as_audited(model: AuditedModel, key: _Key) -> Score:
    for cue, trial in zip(model.results.summary.cues, model.trials, strict=True):
        if _key(cue, trial) == key:
            return Score(value=cue.strength, value_ci=cue.strength_ci)
    return Score()
