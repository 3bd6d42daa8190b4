// Steering. A refusal is shown in the form, below the field that it names.

import { call } from "./server.js";

const OUTCOME_MILLISECONDS = 12_000;
const DOUBLE_CLICK_MILLISECONDS = 1000;
const dialog = document.getElementById("dialog");
const outcome = document.getElementById("outcome");
let fading = null;
let isBusy = false;
let lastPress = { button: null, at: 0 };

function tell(text, isRefusal = false) {
  clearTimeout(fading);
  Object.assign(outcome, { textContent: text, className: isRefusal ? "notice bad" : "" });
  if (!isRefusal) fading = setTimeout(() => tell(""), OUTCOME_MILLISECONDS);
}

// One at a time, so that a double click does not ask twice.
async function attempt(work, refuse) {
  if (isBusy) return;
  isBusy = document.body.classList.toggle("busy", true);
  await work().catch((error) => refuse(error.message));
  isBusy = document.body.classList.toggle("busy", false);
}

async function send(path, fields, whenDone) {
  const answer = await call(path, { method: "POST", body: JSON.stringify(fields) });
  closeForm();
  tell(answer.outcome);
  whenDone();
}

function shownInputs(form) {
  return [...form.querySelectorAll("[data-field]")].filter((input) => !input.closest("[hidden]"));
}

function fieldsOf(form) {
  const sent = shownInputs(form).filter((input) => !("onlyChanges" in form.dataset) || input.value !== input.defaultValue);
  return Object.fromEntries(sent.map((input) => [input.dataset.field, input.value]));
}

// A label's data-when is its parameter's `when`. Each parent is a Choice, whose options are JSON, or an Integer.
function hideWhatIsInactive(form) {
  const inputs = new Map([...form.querySelectorAll("[data-field]")].map((input) => [input.dataset.field, input]));
  const valueOf = (input) => JSON.stringify(input.options ? JSON.parse(input.value) : parseFloat(input.value));
  const holds = (input, values) => isActive(input) && values.map((value) => JSON.stringify(value)).includes(valueOf(input));
  const conditionsOf = (input) => Object.entries(JSON.parse(input.closest("[data-when]")?.dataset.when ?? "{}"));
  const isActive = (input) => conditionsOf(input).every(([parent, values]) => holds(inputs.get(parent), values));
  for (const label of form.querySelectorAll("[data-when]")) label.hidden = !isActive(label.control);
}

// A message names a field before a colon, and a broken rule quotes those that it concerns.
function refuseIn(form, text) {
  const paths = text.split(": ").slice(0, -1).slice(0, 2);
  const isNamed = (name) => paths.some((path) => path === name || path === `spec.budget.${name}`) || text.includes(`"${name}": `);
  for (const input of shownInputs(form)) input.ariaInvalid = isNamed(input.dataset.field);
  const culprit = form.querySelector("label:not([hidden]) [aria-invalid=true]");
  const refusal = Object.assign(form.querySelector("#refusal"), { textContent: text, hidden: false });
  if (culprit) culprit.closest("label").after(refusal);
  else form.querySelector(".actions").before(refusal);
  culprit?.focus({ preventScroll: true });
  refusal.scrollIntoView({ block: "center" });
}

async function ask(path, individual, whenDone) {
  const askedOn = location.pathname;
  const { html } = await call(`${path}?${new URLSearchParams({ individual })}`);
  if (location.pathname !== askedOn) return;
  dialog.innerHTML = html;
  const form = dialog.querySelector("form");
  form.querySelector("[data-closes]").onclick = closeForm;
  form.oninput = () => hideWhatIsInactive(form);
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(() => send(path, fieldsOf(form), whenDone), (text) => (dialog.open ? refuseIn(form, text) : tell(text, true)));
  };
  hideWhatIsInactive(form);
  dialog.showModal();
}

export function closeForm() {
  dialog.close();
}

export function act(button, whenDone) {
  const { action, individual, fields } = button.dataset;
  const refuse = (text) => tell(text, true);
  // By the second half of a double click, Suspend may have become Resume.
  if (button === lastPress.button && performance.now() - lastPress.at < DOUBLE_CLICK_MILLISECONDS) return;
  lastPress = { button: "asks" in button.dataset ? null : button, at: performance.now() };
  tell("");
  if (button.ariaDisabled === "true") refuse(button.title);
  else if ("asks" in button.dataset) attempt(() => ask(action, individual, whenDone), refuse);
  else attempt(() => send(action, fields ? JSON.parse(fields) : { individual }, whenDone), refuse);
}

// The further clicks of a double click, or a key that is held down, would press whatever has appeared since.
function ignoreRepeats(event) {
  if ((event.detail > 1 || (event.repeat && event.key === "Enter")) && event.target.closest("[data-action], dialog button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

for (const type of ["click", "keydown"]) addEventListener(type, ignoreRepeats, { capture: true });
outcome.onclick = () => tell("");
addEventListener("keydown", (event) => event.key === "Escape" && tell(""));
