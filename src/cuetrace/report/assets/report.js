"use strict";
const report = JSON.parse(document.getElementById("report-data").textContent);

function drawCharts() {
  if (typeof vegaEmbed === "undefined") return; // the library could not be bundled
  const style = getComputedStyle(document.documentElement);
  const [ink, soft, line] = ["--ink", "--soft", "--line"].map((name) => style.getPropertyValue(name));
  const config = {
    background: "transparent",
    font: "system-ui, sans-serif",
    view: { stroke: null },
    axis: { labelColor: soft, titleColor: soft, gridColor: line, domainColor: line, tickColor: line, labelFontSize: 12, titleFontWeight: 400 },
    axisX: { labelOverlap: true, labelSeparation: 6 },
    legend: { labelColor: ink, titleColor: soft, labelFontSize: 12 },
  };
  for (const holder of document.querySelectorAll("[data-chart]")) {
    // A phone has room for one column of legend, and a desktop for longer labels.
    const sized = (key, value) => {
      if (key === "columns" && holder.clientWidth < 480) return 1;
      return key === "labelLimit" && holder.clientWidth > 700 ? 300 : value;
    };
    const chart = JSON.parse(JSON.stringify(report.charts[holder.dataset.chart]), sized);
    const spec = { ...chart, width: "container", autosize: { type: "fit-x", contains: "padding" }, config };
    vegaEmbed(holder, spec, { actions: false, renderer: "svg" }).catch(console.error);
  }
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
    const drift = row.drift === null ? "" : `; mean drift ${row.drift.toFixed(2)}`;
    box.append(element("p", `is ${row.label}, got ${row.predicted[at]}${drift}`, "note"));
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

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
const slider = document.getElementById("checkpoint");
if (slider) {
  slider.addEventListener("input", () => drawHighlights(slider.valueAsNumber));
  drawHighlights(slider.valueAsNumber);
}
