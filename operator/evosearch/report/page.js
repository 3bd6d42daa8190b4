// Draws the figures and runs the table. It follows charts.js in one module.
// Users' text is only ever set as textContent.

const PAGE = 50;
const NAME_COLUMN = 1;
const { name: searchName, figures, table } = JSON.parse(document.getElementById("data").textContent);
const view = { column: 0, direction: 1, words: "", selected: null, page: 0, rows: table.rows };
const collator = new Intl.Collator(undefined, { numeric: true });
const isNumeric = table.columns.map((_, column) => table.rows.some((row) => typeof row[column] === "number"));

function shown(cell) {
  if (typeof cell !== "number") return cell ?? "";
  return String(Number.isInteger(cell) ? cell : Number(cell.toPrecision(5)));
}

// Empty cells come last in either direction.
function compare(one, other) {
  const [a, b] = [one[view.column], other[view.column]];
  if (a === b) return 0;
  if (a === null) return 1;
  if (b === null) return -1;
  const order = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
  return view.direction * order;
}

function change(changes) {
  Object.assign(view, changes, { page: 0 });
  view.rows = table.rows
    .filter((row) => !view.selected || view.selected.has(row[NAME_COLUMN]))
    .filter((row) => !view.words || row.some((cell) => shown(cell).toLowerCase().includes(view.words)))
    .sort(compare);
  turn(0);
}

function turn(pages) {
  view.page += pages;
  const first = view.page * PAGE;
  const rows = view.rows.slice(first, first + PAGE);
  const body = document.querySelector("#individuals tbody");
  body.replaceChildren();
  for (const row of rows) {
    const line = body.insertRow();
    row.forEach((cell, column) => {
      const className = isNumeric[column] ? "numeric" : "";
      Object.assign(line.insertCell(), { textContent: shown(cell), title: cell ?? "", className });
    });
  }
  document.querySelectorAll("#individuals th").forEach((heading, column) => {
    const direction = view.direction > 0 ? "ascending" : "descending";
    heading.ariaSort = column === view.column ? direction : null;
  });
  const extent = rows.length ? `${first + 1} to ${first + rows.length} of ${view.rows.length}` : "None";
  document.getElementById("extent").textContent = extent + (view.selected ? " in the box" : "");
  document.getElementById("previous").disabled = !view.page;
  document.getElementById("next").disabled = first + PAGE >= view.rows.length;
}

function setUpTable() {
  table.columns.forEach((name, column) => {
    const heading = document.createElement("th");
    heading.className = isNumeric[column] ? "numeric" : "";
    heading.append(Object.assign(document.createElement("button"), { textContent: name }));
    heading.onclick = () => change({ column, direction: column === view.column ? -view.direction : 1 });
    document.querySelector("#individuals thead tr").append(heading);
  });
  document.getElementById("filter").oninput = (event) => change({ words: event.target.value.toLowerCase() });
  document.getElementById("previous").onclick = () => turn(-1);
  document.getElementById("next").onclick = () => turn(1);
  turn(0);
}

// The individuals whose lines pass through every box, or null if there is none.
function within(boxes, { names, values }) {
  const kept = Object.entries(boxes).filter(([, box]) => box);
  const passes = (_, place) => kept.every(([key, box]) => isInBox(box, values[key][place]));
  return kept.length ? new Set(names.filter(passes)) : null;
}

async function drawCharts() {
  for (const [key, figure] of Object.entries(figures)) {
    const [chart, boxes] = [document.getElementById(key), Object.create(null)];
    const redraw = () => draw(chart, figure.axes ? withBoxes(figure, boxes) : figure);
    await redraw();
    darkTheme.addEventListener("change", redraw);
    document.querySelector(`[data-saves="${key}"]`).onclick = () => saveAsSvg(chart, searchName);
    if (figure.axes) {
      listenForBoxes(chart, () => figure.axes, (axis, box) => {
        boxes[axis] = box;
        change({ selected: within(boxes, figure.lines) });
        redraw();
      });
    }
    // Lets the browser show each chart, and answer clicks, before the next is drawn.
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.ready = "true";
}

setUpTable();
drawCharts();
