// Keeps the view that the address names up to date, and answers what the templates mark with data- attributes:
//   data-option   an input whose value is that option of the address
//   data-sets     a button that changes these options
//   data-action   a button that steers, after a form if it also has data-asks
//   data-saves, data-resets   a chart's buttons
//   data-follows  a log, which stays scrolled to its end unless the reader has scrolled up

import { act, closeForm } from "./actions.js";
import { allOf, setOptions } from "./address.js";
import { saveAsSvg } from "./charts.js";
import * as figures from "./figures.js";
import { patch } from "./patch.js";
import { call, enter } from "./server.js";

const USUAL_MILLISECONDS = 1000;
const SOON_MILLISECONDS = 150;
const SILENCE_MILLISECONDS = 15_000;
const GAP = "."; // No search has this name.
const view = document.getElementById("view");
const trouble = document.getElementById("trouble");
let timer = null;
let request = new AbortController();
let shown = { path: null, at: null };

async function update() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const { signal } = request;
  const answer = await call(location.pathname + location.search, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MILLISECONDS)]),
    headers: { "Known-Figures": figures.knownDigests().join(" ") },
  }).catch((error) => ({ troubles: [error.message] }));
  if (signal.aborted) return;
  if (!document.hidden) timer = setTimeout(update, answer.isPartial ? SOON_MILLISECONDS : USUAL_MILLISECONDS);
  // Without an answer, the last view stays, even if the address has moved on.
  if (answer.html) show(answer);
  tellOf(answer.troubles);
}

function show(answer) {
  const isAnotherView = shown.path !== location.pathname;
  const logs = () => [...view.querySelectorAll("[data-follows]")];
  const scrolledUp = logs().filter((log) => log.scrollHeight - log.scrollTop > log.clientHeight + 4);
  patch(view, answer.html);
  for (const log of logs().filter((log) => !scrolledUp.includes(log))) log.scrollTop = log.scrollHeight;
  document.title = document.getElementById("crumbs")?.dataset.title ?? "evosearch";
  if (isAnotherView) {
    const isATab = document.activeElement.closest("#tabs");
    if (shown.path && !isATab) {
      view.querySelector("h1")?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  }
  shown = { path: location.pathname, at: view.querySelector("h1") && new Date(Date.now() - answer.age * 1000) };
  figures.showFigures(answer.figures).then(() => {
    if (shown.path === location.pathname) document.body.toggleAttribute("data-ready", !answer.isPartial);
  });
}

// In whole minutes, so that the alert seldom changes.
function whenAndHowLongAgo(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  const [amount, unit] = minutes < 120 ? [minutes, "minute"] : [Math.floor(minutes / 60), "hour"];
  const ago = minutes ? new Intl.RelativeTimeFormat("en").format(-amount, unit) : "less than a minute ago";
  return `${time.toLocaleTimeString([], { timeStyle: "short" })}, ${ago}`;
}

function tellOf(troubles) {
  const age = shown.at ? `What you see is from ${whenAndHowLongAgo(shown.at)}. ` : "";
  const text = troubles.length ? [...troubles, `${age}This page keeps trying.`].join("\n") : "";
  // A screen reader announces every change of an alert.
  if (trouble.textContent !== text) trouble.textContent = text;
  trouble.hidden = !text;
}

function go(address) {
  history.pushState(null, "", address);
  arrive();
}

function arrive() {
  closeForm();
  document.body.removeAttribute("data-ready");
  // With the same view under other options, its inputs must not keep what was typed.
  if (shown.path === location.pathname) view.querySelector("main")?.removeAttribute("id");
  update();
}

view.addEventListener("click", (event) => {
  const target = event.target.closest("a[href], button");
  const data = target?.dataset ?? {};
  if (target?.href && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(target.href);
  } else if (data.sets && target.ariaDisabled !== "true") {
    setOptions(JSON.parse(data.sets));
    update();
  } else if (data.action) {
    act(target, update);
  } else if (data.saves) {
    saveAsSvg(document.getElementById(data.saves), document.title.split(" · ")[0]);
  } else if (data.resets) {
    // This button is about to be hidden.
    target.nextElementSibling.focus();
    figures.reset(data.resets);
  }
});

view.addEventListener("input", ({ target }) => {
  const name = target.dataset.option;
  if (target.type === "checkbox") {
    // A compared search has the colour of its place in the list, so one that is unticked leaves a gap.
    const places = allOf(name).map((value) => (value === target.value ? GAP : value));
    if (target.checked) places[[...places, GAP].indexOf(GAP)] = target.value;
    setOptions({ [name]: places.slice(0, places.findLastIndex((value) => value !== GAP) + 1) });
  } else {
    setOptions({ [name]: target.value, page: null });
  }
  update();
});

figures.events.addEventListener("select", update);
figures.events.addEventListener("open", ({ detail }) => {
  // In a comparison, a point also names its search.
  const [individual, search] = [detail].flat().map(encodeURIComponent);
  go(`/searches/${search ?? location.pathname.split("/")[2]}/individuals/${individual}`);
});
// A new link that is pasted into this tab arrives here too.
addEventListener("popstate", () => enter().then(arrive));
document.addEventListener("visibilitychange", update);
enter().then(update);
