// A table that is too wide for its box is stacked: each row becomes a card, and each cell takes its column's name.
function fit(table) {
  table.classList.remove("stacked");
  if (table.offsetWidth <= table.parentElement.clientWidth) return;
  const names = [...table.querySelectorAll("th")].map((header) => header.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex] ?? "";
  table.classList.add("stacked");
}

const tables = [...document.querySelectorAll(".frame table")];
const fitAll = () => tables.forEach(fit);
let fittedWidth;
new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.width !== fittedWidth) requestAnimationFrame(fitAll);
  fittedWidth = contentRect.width;
}).observe(document.querySelector("main"));
for (const folded of document.querySelectorAll("details")) {
  folded.addEventListener("toggle", () => folded.querySelectorAll(".frame table").forEach(fit));
}
fitAll();
