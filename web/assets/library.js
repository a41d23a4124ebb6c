// The pages of agents and skills. `pages/library/mod.rs` says what their `data-` attributes mean.

import { isChanged } from "./controls.js";
import { all, counted, isConfirmed, one, report, request, sendJson, serially, toast, withCode } from "./dom.js";
import { mayLeave, visit } from "./navigation.js";

/** @typedef {import("./controls.js").Control} Control */

const PREVIEW_PAUSE_MS = 150;

/**
 * @param {HTMLFormElement} form
 * @returns {Control[]}
 */
function controls(form) {
  return /** @type {Control[]} */ (all(":is(input, select, textarea)[name]", form));
}

/**
 * Null unsets a field. What is no number goes as it is, for the server to refuse.
 * @param {Control} control
 * @param {HTMLFormElement} form
 */
function valueOf(control, form) {
  const { type, name, dataset, value } = control;
  if (control instanceof HTMLInputElement && type === "checkbox") return control.checked;
  if (type === "hidden" || name === "text") return value;
  if (dataset.kind === "worker") {
    const chosen = controls(form).filter((other) => other.name === name && other.value);
    return chosen.map((other) => ({ agentId: other.dataset.agentId, isolation: other.value }));
  }
  const text = value.trim();
  if (dataset.kind === "lines") {
    const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);
    // An empty list of the only tools would leave none.
    return lines.length || name !== "tools.systemRestrictToTools" ? lines : null;
  }
  return text && dataset.kind === "number" && Number.isFinite(Number(text)) ? Number(text) : text || null;
}

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, unknown>}
 */
function changes(form) {
  const edited = controls(form).filter((control) => isChanged(control) || !("changes" in form.dataset));
  const unset = all("[data-unsets]:checked", form).map((box) => [box.dataset.unsets, null]);
  return Object.fromEntries([...edited.map((control) => [control.name, valueOf(control, form)]), ...unset]);
}

function unsaved() {
  const form = document.querySelector(".library form[data-changes]");
  return form instanceof HTMLFormElement ? Object.keys(changes(form)).length : 0;
}

function showUnsaved() {
  const count = unsaved();
  document.querySelector(".library .save")?.classList.toggle("pending", count > 0);
  document.querySelector(".library .unsaved")?.replaceChildren(count ? counted(count, "unsaved change") : "");
}

/**
 * @param {HTMLElement} source
 * @param {object} [body]
 */
async function send(source, body) {
  const [method, path] = (source.dataset.send ?? "").split(" ");
  const answer = await (await (body ? sendJson(method, `/api/v1${path}`, body) : request(`/api/v1${path}`, { method }))).json();
  if (!source.isConnected) return;
  const next = (source.dataset.then ?? "").replace(/\{(\w+)\}/g, (_, field) => encodeURIComponent(answer[field]));
  const stays = decodeURIComponent(next.split("?")[0]) === decodeURIComponent(location.pathname);
  // This gives the focus back to the button that opened it.
  source.closest("dialog")?.close();
  await visit(next, stays ? { history: "replace", keepsFocus: true, scrollTop: one("main", HTMLElement).scrollTop } : {});
  if (path.includes("/update")) toast(answer.changed ? "Updated" : "It is up to date");
  else if ("changes" in source.dataset) toast("Saved");
}

/** @param {HTMLFormElement} form */
async function submit(form) {
  if (form.ariaBusy || ("changes" in form.dataset && !unsaved())) return;
  const refusal = one(".refusal", HTMLElement, form);
  const hidden = controls(form).filter(({ type }) => type === "hidden").map(({ name, value }) => [name, value]);
  form.ariaBusy = "true";
  refusal.replaceChildren();
  try {
    await send(form, { ...Object.fromEntries(hidden), ...changes(form) });
  } catch (error) {
    if (error instanceof Error) refusal.replaceChildren(...withCode(error.message[0].toUpperCase() + error.message.slice(1)));
  } finally {
    form.ariaBusy = null;
  }
}

/** @param {HTMLButtonElement} button */
async function press(button) {
  const { confirm, opens } = button.dataset;
  if (button.ariaBusy) return;
  if ("closes" in button.dataset) return button.closest("dialog")?.close();
  if (!(await (confirm ? isConfirmed(confirm, button.textContent ?? "") : mayLeave()))) return;
  if (opens) return one(`#${opens}`, HTMLDialogElement).showModal();
  // A disabled button would lose the focus.
  button.ariaBusy = "true";
  await send(button).finally(() => (button.ariaBusy = null));
}

/** @param {MouseEvent} event */
function click(event) {
  if (!(event.target instanceof Element)) return;
  const button = event.target.closest(".library button:is([data-send], [data-opens], [data-closes])");
  if (button instanceof HTMLButtonElement) return void press(button).catch(report);
  const address = event.target.closest("a")?.getAttribute("href");
  if (address?.startsWith("#") && event.target.closest(".library")) {
    // Following it would count as going to another page.
    event.preventDefault();
    document.getElementById(address.slice(1))?.scrollIntoView();
  }
}

const refreshPreview = serially(async () => {
  const [editor, preview] = [document.querySelector("[data-preview]"), document.getElementById("skill-preview")];
  if (!(editor instanceof HTMLTextAreaElement) || !preview) return;
  preview.innerHTML = await (await request(editor.dataset.preview ?? "", { method: "POST", body: editor.value })).text();
});

let previewTimer = 0;

/** @param {Event} event */
function edit({ target }) {
  if (!(target instanceof Element) || !target.closest(".library form[data-changes]")) return;
  clearTimeout(previewTimer);
  previewTimer = setTimeout(refreshPreview, PREVIEW_PAUSE_MS);
  // A form is reset only after its event.
  setTimeout(showUnsaved);
}

// These two go ahead of the navigation, which would take the forms for links.
document.addEventListener("click", click, { capture: true });
document.addEventListener(
  "submit",
  (event) => {
    if (!(event.target instanceof HTMLFormElement) || !event.target.dataset.send) return;
    event.preventDefault();
    submit(event.target);
  },
  { capture: true },
);
document.addEventListener("input", edit);
document.addEventListener("reset", edit);
document.addEventListener("keydown", (event) => {
  const form = document.querySelector(".library form[data-changes]");
  if (!(form instanceof HTMLFormElement) || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});
