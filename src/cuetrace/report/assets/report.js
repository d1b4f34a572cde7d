"use strict";
const report = JSON.parse(document.getElementById("report-data").textContent);

function drawChart(holder) {
  if (typeof vegaEmbed === "undefined") return; // the library could not be bundled
  const width = holder.closest("section").clientWidth; // a closed part has none of its own
  const style = getComputedStyle(document.documentElement);
  const [ink, soft, line] = ["--ink", "--soft", "--line"].map((name) => style.getPropertyValue(name));
  const config = {
    background: "transparent",
    font: "system-ui, sans-serif",
    view: { stroke: null },
    text: { color: ink },
    axis: { labelColor: soft, titleColor: soft, gridColor: line, domainColor: line, tickColor: line, labelFontSize: 12, titleFontWeight: 400 },
    axisX: { labelOverlap: true, labelSeparation: 6 },
    legend: { labelColor: ink, titleColor: soft, labelFontSize: 12 },
  };
  // A phone has room for one column of legend and short lines of title, and a desktop for longer labels.
  const sized = (key, value) => {
    if (key === "columns" && width < 480) return 1;
    if (key === "title" && typeof value === "string" && width < 480) return value.match(/\S.{0,23}(?=\s|$)|\S+/g) ?? value;
    return key === "labelLimit" && width > 700 ? 300 : value;
  };
  const chart = JSON.parse(JSON.stringify(report.charts[holder.dataset.chart]), sized);
  // Vega names the holder by the description, and would call every chart "Vega visualization".
  const description = holder.getAttribute("aria-label");
  const spec = { ...chart, description, width, autosize: { type: "fit-x", contains: "padding" }, config };
  vegaEmbed(holder, spec, { actions: false, renderer: "svg" }).catch(console.error);
}

const charts = [...document.querySelectorAll("[data-chart]")];
const drawCharts = () => charts.forEach(drawChart);

// A finger and a keyboard get no tooltip, so the value is written under the chart.
function readOut(holder) {
  const output = holder.nextElementSibling;
  const tips = report.charts[holder.dataset.chart].usermeta.tips;
  let at = -1;
  holder.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    at = Math.min(Math.max(at + step, 0), tips.length - 1);
    output.textContent = tips[at];
    event.preventDefault();
  });
  holder.addEventListener("click", (event) => {
    const distance = (mark) => {
      const box = mark.getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    };
    const marks = [...holder.querySelectorAll(".role-mark > path")].filter((mark) => mark.__data__?.datum?.tip && mark.__data__.tooltip);
    const nearest = marks.sort((a, b) => distance(a) - distance(b))[0];
    if (!nearest) return;
    at = tips.indexOf(nearest.__data__.datum.tip);
    output.textContent = tips[at];
  });
}

// Users' text only ever goes in as textContent.
function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

function drawHighlights(at) {
  document.getElementById("checkpoint-name").textContent = report.checkpoints[at];
  const rows = report.highlights.map((row) => {
    const box = element("div", "", "row");
    const drift = row.drift === null ? "" : `; drift ${row.drift.toFixed(2)} (how much its key words change between checkpoints)`;
    box.append(element("p", `Labelled “${row.label}”, predicted “${row.predicted[at]}”${drift}`, "note"));
    const most = Math.max(...row.shares[at].flat(), 1e-9);
    row.fields.forEach((pieces, field) => {
      const text = element("p", "");
      text.dir = "auto";
      pieces.forEach((piece, index) => {
        const share = row.shares[at][field][index];
        const word = element("span", piece);
        word.style.setProperty("--weight", (0.85 * share / most).toFixed(3));
        word.title = `${(100 * share).toFixed(1)}%`;
        text.append(word);
      });
      box.append(text);
    });
    return box;
  });
  document.getElementById("rows").replaceChildren(...rows);
}

function unfold(row, isWhole) {
  row.classList.toggle("whole", isWhole);
  row.querySelector("button")?.setAttribute("aria-expanded", isWhole);
}

// Every word of the query must be in a row's text, its labels or its cause's name.
function searchRows(box) {
  const plain = (text) => text.normalize("NFKC").toLowerCase();
  const textOf = (part, selector) => plain([...part.querySelectorAll(selector)].map((one) => one.textContent).join("\n"));
  const cards = [...document.querySelectorAll(".cause")].map((card) => ({
    card,
    rows: [...card.querySelectorAll("li")].map((row) => ({
      row,
      text: `${textOf(row, ".text, bdi")}\n${textOf(card, "summary bdi")}`,
      folded: textOf(row, ".folded"),
    })),
  }));
  const total = cards.reduce((sum, { rows }) => sum + rows.length, 0);
  let closedBefore = null;
  const filter = () => {
    const words = plain(box.value).split(/\s+/).filter(Boolean);
    const isSearching = words.length > 0;
    let found = 0;
    for (const one of cards) {
      for (const { row, text, folded } of one.rows) {
        row.hidden = !words.every((word) => text.includes(word));
        unfold(row, words.some((word) => folded.includes(word)));
      }
      const matches = one.rows.filter(({ row }) => !row.hidden).length;
      one.card.hidden = isSearching && !matches;
      found += matches;
    }
    for (const part of document.querySelectorAll(".dataset")) part.hidden = !part.querySelector(".cause:not([hidden])");
    document.getElementById("errors").classList.toggle("searching", isSearching);
    document.getElementById("found").textContent = isSearching ? `${found} of ${total} rows` : "";
    closedBefore ??= [...document.querySelectorAll("#errors details:not([open])")];
    for (const part of closedBefore) part.open = isSearching;
    if (!isSearching) closedBefore = null;
  };
  box.addEventListener("input", filter);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    box.value = "";
    filter();
  });
  box.parentElement.hidden = false;
}

const searchBox = document.getElementById("find");
if (searchBox) searchRows(searchBox);
for (const button of document.querySelectorAll(".wrong button")) {
  button.addEventListener("click", () => unfold(button.parentElement, button.getAttribute("aria-expanded") === "false"));
}

drawCharts();
charts.forEach(readOut);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
let drawnAt = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnAt) drawCharts();
  drawnAt = innerWidth;
});

let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open]):not(.numbers)")];
  for (const part of closed) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of closed) part.open = false;
});

const slider = document.getElementById("checkpoint");
if (slider) {
  const follow = () => drawHighlights(slider.valueAsNumber);
  slider.addEventListener("input", follow);
  addEventListener("pageshow", follow); // after Back, the browser may have moved it
  follow();
}
