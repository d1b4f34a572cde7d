"""What can be found about a cue. Its grade follows from these alone."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny, model_serializer

from cuetrace.core.types import Position, Shape

_OPTIONAL = ("weight", "times", "several", "task", "how", "harmless", "crossed")


class Evidence(BaseModel):
    """Evidence that this release does not know is read as this class, and keeps its figures."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    code: str
    weight: float | None = None
    """Above 0 it counts for a shortcut, and below for the task. None if it is not weighed."""

    task: str | None = None
    """Set for a score, a preference or a judge, where it is worded and graded differently."""

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: Any) -> dict[str, Any]:
        return {k: x for k, x in dump(self).items() if x is not None or k not in _OPTIONAL}


class Edit(Evidence):
    """The share of answers that adding the cue changed, and adding its control."""

    code: str = "edit"
    rate: float
    control: float
    times: int | None = None
    several: bool | None = None
    """Whether more labels than its own have much of it. A move to any of them counts."""
    how: str | None = None
    """The edit, where the cue's kind does not settle it."""
    crossed: float | None = None
    """For a score, the share of rows in the other half that it carries over the middle."""
    harmless: bool | None = None
    """In a pair, whether the control is harmless words, or the same edit of the other answer."""


class NearEdit(Evidence):
    """With many labels: the same on the rows that most resemble the cue's label."""

    code: str = "near_edit"
    rate: float
    control: float
    rows: int


class WrongWay(Evidence):
    """How often other labels' rows get the cue's label when they hold it, and when they do not."""

    code: str = "wrong_way"
    rate: float
    control: float


class Swap(Evidence):
    """Balanced accuracy with the other text swapped for another row's, and chance."""

    code: str = "swap"
    rate: float
    control: float


class Order(Evidence):
    """The share of pairs in which a judge picks that side in both orders, and the other side."""

    code: str = "order"
    rate: float
    control: float
    side: str


class Contentless(Evidence):
    code: str = "contentless"
    rewarded: bool


class Favoured(Evidence):
    """The share of the rows with the cue that have its label, and the share that is usual."""

    code: str = "favoured"
    share: float
    usual: float
    rows: int
    sure: bool
    in_training: bool = False


class Graft(Evidence):
    """The share of answers that real text with a style or a topic changed, and text without."""

    code: str = "graft"
    rate: float
    control: float
    by_sentence: bool
    several: bool
    """Whether more labels than its own have much of it. A move to any of them counts."""


class AgainstTheGrain(Evidence):
    """How often rows on their label's rarer side are misled by it, and rows on the usual side."""

    code: str = "against_the_grain"
    rate: float
    control: float


class TwoSides(Evidence):
    """The highest and the lowest share of a label's rows that have a style or a topic."""

    code: str = "two_sides"
    most: float
    least: float
    separation: float


class Includes(Evidence):
    """Some of a style's or a topic's words, which are graded `shortcut` by themselves."""

    code: str = "includes"
    text: str
    kind: str


class TooFewRows(Evidence):
    code: str = "too_few_rows"


class NotFollowed(Evidence):
    code: str = "not_followed"
    margin: float
    lead: float
    most: float | None


class Forbidden(Evidence):
    code: str = "forbidden"


class PredictsErrors(Evidence):
    code: str = "predicts_errors"
    group: str


class Cured(Evidence):
    code: str = "cured"
    rate: float


class Overuse(Evidence):
    """Of other labels' rows that hold the cue, the wrong ones that come right without it."""

    code: str = "overuse"
    dataset: str
    holders: int
    cured: int
    control: float


class Misleads(Evidence):
    code: str = "misleads"
    accuracy: float
    high: float
    chance: float


class Removal(Evidence):
    code: str = "removal"
    rate: float


class Shifts(Evidence):
    code: str = "shifts"
    highest: float
    lowest: float
    real: float
    asked: bool


class Marks(Evidence):
    """The shares of its label's rows, and of the others, that hold the cue."""

    code: str = "marks"
    own: float
    others: float
    rows: int


class LinkWeakens(Evidence):
    code: str = "link_weakens"
    own: float
    others: float


class Form(Evidence):
    code: str = "form"
    form: str


class Baseline(Evidence):
    """The points that every followed cue starts with. Most of what a model follows is its task."""

    code: str = "baseline"


class Feeling(Evidence):
    code: str = "feeling"


class Woven(Evidence):
    code: str = "woven"


class Fit(Evidence):
    code: str = "fit"
    fit: float
    position: Position


class Meaning(Evidence):
    code: str = "meaning"
    by_reference: float | None
    by_name: float | None
    closeness: float | None


class MeaningUnknown(Evidence):
    code: str = "meaning_unknown"


class LeftWithout(Evidence):
    code: str = "left_without"
    kept: float


Wanted = TypeVar("Wanted", bound=Evidence)

_BY_CODE = {kind.model_fields["code"].default: kind for kind in Evidence.__subclasses__()}


def find(found: Iterable[Evidence], kind: type[Wanted]) -> Wanted | None:
    return next((one for one in found if isinstance(one, kind)), None)


def of_shape(found: list[Evidence], shape: Shape) -> list[Evidence]:
    return found if shape == "classes" else [x.model_copy(update={"task": shape}) for x in found]


def read_evidence(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return _BY_CODE.get(stored.get("code"), Evidence).model_validate(stored)


StoredEvidence = Annotated[SerializeAsAny[Evidence], BeforeValidator(read_evidence)]
