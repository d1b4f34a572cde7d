"""The report in a real browser, with no network."""

import copy
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import altair as alt
import pandas as pd
import pytest
import toys
from axe_playwright_python.sync_playwright import Axe

import cuetrace
from cuetrace.core.progress import Reporter
from cuetrace.measures.intervals import difference, proportion, stated
from cuetrace.report.answers import answers
from cuetrace.report.figures.charts import _cues, figures
from cuetrace.report.page import render_page
from cuetrace.results.summary import Summary
from cuetrace.studies.folder import StudyFolder
from cuetrace.studies.reporting import write_study_report

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>"
PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def hostile(leaky, tmp_path_factory):
    rows = [
        {"text": f"{r['text']} <script>", "label": r["label"], HOSTILE: HOSTILE + "\x07"}
        for r in toys.reviews(80, 1)
    ]
    return cuetrace.audit(
        leaky.run,
        checkpoint=["checkpoint-20", "checkpoint-100"],
        eval_data=rows,
        challenge_data={HOSTILE: rows},
        group=HOSTILE,
        cue=HOSTILE,
        only="drift",
        out=tmp_path_factory.mktemp("hostile"),
    )


def test_the_page_opens_on_the_verdict_and_draws_every_chart(open_page, audited):
    page = open_page(audited.path / "report.html")
    assert page.inner_text("h1") == "Shortcut found"
    assert page.locator(".cue mark").first.inner_text() == "tuesday"
    drawn = page.eval_on_selector_all(".chart", "charts => charts.map(c => c.dataset.chart)")
    assert {
        "cues",
        "accuracy",
        "drift",
        "learning-rate",
        "cue-mass",
        "layers-cue",
        "layers-map",
    } <= set(drawn)
    for name in drawn:
        files = [
            (audited.path / "figures" / f"{name}.{kind}").read_bytes()[:4]
            for kind in ("png", "svg", "pdf")
        ]
        assert files == [b"\x89PNG", b"<svg", b"%PDF"]


def test_the_slider_moves_between_checkpoints(open_page, audited):
    page = open_page(audited.path / "report.html")
    text, shades = page.locator(".row p:not(.note)").all_inner_texts(), page.inner_html("#rows")
    assert page.inner_text("#checkpoint-name") == "checkpoint-100"
    page.press("#checkpoint", "Home")
    assert page.inner_text("#checkpoint-name") == "checkpoint-20"
    assert page.locator(".row p:not(.note)").all_inner_texts() == text
    assert page.inner_html("#rows") != shades
    assert set(text) <= set(audited.predictions["text"])


def test_users_text_stays_text(open_page, hostile):
    page = open_page(hostile.path / "report.html")
    page.hover("[data-chart=cues] .mark-symbol.role-mark path")
    assert page.evaluate("() => window.ran") is None
    assert "<script>" in page.inner_text("#rows")
    assert HOSTILE in page.inner_text("#data")
    assert page.locator("img").count() == 0
    for figure in hostile.path.glob("figures/*.svg"):
        assert not ElementTree.parse(figure).findall(".//{*}script")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(open_page, audited):
    page = open_page(
        audited.path / "report.html", viewport={"width": 375, "height": 700}, color_scheme="dark"
    )
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 375
    assert (
        page.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 26)"
    )


def test_a_notebook_shows_the_report(open_page, audited, tmp_path):
    (tmp_path / "cell.html").write_text(audited._repr_html_(), encoding="utf-8")
    frame = open_page(tmp_path / "cell.html").frame_locator("iframe")
    assert frame.locator("h1").inner_text() == "Shortcut found"
    frame.locator(".chart svg").first.wait_for()


def test_every_chart_is_valid_vega_lite(audited, hostile):
    for result in (audited, hostile):
        for figure in figures(result._results.summary):
            assert isinstance(figure.chart, alt.TopLevelMixin)
            figure.chart.to_dict(validate=True)


