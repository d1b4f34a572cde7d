"""What the last checkpoint's probes show, and no more than their controls allow."""

from collections.abc import Mapping, Sequence

from scipy.stats import norm

from cuetrace.measures.intervals import Z95, difference, estimate_of
from cuetrace.results.summary import Control, LayerSummary, PatchSummary

_HALF = 0.5
_GIVES_WAY = 0.2
_CONTROLS = ("shuffled_labels", "bag_of_words", "base_model")


def layer_findings(
    scores: Sequence[LayerSummary], patches: Mapping[str, Sequence[PatchSummary]] | None = None
) -> list[str]:
    """`patches` are by the name that the probes have for a cue."""
    scores = [one for one in scores if one.accuracy is not None]
    contrast = any(one.contrast for one in scores)
    main = [one for one in scores if one.contrast == contrast and one.cue is None]
    by_dataset = {
        name: _Probed([one for one in main if one.dataset == name])
        for name in dict.fromkeys(one.dataset for one in main)
    }
    probed = {name: one for name, one in by_dataset.items() if one.layers()}
    patches = patches or {}
    cues = dict.fromkeys([*patches, *(one.cue for one in scores if one.cue is not None)])
    found = [told for cue in cues if (told := _account(cue, scores, patches.get(cue, ())))]
    if "eval" in probed and not probed["eval"].beats_controls():
        found.append(
            "The probes do not show where the task itself is learned: on the eval data, none "
            "reliably beats its baselines, such as a bag of words."
        )
    elif len(probed) > 1 and "eval" in probed:
        found += [one.gap_sentence(name) for name, one in probed.items() if name != "eval"]
    elif "eval" in probed:
        best = probed["eval"].best()
        found.append(
            f"The label is easiest to read at layer {best.layer}, where a probe gets "
            f"{best.accuracy:.0%} right and beats its baselines, such as a bag of words."
        )
    return found + [one.knowledge_sentence(n) for n, one in probed.items() if n != "eval"]


class _Probed:
    """One dataset's supervised probe, its controls and the model's own answers."""

    def __init__(self, scores: Sequence[LayerSummary]) -> None:
        self._output = next((one for one in scores if one.probe == "output"), None)
        self._scores = [one for one in scores if one.probe in ("lr", "label")]

    def layers(self, control: Control | None = None) -> list[LayerSummary]:
        return [one for one in self._scores if one.control == control]

    def best(self, control: Control | None = None) -> LayerSummary:
        return max(self.layers(control), key=lambda one: one.accuracy or 0)

    def beats_controls(self) -> bool:
        rivals = [one for one in self._scores if one.control in _CONTROLS]
        return self._beats(self.best(), rivals)

    def gap_sentence(self, name: str) -> str:
        opened = None
        for one in reversed(self.layers()):
            if one.gap_ci is None or one.gap_ci[0] <= 0:
                break
            opened = one
        last = self.layers()[-1]
        if last.gap is None:
            return f"There is no gap to measure, as eval and {name} have different labels."
        if opened is None:
            return f"No lasting gap opens between the probes on eval and on {name}."
        return (
            f"Probes do worse on {name} than on the eval data. That gap opens at layer "
            f"{opened.layer}, and is {100 * last.gap:.0f} points at the last layer."
        )

    def knowledge_sentence(self, name: str) -> str:
        best, knows = self.best(), self.beats_controls()
        text = (
            f"On {name} the best probe (layer {best.layer}) scores {best.accuracy:.0%} on a random "
            f"split, where a bag of words scores {self.best('bag_of_words').accuracy:.0%}"
        )
        if held_out := [one for one in self.layers("held_out_groups") if one.layer == best.layer]:
            best, bag = held_out[0], self.best("bag_of_words_held_out")
            text += (
                f". When it is tested on a {best.column} that it was not fitted on, it scores "
                f"{best.accuracy:.0%}, and the bag of words {bag.accuracy:.0%}"
            )
            knows = knows and self._beats(best, [bag, *self.layers("shuffled_labels")])
        if self._output is None:
            return f"{text}."
        text += f". The model's own predictions on those rows score {self._output.accuracy:.0%}"
        if knows and self._beats(best, [self._output]):
            return f"{text}, so it knows more than it outputs."
        return f"{text}. That does not show that it knows more than it outputs."

    def _beats(self, one: LayerSummary, rivals: Sequence[LayerSummary]) -> bool:
        """The best layer was picked from many, so its interval is widened to match."""
        widen = float(norm.isf(0.025 / len(self.layers()))) / Z95
        estimate = estimate_of(one)
        assert estimate is not None
        low = estimate.value - widen * (estimate.value - estimate.low)
        return all(low > (rival.accuracy or 0) for rival in rivals)


def _account(cue: str, scores: Sequence[LayerSummary], patches: Sequence[PatchSummary]) -> str:
    """One cue's way through the layers, by the probes and by patching together."""
    own = [one for one in scores if one.cue == cue]
    misled, trace = _first_misled(own), [one for one in patches if one.site == "cue"]
    at = next((n for n, one in enumerate(trace) if n and one.restored < _HALF), None)
    parts = []
    if misled:
        parts.append(
            f"From layer {misled[0].layer} on, {cue} distorts the model's representation of the "
            f"text: adding it takes a probe on that layer from {misled[0].accuracy:.0%} right to "
            f"{misled[1].accuracy:.0%}."
        )
    elif own:
        parts.append(f"Adding {cue} does not reliably mislead a probe on the last layer.")
    effect = "its effect" if parts else f"the effect of {cue}"
    if at is not None:
        parts.append(
            f"In layer {trace[at].layer} of {trace[-1].layer}, most of {effect} passes from its "
            f"own tokens to the rest of the text. Its own tokens carry {_share(trace[at - 1])} of "
            f"the effect before that layer, and {_share(trace[at])} after it."
        )
    elif trace:
        parts.append(f"Most of {effect} stays in its own tokens, where the model's head reads it.")
    if misled and at is not None and (first := misled[0].layer or 0) != trace[at].layer:
        parts.append(
            "The probe reacts earlier, since a small part of that effect can be enough to fool it."
            if first < trace[at].layer
            else "The probe reacts later, since the effect can spread before it changes what the "
            "probe reads."
        )
    return " ".join(parts)


def _first_misled(scores: Sequence[LayerSummary]) -> tuple[LayerSummary, LayerSummary] | None:
    """The probe without the cue and with it, at the layer from which it stays misled."""
    plain, misled = ([x for x in scores if x.control == c] for c in ("without_cue", None))
    start = None
    for before, after in reversed(list(zip(plain, misled, strict=True))):
        first, second = estimate_of(before), estimate_of(after)
        if first is None or second is None or difference(first, second).low < _GIVES_WAY:
            break
        start = (before, after)
    return start


def _share(patch: PatchSummary) -> str:
    return f"{min(max(patch.restored, 0), 1):.0%}"
