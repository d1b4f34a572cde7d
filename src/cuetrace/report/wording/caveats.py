"""What undermines an audit, and what it did not look at."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from cuetrace.core.errors import listed
from cuetrace.core.wording import and_list, counted
from cuetrace.report.wording.model_caveats import MODEL_DOUBTS, MODEL_WARNINGS
from cuetrace.results.notes import Note

_TRUNCATED = (
    "{share:.0%} of the {dataset} rows are cut at {length} tokens, so the model reads only part of "
    "them. That is right if it was trained and will be used at this length; if not, pass "
    "--max-length."
)
_WARNINGS = {
    "from_reader": "{text}",
    "truncated": _TRUNCATED,
    "truncated_by_guess": _TRUNCATED + " The length is a guess: {origin}.",
    "unknown_tokens": "{share:.0%} of the {dataset} tokens are unknown to the tokenizer, so the "
    "model cannot read much of this text. Check the tokenizer and the file's encoding.",
    "skipped": "{rows:count {dataset} row} had no text or no label.",
    "seen_in_training": "{seen:,} of the {rows:,} {dataset} rows are training rows too, and were "
    "left out, since the model may have memorised them.",
    "abstained": "{told}",
    "few_rows": "There are only {rows} {repeats:if different }eval rows, so intervals are wide "
    "and only strong cues can be confirmed.",
    "absent_cues": "No row of the data has {cues:and}, so it was tested only by adding it.",
    "spare_accepted": "--accept lists {lines:quoted}, which this audit did not find.",
    "small_pool": "The probes were to get {wanted:,} rows of each dataset, but only {scored:,} are "
    "scored, and fewer rows give lower scores. Raise --eval-rows.",
    "blind_to_scale": "{why} Gradient L2 was used in its place.",
    "no_default_reference": "The sentence encoder that judges what a cue means, {model}, is not "
    "cached and could not be downloaded. Only cues that you named were tested, so the verdict does "
    "not depend on it.",
    "no_reference": "You passed --reference none, so no sentence encoder checked whether a cue's "
    "meaning fits its label. That makes it harder to tell a leaked word from one that belongs to "
    "the task. It does not matter for length or formatting.",
    "unranked": "No sentence encoder checked what the cues mean{model:if  ({model} could not be "
    "downloaded)}, so words that belong to the task may rank as high as leaks.",
    "gap": "The timeline has a gap at step {steps:and}: {fault}",
    "label_outside_data": "The model has labels that no eval row has ({labels:and}), and nothing "
    "says whether its head is multi-label. Among the data's own labels it scores the same either "
    "way.",
    "noisy": "The model is noisy: {share:.0%} of its predictions change when only a space is "
    "added. A cue counts only if it changes clearly more than that, so weak ones may be missed. "
    "A temperature of 0, or a fixed seed, gives a sharper audit.",
    "undrawn": "The charts could not be drawn: {fault}. The verdict, summary.json and the page's "
    "text are written. A limit on address space (ulimit -v) is the usual cause; without one, "
    "this draws them: {again}",
}
_ONE_OR_SEVERAL = (
    "If its head is multi-label, pass --multi-label. If it is not, set problem_type to "
    "single_label_classification in its config."
)
# Each of these means that the answers may not be the served model's, so no verdict is given.
DOUBTS = MODEL_DOUBTS | {
    "better_length": "Texts were cut at {used} tokens, which is a guess: {origin}. On {rows:,} "
    "eval rows the model scores {now:.0%} at that length and {could:.0%} at {length}. Pass the "
    "length that training used, as in --max-length {length}.",
    "unchecked_length": "{share:.0%} of the eval rows were cut at {used} tokens, which is a guess "
    "({origin}) that cannot be checked under {flag}. Pass the length that training used, as "
    "--max-length.",
    "better_threshold": "The decision threshold of 0.5 is a guess. Balanced accuracy is {now:.0%} "
    "there and {could:.0%} with --decision-threshold {threshold}. Pass the threshold that the "
    "model is used with, even if that is 0.5.",
    "label_in_the_way": "The model has labels that no eval row has ({labels:and}), and it is a "
    "guess that it gives each text one label. It scores {now:.0%} that way, and {could:.0%} among "
    "the data's own labels. " + _ONE_OR_SEVERAL,
    "several_labels": "It is a guess that the model gives each text one label. On {share:.0%} of "
    "the eval rows its outputs are high for several labels or for none. " + _ONE_OR_SEVERAL,
}
# With one of these a shortcut that is found still stands, but finding none would prove nothing.
WEAKNESSES = {
    "reference_missing": "The sentence encoder that judges what a cue means, {model}, is not "
    "cached and could not be downloaded{base:if , so --base stood in for it}. Without it, a "
    "shortcut can be mistaken for part of the task. Run once with a network, give --reference a "
    "sentence encoder's folder, or pass --reference none.",
    "many_abstentions": "The model gave no answer for so many {texts} (over a fifth, or over half "
    "of one label's) that a shortcut could hide among them. The report lists some: fix the "
    "prompt or the server, or leave such rows out with --where.",
    "one_answer": "The model predicts “{label}” for {share:.0%} of the eval rows. It has hardly "
    "learned the task, so testing cues on it would show little.",
}
NEVER_SEARCHED = (
    "We cannot search for shortcuts in grammar. And if all of a label's rows share one style or "
    "topic, we cannot separate it from the label. Only a challenge set can test those."
)
NEVER_SEARCHED_IN_SCORES = (
    "For a model that scores or ranks texts, the search does not cover topic, grammar or tone. "
    "Only a challenge set can show those."
)
# In the order in which they are told.
_NOT_CHECKED = {
    "absent_labels": "We tested cues that make the model add a label, and not cues that make it "
    "leave one out.",
    "unable": "This model gives no {ability}, so these did not run: {analyses:all}."
    "{is_extra:if  The verdict does not need them.}",
    "switched_off": "With --max-calls we ask a model only for predictions, so these did not run: "
    "{analyses:all}. The verdict does not need them.",
    "not_for_task": "Attribution on cues, layer probes and patching are not run on a {task} model.",
    "errors_not_for_task": "Wrong predictions are not grouped by cause for a {task} task.",
    "unlabelled": "The data has no labels, so the model's own predictions stood in for them. That "
    "rules out accuracy, what a cue costs, layer probes and the choice of a checkpoint.",
    "capped": "--max-calls ran out before we could try {candidates:count weaker candidate}.",
    "terms_capped": "--max-calls ran out before we could check whether countries, cities, names "
    "and identities score alike.",
    "unexamined_errors": "--max-calls cut short the search for the cause of {rows:count wrong "
    "prediction}.",
    "no_search": "Cues were not searched for; add cues to --only.",
    "no_training_rows": "Without --train, we looked for cues in the eval rows alone, and assumed "
    "that the model was not trained on them. A cue that only the training data has would be "
    "missed.",
    "no_onset": "We cannot say when the model learned {cues:and}: that was found at the end of "
    "training, when the earlier weights were gone. Pass cue= to track a phrase from the start.",
    "crowded_out": "{candidates:count weaker candidate} passed screening but got no full test. To "
    "test any phrase in full, name it with --cue.",
    "untested_labels": "A cue could have gone unseen for {count:count label}, which had too few "
    "rows or too many candidates: {labels:quoted}.",
    "no_challenge": "No challenge set was scored. That is a file of labelled rows, written so that "
    "a shortcut gets them wrong. Pass one with --challenge.",
    "no_timeline": "Only one model was audited, so we cannot say when a cue was learned. For that, "
    "pass a training run's folder or a list of models.",
    "no_drift": "Drift was not measured; add drift to --only.",
    "sampled": "We scored {used:,} of the {rows:,} {dataset} rows. Raise {flag} to score more.",
    "stopped_early": "We stopped scoring {checkpoints:count earlier checkpoint}, after {rows:,} "
    "eval rows or more, once it was clear that none is much better than the last. Pass --exact "
    "to score every row.",
    "passed_over": "We tested the cues that we found on {tested} of {checkpoints} checkpoints. The "
    "model may have let go of one in between. Pass --exact to test them all.",
    "small_groups": "{groups:count group} of {dataset} had under {least} rows, too few to compare "
    "with chance.",
    "no_layers": "Layers were not probed; add layers to --only.",
    "unprobed": "Probes need two labels with several rows each, which {datasets:and} lacks.",
    "unpatched": "Patching could not trace {cues:quoted} through the layers. It needs a cue that "
    "is made of words, and a model whose layers do not share weights.",
    "probed": "Layers were probed on up to {rows:,} rows.{more_rows:if  Raise --layer-rows to use "
    "more.}{more_steps:if  Raise --layer-checkpoints to probe more checkpoints than {steps}.}"
    "{no_contrast:if  Pass --template to add probes on yes-or-no pairs (CCS and LR).}"
    "{no_base:if  Pass --base to compare them with the pretrained model's.}",
    "never_searched": NEVER_SEARCHED,
    "never_searched_in_scores": NEVER_SEARCHED_IN_SCORES,
}


class _Words(Formatter):
    """Adds the formats `count NOUN`, `if TEXT`, `and`, `all` and `quoted`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        name, _, rest = format_spec.partition(" ")
        if name in ("count", "if"):
            return counted(value, rest) if name == "count" else rest if value else ""
        if name in ("and", "all"):
            return and_list(value, 3 if name == "and" else len(value))
        return listed(value) if name == "quoted" else format(value, format_spec)


fill = _Words().format


def warning(code: str, **figures: Any) -> str:
    return fill((MODEL_WARNINGS | DOUBTS | WEAKNESSES | _WARNINGS)[code], **figures)


def warnings(notes: Sequence[Note]) -> list[str]:
    return [warning(one.code, **one.figures) for one in notes if one.code not in _NOT_CHECKED]


def not_checked(notes: Sequence[Note]) -> list[str]:
    return [
        fill(sentence, **one.figures)
        for code, sentence in _NOT_CHECKED.items()
        for one in notes
        if one.code == code
    ]
