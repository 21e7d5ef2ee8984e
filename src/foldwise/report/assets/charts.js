// Draws each figure at the width of its box, and again when that width changes.
const theme = JSON.parse(document.getElementById("theme").textContent);
const NARROW = 420;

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
  return { ...spec, config, width, background: "transparent", autosize: { type: "fit-x", contains: "padding" } };
}

async function draw(figure) {
  const box = figure.querySelector(".chart");
  const width = box.clientWidth;
  if (!width || width === figure.drawnWidth) return;
  figure.drawnWidth = width;
  figure.embedded?.finalize();
  const spec = fitted(JSON.parse(figure.querySelector("script").textContent), width);
  const options = { renderer: "svg", actions: false, mode: "vega-lite" };
  figure.embedded = await vegaEmbed(document.createElement("div"), spec, options);
  box.replaceChildren(figure.embedded.view.container());
  figure.dataset.drawn = "";
}

const drawAll = () => Promise.all([...document.querySelectorAll("figure")].map(draw));
let timer;
new ResizeObserver(() => {
  clearTimeout(timer);
  timer = setTimeout(drawAll, 150);
}).observe(document.querySelector("main"));
drawAll();

// In a notebook's frame, a link to "#..." would load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
