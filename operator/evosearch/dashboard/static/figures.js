// The charts of a view. A zoom or a box lives in the address, and is laid over each new figure.
// (plotly's own `uirevision` drops a zoom whenever the figure brings a new range.)

import { option, setOptions } from "./address.js";
import { darkTheme, draw, listenForBoxes, withBoxes } from "./charts.js";

const WHOLE = "all";
const DOUBLE_CLICK = 300;
const AXIS_CHANGE = /^([xy]axis\d*)\.range/;
let figures = {};
let plotly = null;
let drawing = Promise.resolve();
let isDragging = false;
// By element, what it was last drawn from.
const drawnAs = new Map();

export const events = new EventTarget();

export function knownDigests() {
  return Object.values(figures).map((figure) => figure.digest);
}

// `sent` has a figure in full only if its digest was not known.
export function showFigures(sent) {
  const known = new Map(Object.values(figures).map((figure) => [figure.digest, figure]));
  figures = Object.fromEntries(Object.entries(sent).map(([key, figure]) => [key, known.get(figure.digest) ?? figure]));
  return redraw();
}

export function reset(key) {
  setOptions(Object.fromEntries(optionsOf(key).map((name) => [name, null])));
  redraw();
  events.dispatchEvent(new Event("select"));
}

function redraw() {
  drawing = drawing.then(drawAll).catch(reportError);
  return drawing;
}

async function drawAll() {
  for (const chart of drawnAs.keys()) {
    if (!chart.isConnected) {
      Plotly.purge(chart);
      drawnAs.delete(chart);
    }
  }
  for (const key of Object.keys(figures)) {
    await loadPlotly();
    const [chart, figure] = [document.getElementById(key), figures[key]];
    if (!chart || !figure || isDragging) continue;
    const chosen = optionsOf(key).map(option);
    chart.toggleAttribute("data-zoomed", chosen.some(Boolean));
    // A card grows and shrinks as its neighbours come and go.
    const look = JSON.stringify([figure.digest, chosen, darkTheme.matches, chart.clientWidth]);
    if (drawnAs.get(chart) === look) continue;
    const isNew = !drawnAs.has(chart);
    drawnAs.set(chart, look);
    const { data, layout } = figure.axes ? withBoxes(figure, boxes()) : zoomed(key, figure);
    await draw(chart, { data, layout: { ...layout, width: chart.clientWidth } }, { doubleClick: false, responsive: false });
    if (isNew && figure.axes) listenForBoxes(chart, () => figures[key].axes, setBox);
    else if (isNew) listenTo(chart);
    // Lets the browser show each chart, and answer clicks, before the next is drawn.
    await new Promise((resolve) => setTimeout(resolve));
  }
}

// It is large, and so comes after the first paint.
function loadPlotly() {
  plotly ??= new Promise((onload, reject) => {
    const onerror = () => {
      plotly = null;
      reject(new Error("plotly.js could not be loaded"));
    };
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: "/static/plotly.js", onload, onerror }));
  });
  return plotly;
}

function axesOf(figure) {
  return Object.keys(figure.layout).filter((name) => /^[xy]axis\d*$/.test(name));
}

function optionsOf(key) {
  return figures[key].axes ? ["boxes"] : axesOf(figures[key]).map((axis) => `${key}.${axis}`);
}

// An address may have been cut short, and then holds no boxes.
function boxes() {
  const found = Object.create(null);
  try {
    for (const [axis, box] of Object.entries(JSON.parse(option("boxes")))) found[axis] = [...box];
    return found;
  } catch {
    return Object.create(null);
  }
}

function setBox(axis, box) {
  const text = JSON.stringify({ ...boxes(), [axis]: box });
  setOptions({ boxes: text === "{}" ? null : text, page: null });
  redraw();
  events.dispatchEvent(new Event("select"));
}

function numbersIn(text, count) {
  const numbers = (text ?? "").split("_").map(parseFloat);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

function asText(numbers) {
  return numbers.map((number) => Number(number.toPrecision(9))).join("_");
}

// An address holds true values, since an axis may turn logarithmic or change its unit as the search goes on.
function scaleOf(figure, axis) {
  const unit = figure.units?.[axis] ?? 1;
  if (figure.layout[axis].type === "log") return { toValue: (end) => 10 ** end, toRange: Math.log10 };
  return { toValue: (end) => end * unit, toRange: (value) => value / unit };
}

function zoomed(key, figure) {
  const layout = { ...figure.layout };
  for (const axis of axesOf(figure)) {
    const chosen = option(`${key}.${axis}`);
    const range = numbersIn(chosen, 2)?.map(scaleOf(figure, axis).toRange);
    if (chosen === WHOLE) layout[axis] = { ...layout[axis], range: undefined, autorange: true };
    else if (range?.every(Number.isFinite)) layout[axis] = { ...layout[axis], range, autorange: false };
  }
  return { data: figure.data, layout };
}

function listenTo(chart) {
  const key = chart.id;
  let opening = null;
  chart.addEventListener("pointerdown", () => (isDragging = true));
  chart.on("plotly_relayout", (changes) => {
    for (const axis of Object.keys(changes).map((name) => name.match(AXIS_CHANGE)?.[1]).filter(Boolean)) {
      setOptions({ [`${key}.${axis}`]: asText(chart.layout[axis].range.map(scaleOf(figures[key], axis).toValue)) });
    }
    redraw();
  });
  chart.on("plotly_doubleclick", () => {
    clearTimeout(opening);
    if (optionsOf(key).some(option)) return reset(key);
    // A score's axis leaves out those that lie far behind.
    const axis = figures[key].scoreAxis ?? "yaxis";
    const { range, fixedrange } = figures[key].layout[axis];
    if (range && !fixedrange && range[0] < range[1]) setOptions({ [`${key}.${axis}`]: WHOLE });
    redraw();
  });
  chart.on("plotly_click", ({ points }) => {
    const detail = points[0]?.customdata;
    clearTimeout(opening);
    // It may be the first half of a double click.
    if (detail) opening = setTimeout(() => events.dispatchEvent(new CustomEvent("open", { detail })), DOUBLE_CLICK);
  });
}

// After plotly has dealt with the end of the drag.
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => setTimeout(() => (isDragging = false)), { capture: true });
}
darkTheme.addEventListener("change", redraw);
addEventListener("resize", redraw);
