// Drawing and saving a figure, and the boxes of parallel coordinates, for the report and the dashboard alike.

const CONFIG = { responsive: true, displayModeBar: false, showTips: false };
const DARK_COLOURS = JSON.parse(document.body.dataset.darkColours);
export const darkTheme = matchMedia("(prefers-color-scheme: dark)");

// A copy of a figure, with each colour that `swaps` names replaced.
function recoloured(figure, swaps) {
  const swapped = (key, value) => (key.endsWith("color") && typeof value === "string" && swaps[value]) || value;
  return JSON.parse(JSON.stringify(figure), swapped);
}

// plotly would zoom where a finger means to scroll. A tap still reaches it, as a click.
function leaveToTheBrowser(event) {
  event.stopPropagation();
}

// Draws a chart, or draws it again. What the reader has hidden in the legend stays hidden.
export function draw(chart, { data, layout }, config = {}) {
  const kind = (trace) => trace.legendgroup ?? trace.name;
  const hidden = new Set((chart.data ?? []).filter((trace) => trace.visible === "legendonly").map(kind));
  const figure = recoloured({ data, layout }, darkTheme.matches ? DARK_COLOURS : {});
  for (const trace of figure.data) {
    if (hidden.has(kind(trace))) trace.visible = "legendonly";
  }
  chart.addEventListener("touchstart", leaveToTheBrowser, { capture: true, passive: true });
  return Plotly.react(chart, figure.data, figure.layout, { ...CONFIG, ...config });
}

// As it is zoomed now, but always on white, as a paper wants it.
export async function saveAsSvg(chart, name) {
  const lightColours = Object.fromEntries(Object.entries(DARK_COLOURS).map(([light, dark]) => [dark, light]));
  const figure = recoloured({ data: chart.data, layout: chart.layout }, lightColours);
  const size = { width: Math.max(chart.clientWidth, 600), height: chart.clientHeight };
  await Plotly.downloadImage(figure, { format: "svg", filename: `${name}-${chart.id}`, ...size });
}

// Boxes are kept by the key of their axis, and hold values. analysis/parallel.py says how.

const BOX_PIXELS = 14;
const CLICK_PIXELS = 4;
const OVERHANG = 0.03;

export function isInBox(box, value) {
  const ends = box.filter(Number.isFinite);
  return typeof value === "string" ? box.includes(value) : Math.min(...ends) <= value && value <= Math.max(...ends);
}

// An axis of one number has it in the middle. Halves keep the span of two huge values finite.
function scaleOfAxis({ ends, isLog }) {
  const [scaled, unscaled] = isLog ? [Math.log, Math.exp] : [(value) => value / 2, (half) => half * 2];
  const [low, high] = ends.map(scaled);
  const span = high - low || Math.abs(low) || 1;
  const start = high > low ? low : low - span / 2;
  return { toPosition: (value) => (scaled(value) - start) / span, toValue: (at) => unscaled(start + at * span) };
}

// What lies between two positions of an axis.
function boxBetween(axis, bottom, top) {
  const marks = Object.keys(axis.marks).filter((mark) => bottom <= axis.marks[mark] && axis.marks[mark] <= top);
  if (!axis.ends || top < 0) return marks;
  const { toValue } = scaleOfAxis(axis);
  const low = bottom <= 0 && axis.open[0] ? -Infinity : toValue(Math.max(bottom, -OVERHANG));
  const high = top >= 1 && axis.open[1] ? Infinity : toValue(top);
  const tidy = (value) => Math.min(Math.max(Number(value.toPrecision(12)), -Number.MAX_VALUE), Number.MAX_VALUE);
  return [tidy(low), tidy(high), ...marks];
}

// The lowest and highest position that a box covers, or nothing if it holds no value of this axis.
function extentOf(axis, box) {
  const onTheAxis = (at) => Math.min(Math.max(Number.isNaN(at) ? -1 : at, -OVERHANG), 1 + OVERHANG);
  const numbers = axis.ends ? box.filter(Number.isFinite).map(scaleOfAxis(axis).toPosition).map(onTheAxis) : [];
  const marks = box.map((mark) => axis.marks[mark]).filter(Number.isFinite);
  const positions = [...numbers, ...marks.flatMap((at) => [at - OVERHANG, at + OVERHANG])];
  return positions.length ? [Math.min(...positions), Math.max(...positions)] : null;
}

// The figure with these boxes drawn, and the lines that miss one faded.
export function withBoxes({ data, layout, axes }, boxes) {
  const extents = axes.map((axis) => boxes[axis.key] && extentOf(axis, boxes[axis.key]));
  const look = { type: "rect", xsizemode: "pixel", x0: -BOX_PIXELS, x1: BOX_PIXELS, fillcolor: "rgba(47, 111, 208, 0.2)" };
  const line = { color: layout.font.color, width: 1 };
  const shapes = extents.flatMap((ends, xanchor) => (ends ? [{ ...look, line, xanchor, y0: ends[0], y1: ends[1] }] : []));
  if (!shapes.length) return { data, layout };
  // A trace holds its lines one after another, each followed by a gap.
  const passes = (ys, place) =>
    extents.every((ends, axis) => !ends || isInBox(ends, ys[place - (place % (axes.length + 1)) + axis]));
  const faded = data.map((trace) => ({ ...trace, legendgroup: trace.name, showlegend: false, opacity: 0.15 }));
  const inside = data.map((trace) => {
    const y = trace.y.map((at, place) => (passes(trace.y, place) ? at : null));
    return { ...trace, y, legendgroup: trace.name };
  });
  return { data: [...faded, ...inside], layout: { ...layout, shapes } };
}

// A drag along an axis calls `change` with the axis's key and its new box, and a click calls it without a box.
// plotly's own selection is a rectangle in positions, and there is only one.
export function listenForBoxes(chart, axesNow, change) {
  chart.classList.add("boxed");
  chart.addEventListener("pointerdown", (down) => {
    if (down.button || down.pointerType === "touch" || !down.target.matches(".nsewdrag")) return;
    const [axes, area, frame] = [axesNow(), down.target.getBoundingClientRect(), chart.getBoundingClientRect()];
    const [bottom, top] = chart.layout.yaxis.range;
    const spacing = area.width / axes.length;
    const placeOf = (event) => Math.min(Math.floor(((down.x + event.x) / 2 - area.left) / spacing), axes.length - 1);
    const span = (event) => [down.y, Math.min(Math.max(event.y, area.top), area.bottom)].sort((a, b) => a - b);
    const outline = Object.assign(document.createElement("div"), { className: "dragged" });
    const dragging = new AbortController();
    const on = (kind, listener) => addEventListener(kind, listener, { signal: dragging.signal });
    on("pointermove", (event) => {
      const [from, to] = span(event);
      const left = area.left - frame.left + (Math.max(placeOf(event), 0) + 0.5) * spacing - BOX_PIXELS;
      outline.style.cssText = `left: ${left}px; width: ${2 * BOX_PIXELS}px; top: ${from - frame.top}px; height: ${to - from}px`;
      chart.append(outline);
    });
    for (const kind of ["pointerup", "pointercancel"]) {
      on(kind, (event) => {
        dragging.abort();
        outline.remove();
        if (kind === "pointercancel") return;
        const [axis, [from, to]] = [axes[Math.max(placeOf(event), 0)], span(event)];
        const position = (y) => top - ((y - area.top) / area.height) * (top - bottom);
        const box = to - from < CLICK_PIXELS ? [] : boxBetween(axis, position(to), position(from));
        change(axis.key, box.length ? box : undefined);
      });
    }
  });
}
