// Drawing and saving a figure, for the report and the dashboard alike.

const CONFIG = { responsive: true, displayModeBar: false, showTips: false };
const DARK_COLOURS = JSON.parse(document.body.dataset.darkColours);
export const darkTheme = matchMedia("(prefers-color-scheme: dark)");

// A copy of a figure, with each colour that `swaps` names replaced.
function recoloured(figure, swaps) {
  const swapped = (key, value) => (key.endsWith("color") && typeof value === "string" && swaps[value]) || value;
  return JSON.parse(JSON.stringify(figure), swapped);
}

// Draws a chart, or draws it again. What the reader has hidden in the legend stays hidden.
export function draw(chart, { data, layout }, config = {}) {
  const kind = (trace) => trace.legendgroup ?? trace.name;
  const hidden = new Set((chart.data ?? []).filter((trace) => trace.visible === "legendonly").map(kind));
  const figure = recoloured({ data, layout }, darkTheme.matches ? DARK_COLOURS : {});
  for (const trace of figure.data) {
    if (hidden.has(kind(trace))) trace.visible = "legendonly";
  }
  return Plotly.react(chart, figure.data, figure.layout, { ...CONFIG, ...config });
}

// As it is zoomed now, but always on white, as a paper wants it.
export async function saveAsSvg(chart, name) {
  const lightColours = Object.fromEntries(Object.entries(DARK_COLOURS).map(([light, dark]) => [dark, light]));
  const figure = recoloured({ data: chart.data, layout: { ...chart.layout, selections: [] } }, lightColours);
  const size = { width: Math.max(chart.clientWidth, 600), height: chart.clientHeight };
  await Plotly.downloadImage(figure, { format: "svg", filename: `${name}-${chart.id}`, ...size });
}
