"""What undermines an audit, and what it did not look at."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cuetrace.core.summary import CueSummary, LayerSummary
from cuetrace.core.types import Input
from cuetrace.core.wording import and_list, counted, cue_name
from cuetrace.pipeline.datasets import EVAL, TRAIN, Dataset
from cuetrace.pipeline.groups import LEAST_CELL_ROWS, Cell
from cuetrace.pipeline.plan import Plan, Reading

_FEW_ROWS = 200
_MANY_TRUNCATED = 0.1
_MANY_UNKNOWN = 0.05
_MANY_SKIPPED = 0.05
_ONE_CLASS = 0.99


def data_warnings(data: Dataset, truncated: int, unknown: float, max_length: int) -> list[str]:
    name, found = data.whole.name, list(data.notes)
    if truncated >= _MANY_TRUNCATED * len(data.rows):
        found.append(
            f"{truncated / len(data.rows):.0%} of the {name} rows are cut at {max_length} tokens, "
            "so the model reads only part of them. That is right if it was trained and will be "
            "used at this length; if not, pass --max-length."
        )
    if unknown >= _MANY_UNKNOWN:
        found.append(
            f"{unknown:.0%} of the {name} tokens are unknown to the tokenizer, so the model cannot "
            "read much of this text. Check the tokenizer and the file's encoding."
        )
    if data.whole.skipped >= _MANY_SKIPPED * (len(data.whole) + data.whole.skipped):
        found.append(f"{counted(data.whole.skipped, f'{name} row')} had no text or no label.")
    return found


def overlap_warnings(plan: Plan) -> list[str]:
    found = []
    if TRAIN in plan.datasets:
        trained = set(map(_plain, plan.datasets[TRAIN].rows.inputs))
        for name, scored in plan.scored.items():
            if seen := sum(_plain(item) in trained for item in scored.rows.inputs):
                found.append(
                    f"The training data also holds {seen:,} of the {len(scored.rows):,} {name} "
                    "rows. Scores on those rows are too kind."
                )
    return found


def result_warnings(plan: Plan, last: Reading, cues: Sequence[CueSummary]) -> list[str]:
    data, found = plan.evaluation, []
    if len(data.rows) < _FEW_ROWS:
        found.append(
            f"There are only {len(data.rows)} eval rows, so intervals are wide and only strong "
            "cues can be confirmed."
        )
    given = np.bincount(last.predicted(data))
    if given.max() >= _ONE_CLASS * len(data.rows) > np.bincount(data.rows.classes).max():
        found.append(
            f"The model gives {given.max() / len(data.rows):.0%} of the eval rows the label "
            f"{plan.classes.names[int(given.argmax())]}. It has hardly learned the task, so these "
            "findings say little."
        )
    absent = [c for c in cues if c.named and not any(count.rows for count in c.counts.values())]
    present = {cue.text for cue in cues if cue not in absent}
    if names := list(
        dict.fromkeys(cue_name(c.text, c.kind) for c in absent if c.text not in present)
    ):
        found.append(f"No row holds {and_list(names)}, so it was measured on edited rows alone.")
    return found


def not_checked(
    plan: Plan, cues: Sequence[CueSummary], *, checkpoints: int, has_base: bool, crowded_out: int
) -> list[str]:
    only, found = plan.settings.only, []
    if "cues" not in only:
        found.append("Cues were not searched for; add cues to --only.")
    elif TRAIN not in plan.datasets:
        found.append(
            "Cues were nominated from the eval rows, which are assumed unseen in training. "
            "--train would find those that only the training data has."
        )
    if not has_base and any(cue.test == "edit" and cue.grade != "unused" for cue in cues):
        found.append(
            "No cue-blind reference was fitted. --base, the pretrained model that the run started "
            "from, would tell a shortcut from the task even when the eval data has it too."
        )
    late = [
        cue_name(c.text, c.kind)
        for c in cues
        if c.grade != "unused" and len(c.timeline) < checkpoints
    ]
    if late:
        found.append(
            f"There is no onset for {and_list(late)}: the search that found it ran at the end, "
            "when the earlier weights were gone. cue= tracks a phrase from the start."
        )
    if crowded_out:
        found.append(
            f"{counted(crowded_out, 'weaker candidate')} passed screening and got no full test. "
            "--cue tests any phrase."
        )
    if set(plan.scored) == {EVAL}:
        found.append("No challenge set was scored. --challenge adds rows built to mislead.")
    if checkpoints == 1:
        found.append("One model has no timeline. A run's folder would add drift and onsets.")
    elif "drift" not in only:
        found.append("Drift was not measured; add drift to --only.")
    for name, data in plan.scored.items():
        if len(data.rows) < len(data.whole):
            found.append(
                f"{len(data.rows):,} of the {len(data.whole):,} {name} rows were scored; "
                "--eval-rows asks for more."
            )
    return found


def small_cells(cells: Sequence[Cell]) -> list[str]:
    small = Counter(c.data.whole.name for c in cells if c.is_challenge and not c.can_fail)
    return [
        f"{counted(count, 'cell')} of {name} had under {LEAST_CELL_ROWS} rows, too few to hold "
        "against chance."
        for name, count in small.items()
    ]


def unprobed(
    plan: Plan, layers: Sequence[LayerSummary], *, checkpoints: int, has_base: bool
) -> list[str]:
    if "layers" not in plan.settings.only:
        return ["Layers were not probed; add layers to --only."]
    probed, found = {one.dataset for one in layers}, []
    if missed := [name for name in plan.scored if name not in probed]:
        found.append(
            f"Probes need two labels with several rows each, which {and_list(missed)} lacks."
        )
    if layers:
        steps = len({one.step for one in layers})
        found.append(
            f"Layers were probed on up to {max(one.rows for one in layers):,} rows; --layer-rows "
            "asks for more."
            + (f" --layer-checkpoints asks for more than {steps}." if steps < checkpoints else "")
            + ("" if any(one.contrast for one in layers) else " --template adds LR and CCS probes.")
            + ("" if has_base else " --base adds the pretrained model as a control.")
        )
    return found


def _plain(item: Input) -> int:
    return hash(tuple("".join(text.casefold().split()) for text in item))
