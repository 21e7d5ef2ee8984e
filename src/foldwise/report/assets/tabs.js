// The tabs lead to the sections, each visit is a step in the browser's history, and the section in view is marked.
const nav = document.querySelector("nav");
const tabs = [...nav.querySelectorAll("a")];
const sectionOf = (tab) => document.getElementById(tab.hash.slice(1));

function inView() {
  // The last section may be too short to reach the tabs.
  const atEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  const reached = (tab) => atEnd || sectionOf(tab).getBoundingClientRect().top < 2 * nav.offsetHeight;
  return tabs.findLast(reached) ?? tabs[0];
}

for (const tab of tabs) {
  // In a notebook's frame, the link itself would load the notebook's own address.
  tab.addEventListener("click", (event) => {
    event.preventDefault();
    location.hash = tab.hash;
    sectionOf(tab).scrollIntoView();
    tab.focus({ preventScroll: true });
  });
}

// After the last tab, the keyboard goes on in the section that is in view, not in the first.
tabs.at(-1).addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || event.shiftKey) return;
  event.preventDefault();
  sectionOf(inView()).focus({ preventScroll: true });
});

let marked;
addEventListener("scroll", () => {
  const tab = inView();
  if (tab === marked) return;
  marked?.removeAttribute("aria-current");
  marked = tab;
  tab.setAttribute("aria-current", "location");
  nav.scrollLeft = tab.offsetLeft - (nav.clientWidth - tab.offsetWidth) / 2;
});