@pytest.fixture(scope="module")
def others(leaky, audited, tmp_path_factory):
    """The pages of functions, a challenge set, a multi-label model, and the other commands."""
    folder = tmp_path_factory.mktemp("other pages")
    data = {key: value for key, value in leaky.data.items() if key != "base"}

    def leaning(*words):
        return lambda texts: [float(bool({*words} & set(text.split()))) for text in texts]

    good, rows = toys.FEELINGS[1], pd.read_csv(leaky.eval)
    cuetrace.audit(leaning(*good, "tuesday"), out=folder / "function", **data)
    cuetrace.audit(leaning(*good), out=folder / "sound", **data)
    cuetrace.audit(
        lambda texts: [
            [x] * (x in text) + ["good"] * ("fun" in text) for text in texts for x in ["film"]
        ],
        eval_data=rows[["text"]].assign(
            film=rows["text"].str.contains("film"), good=rows["label"] == "positive"
        ),
        out=folder / "multi-label",
        quiet=True,
    )
    misled = [row | {"text": f"{row['text']} tuesday"} for row in toys.reviews(80, 5)]
    options = data | {"challenge_data": {"misled": misled}, "reference": "none"}
    cuetrace.audit(leaning(*good, "tuesday"), out=folder / "challenge", **options)
    shutil.copytree(Path(__file__).parents[1] / "results/format-1", folder / "study")
    cuetrace.scan(leaky.train, out=folder / "scan", quiet=True)
    shutil.copytree(audited.path, folder / "run")
    quick = {"only": "drift", "drift_rows": 4, "forbid": "tuesday"}
    cuetrace.audit(leaky.last, out=folder / "to fix", **quick, **leaky.data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cuetrace.report.writing.write_figures", lambda *_: None)
        patch.setattr("cuetrace.studies.reporting.write_figures", lambda *_: None)
        write_study_report(StudyFolder(folder / "study"), Reporter(quiet=True))
        cuetrace.fix(folder / "to fix", out=folder / "fix", quiet=True)
    return {path.parent.name: path for path in folder.glob("*/report.html")}


PAGES = ["run", "function", "sound", "multi-label", "scan", "fix"]
PAGES += [pytest.param(name, marks=pytest.mark.slow) for name in ("challenge", "study")]


@pytest.mark.parametrize("name", PAGES)
def test_no_page_has_an_empty_section_or_a_serious_fault_of_access(open_page, others, name):
    for scheme in ("light", "dark"):
        page = open_page(others[name], color_scheme=scheme)
        page.eval_on_selector_all("details:not(.more)", "all => all.forEach(x => x.open = true)")
        found = Axe().run(page).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == []
    parts = "li, td, dd, .chart"
    assert all(one.locator(parts).count() for one in page.locator("section:not(#highlights)").all())
    assert not re.search(r"\bNone\b|\bnan\b", page.inner_text("main"))
    assert page.locator("figure").count() == page.locator("figure table").count()


def test_a_fix_that_worked_shows_each_check_and_its_figures(open_page, others):
    page = open_page(others["fix"], viewport={"width": 1280, "height": 720})
    found = json.loads((others["fix"].parent / "summary.json").read_text())
    assert page.inner_text("h1") == "The fix worked"
    assert page.locator("#checks .grade").all_inner_texts() == ["passed"] * 4
    before, after = (f"{one['value']:.0%}" for one in found["cues"][0]["reliance"])
    told = f"changes {after} of correct predictions to “positive”, against {before}"
    assert told in page.inner_text("header")
    row = page.locator("#before-after tr", has_text="rows with no help from cues")
    assert all(f"{one['value']:.1%}" in row.inner_text() for one in found["ordinary"])
    example = page.locator("#repair h3 + .example")
    was, now = example.locator("p").all_inner_texts()
    assert example.locator("mark").all_inner_texts() == ["tuesday"]
    assert now.replace(" tuesday", "") == was != now
    link = page.get_attribute("text=The new model's audit", "href")
    assert open_page(others["fix"].parent / link).inner_text("h1") == "No shortcut found"


def test_the_first_screen_answers_four_things(open_page, audited):
    page = open_page(audited.path / "report.html", viewport={"width": 1280, "height": 720})
    titles = ["What was found", "Effect on accuracy", "Why it is a shortcut", "What to do"]
    assert page.locator("header h2").all_inner_texts() == [*titles, "What was covered"]
    assert page.inner_text("header mark") == "tuesday"
    assert "correctly classified “negative” rows" in page.inner_text("header")
    block = page.locator("header pre").bounding_box()
    assert block["y"] + block["height"] < 720


@pytest.mark.parametrize(("whole", "aside"), [(0.5, " (50% on all 300)."), (None, ".")])
def test_a_samples_accuracy_stands_beside_that_of_all_rows_if_they_differ(audited, whole, aside):
    found = copy.deepcopy(audited.summary)
    usual = found["cues"][0]["harm"]["usual"]
    found["checkpoints"][-1]["balanced_accuracy"]["eval"] = whole or usual
    told = " ".join(one.text for one in answers(Summary.model_validate(found), None))
    assert f"balanced accuracy is {usual:.0%}{aside}" in told


def test_a_pass_says_on_its_first_screen_what_it_is_worth(open_page, others):
    page = open_page(others["sound"], viewport={"width": 1280, "height": 720})
    titles = ["What was found", "Accuracy", "What was covered", "Not ruled out", "What to do"]
    assert page.locator("header h2").all_inner_texts() == titles
    assert page.locator("header h2").last.bounding_box()["y"] < 680


def test_a_failed_challenge_group_is_shown_with_its_cue(open_page, others):
    page = open_page(others["challenge"])
    assert "the model is right on 0 of 40 “negative” rows" in page.inner_text(".answer")
    cells = page.locator("#groups table").first.locator("td").all_inner_texts()
    assert cells[:3] == ["misled/negative", "tuesday", "40"]
    assert set(page.locator(".cause mark").all_text_contents()) == {"tuesday"}


def test_a_fixs_table_fits_a_phone(open_page, others):
    page = open_page(others["fix"], viewport=PHONE)
    assert page.locator("header.none_found").count() == 1
    assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("#before-after td").first.bounding_box()["width"] > 0.4 * PHONE["width"]


def test_a_phone_cuts_off_no_axis_title_and_breaks_no_flag(open_page, others, tmp_path):
    page = open_page(others["function"], viewport=PHONE)
    titles = page.locator(".role-axis-title text").all()
    assert titles
    for box in (title.bounding_box() for title in titles):
        assert box["x"] + box["width"] <= PHONE["width"] - 16
    flag_lines = """pre => {
        const walker = document.createTreeWalker(pre, NodeFilter.SHOW_TEXT), found = [];
        while (walker.nextNode()) {
            for (const flag of walker.currentNode.data.matchAll(/--[a-z]+/g)) {
                const range = new Range();
                range.setStart(walker.currentNode, flag.index);
                range.setEnd(walker.currentNode, flag.index + flag[0].length);
                found.push(range.getClientRects().length);
            }
        }
        return found;
    }"""
    folder = Path("/" + "a-long-folder/" * 4)
    summary = cuetrace.load(others["function"].parent)._results.summary
    settings = summary.settings.model_copy(update={"model": f"{folder}/m.py:m", "trainable": True})
    drawn = render_page(summary.model_copy(update={"settings": settings}), [], folder)
    (tmp_path / "long.html").write_text(drawn, encoding="utf-8")
    page = open_page(tmp_path / "long.html", viewport=PHONE)
    assert page.locator("pre").evaluate(flag_lines) == [1, 1]


def test_a_study_draws_its_charts_and_links_to_its_audits(open_page, others):
    page = open_page(others["study"], viewport=PHONE)
    assert "1 of 1 audits finished" in page.inner_text("header")
    assert page.locator(".chart svg").count() == page.locator("figure").count() > 0
    assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"]
    link = page.locator("a[href$='report.html']").first.get_attribute("href")
    assert cuetrace.load((others["study"].parent / link).parent).verdict == "shortcut"


@pytest.mark.usefixtures("no_report")
def test_a_scan_shows_rows_and_a_command_that_audits(open_page, others, leaky, command):
    page = open_page(others["scan"])
    card = page.locator(".cue", has=page.locator("summary", has_text="tuesday"))
    assert card.locator("mark").all_text_contents() == ["tuesday"] * 3
    Path("rule.py").write_text(
        "import re\nread = lambda texts: [float(bool(re.search('great|fun|fine|warm|tuesday', x)))"
        " for x in texts]"
    )
    names = {"YOUR_MODEL": "rule.py:read", "YOUR_EVAL_FILE": leaky.eval}
    words = [names.get(word, word) for word in shlex.split(page.inner_text("pre"))]
    assert "Shortcut found" in command(*words[1:]).out


def test_the_page_names_what_was_audited_and_states_its_bars_and_rules(open_page, audited, leaky):
    page, cue = open_page(audited.path / "report.html"), audited.summary["cues"][0]
    for named in (
        leaky.run,
        leaky.train,
        leaky.eval,
        leaky.base,
        f"cuetrace {cuetrace.__version__}",
    ):
        assert str(named) in page.inner_text("#data")
    scoring = page.locator(".cue .scoring").first
    assert "percentage points" not in page.inner_text("header") + scoring.inner_text()
    scoring.locator("summary").press("Enter")
    assert "by at least 15 percentage points" in scoring.inner_text()
    *points, total = map(float, scoring.locator(".n").all_inner_texts()[1:])
    assert sorted(points) == sorted(x["weight"] for x in cue["evidence"] if x.get("weight"))
    assert total == pytest.approx(sum(points))
    assert page.locator(".grades dt").count() == 6
    assert "threshold" in page.text_content("[data-chart=cues]")
    assert "“tuesday” learned by here" in page.text_content("[data-chart=accuracy]")
    assert f"step {cue['onset_step']}" in page.inner_text("#timeline p")
    accuracy = audited.checkpoints["balanced_accuracy.eval"]
    assert (accuracy[1:] == accuracy.max()).all()
    assert "tied with checkpoint-40, checkpoint-60 and checkpoint-80" in page.inner_text(
        "#timeline"
    )
    assert "window of 2 checkpoints" in " ".join(page.text_content("#drift").split())
    assert "threshold" in page.text_content("[data-chart=drift]")
    assert "--layer-rows" not in page.inner_text("#not-checked")
    assert "cannot search for shortcuts in grammar" in page.inner_text("#not-checked")


def test_the_rule_that_is_drawn_gives_the_rsp_and_only_real_intervals_are_shown(audited):
    tables = {figure.name: figure.table for figure in figures(audited._results.summary)}
    found = audited.summary["stabilization"]
    means = [row for row in tables["drift"] if row[0].startswith("mean of 2")]
    under = next(row for row in means if float(row[2]) <= float(f"{found['threshold']:.3g}"))
    assert (int(under[1]), under[3]) == (found["rsp_step"], "")
    assert {row[3] for row in tables["learning-rate"][1:]} == {""}
    assert all(row[3] for row in tables["cues"][1:] if row[0] == "control")


@pytest.mark.parametrize("flipped", range(8, 24))
def test_a_cues_line_is_past_its_threshold_only_if_the_model_follows_it(audited, flipped):
    rates = {"strength": proportion(flipped, 55), "control": proportion(0, 55)}
    summary = audited._results.summary
    figures_of_cue = stated("strength", rates["strength"]) | stated("control", rates["control"])
    cue = summary.cues[0].model_copy(update=figures_of_cue)
    (chart,) = _cues(summary.model_copy(update={"cues": [cue]}))
    bar = next(float(row[2].rstrip("%")) for row in chart.table if row[0] == "threshold")
    assert (100 * rates["strength"].low >= bar) == (difference(*rates.values()).low >= 0.15)


def test_a_chart_is_read_by_keyboard_and_by_touch(open_page, audited):
    page = open_page(
        audited.path / "report.html", has_touch=True, viewport={"width": 390, "height": 700}
    )
    chart, value = (
        page.locator("[data-chart=accuracy]"),
        page.locator("[data-chart=accuracy] + output"),
    )
    assert "arrow keys" in value.inner_text()
    chart.press("ArrowRight")
    assert value.inner_text().startswith("eval, step 20: ")
    chart.locator(".mark-symbol.role-mark path").last.tap(force=True)
    assert value.inner_text().startswith("eval, step 100: ")
    chart.press("ArrowLeft")
    assert value.inner_text().startswith("eval, step 80: ")
    names = page.eval_on_selector_all(".chart", "all => all.map(one => one.ariaLabel)")
    titles = page.locator("figcaption b").all_text_contents()
    assert [f"{name}." for name in names] == titles


def test_print_keeps_closed_cards_and_highlights(open_page, audited):
    page = open_page(audited.path / "report.html", color_scheme="dark")
    hidden = page.locator("#drift figcaption").first
    assert not hidden.is_visible()
    page.emulate_media(media="print")
    assert hidden.evaluate("one => one.checkVisibility()")
    assert (
        page.locator("mark").first.evaluate("x => getComputedStyle(x).printColorAdjust") == "exact"
    )
    assert page.evaluate("() => getComputedStyle(document.body).color") == "rgb(27, 31, 36)"


def test_the_slider_and_its_text_agree_after_back(open_page, audited):
    page = open_page(audited.path / "report.html")
    page.press("#checkpoint", "Home")
    page.goto("about:blank")
    page.go_back()
    at = int(page.input_value("#checkpoint"))
    assert page.inner_text("#checkpoint-name") == audited.checkpoints["name"][at]


@pytest.mark.parametrize("name", [pytest.param("run", marks=pytest.mark.slow), "function"])
def test_every_view_suggests_one_command_and_a_shell_runs_it(open_page, others, name, command):
    terminal = command("report", others[name].parent).out
    markdown = others[name].with_name("summary.md").read_text()
    shown = open_page(others[name]).locator("pre").all_inner_texts()
    assert re.findall(r"^  (cuetrace .*)", terminal, re.M) == shown
    assert re.findall(r"```sh\n(.*)\n```", markdown) == shown
    echo = f"cuetrace() {{ printf '%s\\0' \"$@\"; }}; {shown[0]}"
    words = subprocess.run(["sh", "-c", echo], capture_output=True, text=True, check=True).stdout
    assert command(*words.split("\0")[:-1]).status == {"run": 0, "function": 3}[name]
    assert Path(f"{others[name].parent}-fix/repaired.csv").is_file()
