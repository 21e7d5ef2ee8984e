// Draws each figure at the width of its box, and again when that width changes.
const { color: ink, fontFamily: font } = getComputedStyle(document.body);
const theme = {
  font,
  // Vega would describe every axis and point, in English. The figure's title and sentence speak for it.
  aria: false,
  view: { stroke: null },
  axis: {
    labelFontSize: 11,
    labelColor: "#4a5565",
    titleFontSize: 12,
    titleFontWeight: 500,
    titleColor: ink,
    titleLimit: 300,
    titlePadding: 8,
    gridColor: "#eef0f3",
    domainColor: "#c3c9d2",
    tickColor: "#c3c9d2",
  },
  axisQuantitative: { tickCount: 5, labelSeparation: 6 },
  axisXQuantitative: { labelFlush: 12 },
  axisDiscrete: { ticks: false, labelPadding: 6, labelFontSize: 12 },
  legend: { orient: "top", labelFontSize: 12, columnPadding: 14, offset: 10 },
  line: { strokeJoin: "round" },
  text: { fontSize: 11, color: ink },
};
const NARROW = 420;
const PAPER = 890;

function fitted(spec, width) {
  // Long names may take only part of a narrow screen.
  const labelLimit = Math.round(0.42 * width);
  for (const layer of spec.layer) {
    const axis = layer.encoding.y?.axis;
    if (axis?.labelLimit) axis.labelLimit = Math.min(axis.labelLimit, labelLimit);
  }
  const config = structuredClone(theme);
  config.axisDiscrete.labelLimit = labelLimit;
  config.legend.columns = width < NARROW ? 2 : 3;
  config.legend.labelLimit = Math.round((0.8 * width) / config.legend.columns) - 30;
  if (width < NARROW) {
    // Beside a column of names the plot is too narrow for its legend and title, which then reach out to the left.
    const named = spec.layer.some((layer) => layer.encoding.y?.type === "nominal");
    config.legend.layout = { top: { direction: "vertical", margin: 4, anchor: named ? "end" : "start" } };
    if (named) config.axisXQuantitative.titleAnchor = "end";
  }
  return { ...spec, config, width, background: "transparent", autosize: { type: "fit-x", contains: "padding" } };
}

async function draw(figure, width) {
  const box = figure.querySelector(".chart");
  if (!width || width === figure.drawnWidth) return;
  figure.drawnWidth = width;
  figure.embedded?.finalize();
  const spec = fitted(JSON.parse(figure.querySelector("script").textContent), width);
  const options = { renderer: "svg", actions: false, mode: "vega-lite" };
  figure.embedded = await vegaEmbed(document.createElement("div"), spec, options);
  const drawing = figure.embedded.view.container();
  for (const part of [drawing, ...drawing.querySelectorAll("[role]")]) {
    for (const name of ["role", "aria-label", "aria-roledescription"]) part.removeAttribute(name);
  }
  box.replaceChildren(drawing);
  figure.dataset.drawn = "";
}

const figures = [...document.querySelectorAll("figure")];
const drawAll = () => figures.forEach((figure) => draw(figure, figure.clientWidth));
let timer;
new ResizeObserver(() => {
  clearTimeout(timer);
  timer = setTimeout(drawAll, 150);
}).observe(document.querySelector("main"));
drawAll();
for (const folded of document.querySelectorAll("details")) folded.addEventListener("toggle", drawAll);
addEventListener("beforeprint", () => figures.forEach((figure) => draw(figure, PAPER / (figure.matches(".wide") ? 1 : 2.1))));
addEventListener("afterprint", drawAll);
