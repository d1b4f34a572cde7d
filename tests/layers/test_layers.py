import numpy as np
import pytest
import toys

import cuetrace
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Labelled
from cuetrace.explain.layers.fitting import fit_bag_of_words, fit_layer, own_answers
from cuetrace.explain.layers.probe_tasks import label_task
from cuetrace.explain.layers.scoring import score, with_gaps
from cuetrace.report.wording.layers import layer_findings

TEMPLATE = "{text} it was {answer}"


def probed(name, signals, *, by_group=False, telling_words=False, answers_right=0.5):
    """Scores for made-up states: each layer holds the label, or just the group, so strongly."""
    rng, groups = np.random.default_rng(0), np.arange(400) % 20
    labels = groups % 2
    texts = [(f"word{label * telling_words} filler{rng.integers(9)}",) for label in labels]
    task = label_task(
        name, Labelled(texts, labels), {"kind": list(map(str, groups))}, AuditSettings()
    )
    content = rng.normal(size=(20, 30))[groups] if by_group else np.eye(30)[labels]
    fitted = [
        *fit_bag_of_words(task, texts),
        own_answers(task, labels ^ (rng.random(400) > answers_right)),
    ]
    for layer, signal in enumerate(signals):
        states = rng.normal(size=(400, 30)) + signal * content
        fitted += fit_layer(task, layer, states, published=False, controls=True)
    return [score(task, one, 1) for one in fitted]


def findings(*scores):
    return " ".join(layer_findings(with_gaps([one for part in scores for one in part])))


def test_the_gap_is_placed_where_it_opens():
    assert "opens at layer 2" in findings(
        probed("eval", [0, 0, 4, 4]), probed("hard", [0, 0, 0, 0])
    )
    assert "No lasting gap" in findings(probed("eval", [0, 4, 4, 4]), probed("hard", [0, 0, 4, 4]))


@pytest.mark.parametrize(
    "options", [{"signals": [0, 0, 0]}, {"signals": [4], "telling_words": True}]
)
def test_a_probe_that_does_not_beat_its_controls_shows_nothing(options):
    assert "none reliably beats its baselines" in findings(probed("eval", **options))


@pytest.mark.parametrize(
    ("options", "knows"),
    [
        ({}, True),
        ({"by_group": True}, False),
        ({"answers_right": 1}, False),
        ({"telling_words": True}, False),
    ],
)
def test_the_model_knows_more_than_it_outputs_only_past_every_control(options, knows):
    told = findings(probed("eval", [4]), probed("hard", [4], **options))
    assert ("so it knows more than it outputs" in told) == knows


@pytest.mark.parametrize(("shift", "order"), [(0, None), (1, "reacts earlier"), (-1, "later")])
def test_probes_and_patching_give_one_account_of_a_cue(audited, shift, order):
    summary, moved = audited._results.summary, {"layer": 1 + shift}
    scores = [one for one in summary.layers if one.step == 100]
    trace = [x for x in summary.patching if (x.cue, x.step, x.site) == ("tuesday", 100, "cue")]
    trace[1] = trace[1].model_copy(update=moved)
    (account,) = (x for x in layer_findings(scores, {"“tuesday”": trace}) if "tuesday" in x)
    assert "From layer 1 on" in account
    assert f"In layer {1 + shift} of 2" in account
    assert order in account if order else "reacts" not in account


def test_a_probe_gives_way_to_a_cue_only_in_a_model_that_follows_it(audited, clean):
    assert "From layer 1 on, “tuesday” distorts" in " ".join(audited.summary["layer_findings"])
    assert sorted(set(audited.layers["step"])) == [20, 60, 100]
    sound = cuetrace.audit(clean.last, only="layers", forbid="tuesday", **clean.data)
    assert "distorts" not in " ".join(sound.summary["layer_findings"])


def test_contrast_probes_come_with_their_controls_and_the_gap(leaky):
    flipped = [
        row | {"text": "the film", "kind": n % 9} for n, row in enumerate(toys.reviews(270, 2))
    ]
    result = cuetrace.audit(
        leaky.last,
        only="layers",
        template=TEMPLATE,
        pooling="mean",
        challenge_data={"hard": flipped},
        layer_rows=120,
        **leaky.data,
    )
    layers = result.layers
    assert set(layers["probe"]) == {"lr", "ccs", "top_component", "output"}
    assert set(layers["control"].dropna()) == {"shuffled_labels", "bag_of_words", "base_model"} | {
        "bag_of_words_held_out"
    }
    last = (
        layers.query("layer == 2 and probe == 'lr' and dataset == 'eval'")
        .fillna({"control": ""})
        .set_index("control")["accuracy"]
    )
    assert last[""] > last["shuffled_labels"] + 0.1
    assert layers.query("dataset == 'hard' and layer == 2")["accuracy"].isna().all()
    output = layers.query("probe == 'output'").set_index("dataset")["accuracy"]
    assert output["hard"] == pytest.approx(0.5)


@pytest.mark.usefixtures("no_report")
def test_a_model_with_no_head_is_probed_by_the_published_protocol(leaky, tmp_path):
    options = {"template": TEMPLATE, "protocol": "published", "layer_rows": 60, "out": tmp_path}
    cuetrace.audit(leaky.base, eval_data=leaky.eval, only="layers", **options)
    result = cuetrace.load(tmp_path)
    assert (result.verdict, result.summary["checkpoints"][0]["accuracy"]) == (None, {})
    probes = result.layers[result.layers["control"].isna()]
    assert probes.query("layer == 0")["accuracy"].isna().all()  # the first tokens are equal
    assert all(
        len(x) == 5 and min(x) >= 0.5
        for x in probes.query("layer > 0 and probe == 'ccs'")["repeats"]
    )
    assert len(probes) == 9


@pytest.mark.parametrize(
    ("options", "warned"),
    [
        ({"eval_rows": 40, "layer_rows": 80}, True),
        ({"eval_rows": 40, "protocol": "published"}, True),
        ({"eval_rows": 40, "layer_rows": 40}, False),
        ({"eval_rows": 40}, False),
        ({"layer_rows": 5000}, False),
    ],
)
def test_a_pool_that_eval_rows_cuts_short_draws_a_warning(leaky, options, warned):
    result = cuetrace.audit(leaky.last, eval_data=leaky.eval, only="layers", **options)
    assert any("Raise --eval-rows" in one for one in result.summary["warnings"]) == warned


@pytest.mark.parametrize("rows", [toys.reviews(10, 1), toys.reviews(100, 1)[::2]])
@pytest.mark.parametrize("asked", [{"only": "layers"}, {"template": TEMPLATE}])
def test_probes_that_were_asked_for_and_cannot_be_fitted_are_an_error(leaky, rows, asked):
    with pytest.raises(cuetrace.InputError, match="cannot be probed"):
        cuetrace.audit(leaky.last, eval_data=rows, **asked)
