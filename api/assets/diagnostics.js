// Saves each setting as it is changed, and keeps the page on Annals' health fresh.

import { counted, one, report, request, sendJson, serially, toast, withCode } from "./dom.js";
import { visit } from "./navigation.js";

const HEALTH_EVERY_MS = 5000;

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/**
 * Null brings the default back. What is no number goes as it is, for the server to refuse.
 * @param {Control} control
 */
function valueOf(control) {
  if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked;
  const text = control.value.trim();
  if (!text) return null;
  if (control instanceof HTMLTextAreaElement) return text.split("\n").map((line) => line.trim()).filter(Boolean);
  return control.inputMode === "numeric" && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** Only this part is replaced, since another field may be in the middle of being filled in. */
const refreshSnapshots = serially(async () => {
  const page = new DOMParser().parseFromString(await (await request("/settings")).text(), "text/html");
  const [old, fresh] = [document, page].map((within) => within.querySelector("#snapshots"));
  fresh?.querySelector("details")?.toggleAttribute("open", Boolean(old?.querySelector("details[open]")));
  if (fresh) old?.replaceWith(fresh);
});

/** Saves go in turn, so that the last change is the one that stays. */
let saving = Promise.resolve();

/**
 * @param {Control} control
 * @param {HTMLOutputElement} output
 */
async function save(control, output) {
  const problem = await sendJson("PATCH", "/api/v1/settings", { [control.name]: valueOf(control) }).then(
    () => "",
    (/** @type {Error} */ error) => `Not saved. ${error.message}`,
  );
  output.classList.toggle("problem", Boolean(problem));
  output.replaceChildren(...(problem ? withCode(problem) : []));
  control.ariaInvalid = problem ? "true" : null;
  if (problem) return;
  toast("Saved");
  refreshSnapshots();
}

/** @param {HTMLButtonElement} button */
async function send(button) {
  button.disabled = true;
  try {
    /** @type {{ sent: number, problem: string | null }} */
    const { sent, problem } = await (await request("/api/v1/diagnostics/send", { method: "POST" })).json();
    toast(problem ?? `Sent ${counted(sent, "snapshot")}`);
    await refreshSnapshots();
  } finally {
    button.disabled = false;
  }
}

document.addEventListener("change", ({ target }) => {
  const isControl = target instanceof HTMLInputElement || target instanceof HTMLSelectElement || target instanceof HTMLTextAreaElement;
  if (!isControl || !target.form?.matches(".setting")) return;
  const output = one("output", HTMLOutputElement, target.form);
  saving = saving.then(() => save(target, output));
});
// Enter has made a change by then.
document.addEventListener("submit", (event) => event.target instanceof Element && event.target.matches(".setting") && event.preventDefault());
document.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && target.id === "send-snapshots" && send(target).catch(report));
setInterval(() => {
  const isInUse = document.querySelector("main :is(a, summary):focus-visible") || !getSelection()?.isCollapsed;
  if (document.querySelector("#health") && !document.hidden && !isInUse) visit(location.href, { history: "replace", quietly: true });
}, HEALTH_EVERY_MS);
