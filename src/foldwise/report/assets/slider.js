// Shows the library's own counts at each stored cut-off, and the ratios that follow from them.
const root = document.getElementById("slider");

if (root) {
  const models = JSON.parse(root.querySelector("script").textContent);
  const range = root.querySelector("[type=range]");
  const picker = root.querySelector("select");
  const marks = root.querySelector(".marks");
  const cheapest = root.querySelector("[name=cheapest]");
  const format = (options) => new Intl.NumberFormat("en", options).format;
  const amount = format({ maximumFractionDigits: 2, maximumSignificantDigits: 4, roundingPriority: "morePrecision" });
  const share = format({ minimumFractionDigits: 3, maximumFractionDigits: 3 });

  const show = (name, value, text) => {
    const output = root.querySelector(`[data-show=${name}]`);
    output.dataset.value = value;
    output.textContent = Number.isNaN(value) ? root.dataset.undefined : text(value);
  };

  const price = (name) => {
    const input = root.querySelector(`[name=${name}]`);
    return input.validity.valid ? input.valueAsNumber : NaN;
  };

  // The cost at each stop of the model that is picked.
  const costs = () => {
    const [miss, alarm] = [price("fn"), price("fp")];
    return models[picker.selectedIndex].counts.map(([, fp, fn]) => miss * fn + alarm * fp);
  };

  const update = () => {
    const model = models[picker.selectedIndex];
    const stop = range.valueAsNumber;
    const cost = costs();
    const [tp, fp, fn, tn] = model.counts[stop];
    show("threshold", model.thresholds[stop], () => model.labels[stop]);
    for (const [name, count] of Object.entries({ tp, fp, fn, tn })) show(name, count, amount);
    show("precision", tp / (tp + fp), share);
    show("recall", tp / (tp + fn), share);
    show("cost", cost[stop], amount);
    range.setAttribute("aria-valuetext", model.labels[stop]);
    model.marks.forEach(([, at], i) => marks.children[i].setAttribute("aria-pressed", at === stop));
    cheapest.setAttribute("aria-pressed", cost[stop] === Math.min(...cost));
    cheapest.disabled = Number.isNaN(cost[stop]);
    root.querySelector(".complaint").hidden = !cheapest.disabled;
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
    marks.replaceChildren(...buttons);
    range.max = model.thresholds.length - 1;
    jumpTo(model.marks[0]?.[1] ?? model.thresholds.length >> 1);
  };

  cheapest.addEventListener("click", () => {
    const cost = costs();
    jumpTo(cost.indexOf(Math.min(...cost)));
  });
  picker.addEventListener("change", pick);
  for (const input of root.querySelectorAll("input")) input.addEventListener("input", update);
  pick();
}
