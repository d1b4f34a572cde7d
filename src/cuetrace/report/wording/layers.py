"""What the last checkpoint's probes show, and no more than their controls allow."""

from collections.abc import Iterator, Sequence

from scipy.stats import norm

from cuetrace.cues.finder import cue_name
from cuetrace.measures.intervals import Z95, difference, estimate_of
from cuetrace.results.summary import Control, CueSummary, LayerSummary, PatchSummary

_HALF = 0.5
_GIVES_WAY = 0.2
_CONTROLS = ("shuffled_labels", "bag_of_words", "base_model")


def layer_findings(scores: Sequence[LayerSummary]) -> list[str]:
    scores = [one for one in scores if one.accuracy is not None]
    contrast = any(one.contrast for one in scores)
    main = [one for one in scores if one.contrast == contrast and one.cue is None]
    by_dataset = {
        name: _Probed([one for one in main if one.dataset == name])
        for name in dict.fromkeys(one.dataset for one in main)
    }
    probed = {name: one for name, one in by_dataset.items() if one.layers()}
    found = list(_takeovers(scores))
    if "eval" in probed and not probed["eval"].beats_controls():
        found.append(
            "On the eval data no layer's probe reliably beats its controls, so the probes do not "
            "show where the task is learned."
        )
    elif len(probed) > 1 and "eval" in probed:
        found += [one.gap_sentence(name) for name, one in probed.items() if name != "eval"]
    elif "eval" in probed:
        best = probed["eval"].best()
        found.append(
            f"The label is easiest to read at layer {best.layer} ({best.accuracy:.0%}), where the "
            "probe beats its controls."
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
            f"The gap between eval and {name} opens at layer {opened.layer}, and is "
            f"{100 * last.gap:.0f} points at the last."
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
                f", and {best.accuracy:.0%} with each {best.column} held out whole, where a bag of "
                f"words scores {bag.accuracy:.0%}"
            )
            knows = knows and self._beats(best, [bag, *self.layers("shuffled_labels")])
        if self._output is None:
            return f"{text}."
        text += f". The model's own answers on the probed rows score {self._output.accuracy:.0%}"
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


def _takeovers(scores: Sequence[LayerSummary]) -> Iterator[str]:
    for cue in dict.fromkeys(one.cue for one in scores if one.cue is not None):
        plain, misled = (
            [one for one in scores if one.cue == cue and one.control == control]
            for control in ("without_cue", None)
        )
        start = None
        for before, after in reversed(list(zip(plain, misled, strict=True))):
            first, second = estimate_of(before), estimate_of(after)
            if first is None or second is None or difference(first, second).low < _GIVES_WAY:
                break
            start = (before, after)
        if start is None:
            yield f"A probe for the label does not reliably give way to {cue} by the last layer."
        else:
            yield (
                f"{cue} takes over at layer {start[0].layer}: adding it there takes a probe for "
                f"the label from {start[0].accuracy:.0%} right to {start[1].accuracy:.0%}."
            )


def where_read(
    patches: Sequence[PatchSummary], cues: Sequence[CueSummary], step: int | None
) -> list[str]:
    """The first layer after which under half of a cue's effect is left in its own tokens."""
    found, names_field = [], len({cue.field for cue in cues}) > 1
    for cue in cues:
        of_cue = [p for p in patches if p.is_of(cue) and (p.step, p.site) == (step, "cue")]
        name = cue_name(cue.text, cue.kind, cue.field if names_field else None)
        at = next((n for n, one in enumerate(of_cue) if n and one.restored < _HALF), None)
        if at is not None:
            found.append(
                f"The model reads {name} in layer {of_cue[at].layer} of {of_cue[-1].layer}: its "
                f"own words carry {_share(of_cue[at - 1])} of its effect going in, and "
                f"{_share(of_cue[at])} coming out."
            )
        elif of_cue:
            found.append(
                f"The effect of {name} stays in its own words, and the head reads it there."
            )
    return list(dict.fromkeys(found))


def _share(patch: PatchSummary) -> str:
    return f"{min(max(patch.restored, 0), 1):.0%}"
