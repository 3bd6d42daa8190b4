// Steering. A refusal is shown in the form, beside what was typed.

import { call } from "./server.js";

const OUTCOME_MILLISECONDS = 12_000;
const dialog = document.getElementById("dialog");
const outcome = document.getElementById("outcome");
let fading = null;
let isBusy = false;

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
  dialog.close();
  tell(answer.outcome);
  whenDone();
}

function fieldsOf(form) {
  const inputs = [...form.querySelectorAll("[data-field]")];
  const sent = inputs.filter((input) => !("onlyChanges" in form.dataset) || input.value !== input.defaultValue);
  return Object.fromEntries(sent.map((input) => [input.dataset.field, input.value]));
}

async function ask(path, individual, whenDone) {
  dialog.innerHTML = (await call(`${path}?${new URLSearchParams({ individual })}`)).html;
  const form = dialog.querySelector("form");
  const refuse = (text) => Object.assign(form.querySelector("#refusal"), { textContent: text, hidden: false });
  form.querySelector("[data-closes]").onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(() => send(path, fieldsOf(form), whenDone), refuse);
  };
  dialog.showModal();
}

export function act(button, whenDone) {
  const { action, individual, fields } = button.dataset;
  const refuse = (text) => tell(text, true);
  tell("");
  if (button.ariaDisabled === "true") refuse(button.title);
  else if ("asks" in button.dataset) attempt(() => ask(action, individual, whenDone), refuse);
  else attempt(() => send(action, fields ? JSON.parse(fields) : { individual }, whenDone), refuse);
}

outcome.onclick = () => tell("");
addEventListener("keydown", (event) => event.key === "Escape" && tell(""));
