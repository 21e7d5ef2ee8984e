// Shows the library's own counts at each stored cut-off, and the ratios that follow from them.
const root = document.getElementById("slider");

if (root) {
  const models = JSON.parse(root.querySelector("script").textContent);
  const range = root.querySelector("[type=range]");
  const picker = root.querySelector("select");
  const jumps = root.querySelector(".jumps");
  const price = (name) => root.querySelector(`[name=${name}]`).valueAsNumber;
  const format = (options) => new Intl.NumberFormat("en", options).format;
  const amount = format({ maximumFractionDigits: 2, maximumSignificantDigits: 4, roundingPriority: "morePrecision" });
  const share = format({ minimumFractionDigits: 3, maximumFractionDigits: 3 });

  const show = (name, value, text) => {
    const output = root.querySelector(`[data-show=${name}]`);
    output.dataset.value = value;
    output.textContent = Number.isNaN(value) ? root.dataset.undefined : text(value);
  };

  const update = () => {
    const model = models[picker.selectedIndex];
    const stop = range.valueAsNumber;
    const [tp, fp, fn, tn] = model.counts[stop];
    show("threshold", model.thresholds[stop], () => model.labels[stop]);
    for (const [name, count] of Object.entries({ tp, fp, fn, tn })) show(name, count, amount);
    show("precision", tp / (tp + fp), share);
    show("recall", tp / (tp + fn), share);
    show("cost", price("fn") * fn + price("fp") * fp, amount);
    range.setAttribute("aria-valuetext", model.labels[stop]);
    model.marks.forEach(([, at], i) => jumps.children[i].setAttribute("aria-pressed", at === stop));
  };

  const jumpTo = (stop) => {
    range.value = stop;
    update();
  };

  const pick = () => {
    const model = models[picker.selectedIndex];
    const buttons = model.marks.map(([label, stop]) =>
      Object.assign(document.createElement("button"), { textContent: label, onclick: () => jumpTo(stop) }),
    );
    jumps.replaceChildren(...buttons);
    range.max = model.thresholds.length - 1;
    jumpTo(model.marks[0]?.[1] ?? model.thresholds.length >> 1);
  };

  picker.addEventListener("change", pick);
  for (const input of root.querySelectorAll("input")) input.addEventListener("input", update);
  pick();
}
