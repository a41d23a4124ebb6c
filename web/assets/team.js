// The forms of the team and sharing pages. Each posts JSON, and the page is then shown afresh.

import { changedControls, showPending } from "./controls.js";
import { all, isConfirmed, one, report, request, sendJson, toast } from "./dom.js";
import { visit } from "./navigation.js";

const REFRESH_MS = 10_000;

/**
 * A form's own body, and its fields. An empty one is null.
 * @param {HTMLFormElement} form
 */
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.elements) {
    if (!(field instanceof HTMLInputElement || field instanceof HTMLSelectElement)) continue;
    body[field.name] = "json" in field.dataset ? JSON.parse(field.value) : field.value.trim() || null;
  }
  return body;
}

const refresh = () => visit(location.href, { history: "replace", quietly: true });

/**
 * A drop-down must not go on showing a choice that was not made.
 * @param {HTMLFormElement} form
 */
function undo(form) {
  form.reset();
  showPending(form);
}

/**
 * The server answers a change that would end something with a question, and makes it once that
 * same question comes back confirmed. Gives null if the person says no.
 * @param {string} address
 * @param {object} body
 * @param {string} verb
 * @returns {Promise<any>}
 */
async function post(address, body, verb) {
  const outcome = await (await sendJson("POST", address, body)).json();
  if (!outcome.question) return outcome;
  return (await isConfirmed(outcome.question, verb)) ? post(address, { ...body, confirmed: outcome.question }, verb) : null;
}

/** @param {HTMLFormElement} form */
async function send(form) {
  const [button, body] = [one("button", HTMLElement, form), bodyOf(form)];
  const isChoice = button.matches(".saves");
  if (form.ariaBusy) return;
  if (isChoice && !changedControls(form).length) return toast("Nothing has changed");
  const question = all("[data-question]:is(button, option:checked)", form).at(0)?.dataset.question;
  if (question && !(await isConfirmed(question, button.textContent ?? ""))) return void (isChoice && undo(form));
  form.ariaBusy = "true";
  try {
    const outcome = await post(form.dataset.post ?? "", body, button.textContent ?? "");
    if (!outcome) return void (isChoice && undo(form));
    await (outcome.next ? visit(outcome.next) : refresh());
    const said = outcome.warning ?? outcome.notice;
    if (said || isChoice) toast(said ?? "Saved");
    if (outcome.link) showLink(outcome);
    countWaiting();
  } catch (error) {
    if (isChoice) undo(form);
    report(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** @param {{link: string, mailed: boolean}} outcome */
function showLink({ link, mailed }) {
  const box = one("#link", HTMLElement);
  one("[data-shows=command]", HTMLElement, box).textContent = `annals login '${link}'`;
  one("[data-shows=mailed]", HTMLElement, box).hidden = !mailed;
  const copy = one("button", HTMLElement, box);
  [copy.dataset.text, box.hidden] = [link, false];
  copy.focus();
}

/** @param {HTMLElement} button */
async function verify(button) {
  const verdict = one("#shared-copy output", HTMLElement);
  verdict.textContent = "Verifying…";
  try {
    const { events, public_key: key } = await (await request(button.dataset.verify ?? "")).json();
    verdict.textContent = `The signature and chain hold: ${events} events, signed by key ${key.slice(0, 16)}.`;
  } catch (error) {
    verdict.textContent = error instanceof Error ? error.message : "";
  }
}

/** On a person's own machine, the header says how many requests await them. */
async function countWaiting() {
  const badge = all("#waiting").at(0);
  if (!badge || document.hidden) return;
  const waiting = await request("/ui/sharing/waiting").then((answer) => answer.json(), () => 0);
  [badge.textContent, badge.hidden] = [String(waiting), !waiting];
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement && event.target.dataset.post)) return;
  event.preventDefault();
  send(event.target);
});
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.verify) verify(target);
});
// Whoever has been signed out is sent to a page that stands by itself.
document.addEventListener("annals:page", () => document.querySelector("main[data-page=signin]") && location.reload());

countWaiting();
setInterval(() => {
  countWaiting();
  const isInUse = document.querySelector("main :is(:is(input, select):focus, .pop-up[open], [aria-busy]), dialog[open]");
  if (!document.hidden && !isInUse && document.querySelector("[data-refreshes]")) refresh();
}, REFRESH_MS);
