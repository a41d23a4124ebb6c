// Saves settings, and keeps the page on Annals' health fresh.

import { isChanged, noteFocus, showPending } from "./controls.js";
import { counted, one, report, request, sendJson, serially, toast, withCode } from "./dom.js";
import { visit } from "./navigation.js";

const HEALTH_EVERY_MS = 5000;

/** @typedef {import("./controls.js").Control} Control */

/**
 * Null brings the default back. What is no number goes as it is, for the server to refuse.
 * @param {Control} control
 */
function valueOf(control) {
  if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked;
  const text = control.value.trim();
  if (!text) return null;
  if ("json" in control.dataset) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }
  if (control instanceof HTMLTextAreaElement) return text.split("\n").map((line) => line.trim()).filter(Boolean);
  return control.inputMode === "numeric" && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** Only this part is replaced, since another field may be in the middle of being filled in. */
const refreshSnapshots = serially(async () => {
  const page = new DOMParser().parseFromString(await (await request("/settings")).text(), "text/html");
  const [old, fresh] = [document, page].map((within) => within.querySelector("#snapshots"));
  fresh?.querySelector("details")?.toggleAttribute("open", Boolean(old?.querySelector("details[open]")));
  if (!old || !fresh) return;
  const restoreFocus = noteFocus(old);
  old.replaceWith(fresh);
  restoreFocus(fresh);
});

/** Saves go in turn, so that the last change is the one that stays. */
let saving = Promise.resolve();

/**
 * @param {Control} control
 * @returns {() => void} makes what it shows now count as unchanged
 */
function noteValue(control) {
  const { value, checked } = /** @type {HTMLInputElement} */ (control);
  if (control instanceof HTMLSelectElement) return () => [...control.options].forEach((option) => (option.defaultSelected = option.value === value));
  return () => Object.assign(control, control.type === "checkbox" ? { defaultChecked: checked } : { defaultValue: value });
}

/**
 * Notes on `form` what is stored under `key` now, and says whether that is news to it.
 * @param {HTMLFormElement} form
 * @param {string} key
 */
async function hasChangedElsewhere(form, key) {
  /** @type {{ key: string, value: unknown }[]} */
  const settings = await (await request("/api/v1/settings")).json();
  const known = JSON.stringify(JSON.parse(form.dataset.stored ?? "null"));
  form.dataset.stored = JSON.stringify(settings.find((it) => it.key === key)?.value);
  return form.dataset.stored !== known;
}

/**
 * A list is saved whole, which would drop what a command has added to it meanwhile.
 * @param {HTMLFormElement} form
 * @param {Control} control
 */
async function store(form, control) {
  const isList = control instanceof HTMLTextAreaElement;
  if (isList && (await hasChangedElsewhere(form, control.name))) {
    throw new Error(`It was changed elsewhere, to ${form.dataset.stored}. Save again to replace that.`);
  }
  await sendJson("PATCH", "/api/v1/settings", { [control.name]: valueOf(control) });
  if (isList) await hasChangedElsewhere(form, control.name);
}

/** @param {HTMLFormElement} form */
async function save(form) {
  const [control, output] = [/** @type {Control} */ (form.elements[0]), one("output", HTMLOutputElement, form)];
  if (!isChanged(control)) return toast("Nothing has changed");
  const markSaved = noteValue(control);
  const problem = await store(form, control).then(
    () => "",
    (/** @type {Error} */ error) => `Not saved. ${error.message}`,
  );
  output.classList.toggle("problem", Boolean(problem));
  output.replaceChildren(...(problem ? withCode(problem) : []));
  control.ariaInvalid = problem ? "true" : null;
  if (problem) return;
  markSaved();
  showPending(form);
  toast("Saved");
  refreshSnapshots();
}

/** @param {HTMLButtonElement} button */
async function send(button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    /** @type {{ sent: number, problem: string | null }} */
    const { sent, problem } = await (await request("/api/v1/diagnostics/send", { method: "POST" })).json();
    toast(problem ?? `Sent ${counted(sent, "snapshot")}`);
    await refreshSnapshots();
  } finally {
    button.ariaBusy = null;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && form.matches(".setting"))) return;
  event.preventDefault();
  saving = saving.then(() => save(form));
});
document.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && target.id === "send-snapshots" && send(target).catch(report));
setInterval(() => {
  const isInUse = document.querySelector("main :is(a, summary):focus-visible") || !getSelection()?.isCollapsed;
  if (document.querySelector("#health") && !document.hidden && !isInUse) visit(location.href, { history: "replace", quietly: true });
}, HEALTH_EVERY_MS);
