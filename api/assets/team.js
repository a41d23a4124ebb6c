// The forms of the team and sharing pages. Each posts JSON, and the page is then shown afresh.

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

/** @param {HTMLFormElement} form */
async function send(form) {
  const button = form.querySelector("button");
  const question = button?.dataset.question;
  if (form.ariaBusy || (question && !(await isConfirmed(question, button.textContent ?? "")))) return;
  form.ariaBusy = "true";
  try {
    const outcome = await (await sendJson("POST", form.dataset.post ?? "", bodyOf(form))).json();
    await (outcome.next ? visit(outcome.next) : refresh());
    if (outcome.warning) toast(outcome.warning);
    if (outcome.link) showLink(outcome);
    countWaiting();
  } catch (error) {
    // A drop-down must not go on showing a choice that was not made.
    if (!button) form.reset();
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
document.addEventListener("change", ({ target }) => {
  const form = target instanceof HTMLSelectElement ? target.form : null;
  if (form?.dataset.post && !form.querySelector("button")) send(form);
});
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.verify) verify(target);
});
// Whoever has been signed out is sent to a page that stands by itself.
document.addEventListener("annals:page", () => document.querySelector("main[data-page=signin]") && location.reload());

countWaiting();
setInterval(() => {
  countWaiting();
  const isInUse = document.querySelector("main :is(:is(input, select, button, a):focus-visible, .pop-up[open], [aria-busy]), dialog[open]");
  if (!document.hidden && !isInUse && document.querySelector("[data-refreshes]")) refresh();
}, REFRESH_MS);
