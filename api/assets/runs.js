// The composer, and the dock under a launched session: follow-ups, answers and cancelling.

import { all, filledFields, one, patch, remember, report, request } from "./dom.js";
import { visit } from "./navigation.js";

/** What the next new session starts out with. */
const REMEMBERED = ["agent", "folder"];

/**
 * @param {string} path
 * @param {object} [body]
 */
function post(path, body = {}) {
  return request(`/api/v1${path}`, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

/** Brings the dock up to date, if the page has one. */
export async function refreshDock() {
  const dock = document.getElementById("dock");
  if (!dock) return;
  const html = await (await request(`/ui/sessions/${dock.dataset.session}/dock`)).text();
  patch(one("#run", HTMLElement, dock), html);
}

/** @type {Record<string, (form: HTMLFormElement, session: string, pressed: string) => Promise<unknown>>} */
const senders = {
  async composer(form) {
    const fields = Object.fromEntries(filledFields(form));
    const { session } = await (await post("/runs", { ...fields, worktree: "worktree" in fields })).json();
    for (const name of REMEMBERED) localStorage.setItem(`composer.${name}`, fields[name]);
    if (form.isConnected) await visit(`/sessions/${session}`);
  },
  async "follow-up"(form, session) {
    const box = one("textarea", HTMLTextAreaElement, form);
    const fields = Object.fromEntries(filledFields(form));
    const sent = await (await post(`/sessions/${session}/messages`, fields)).json();
    if (box.value === fields.text) box.value = "";
    // If the first run never began a conversation, this one has begun another session.
    if (sent.session !== session && form.isConnected) await visit(`/sessions/${sent.session}`);
  },
  question(form, session, answer) {
    const rule = answer === "always" ? new FormData(form).get("rule") : undefined;
    return post(`/sessions/${session}/answers`, { question: form.dataset.question, answer, rule });
  },
  cancel: (_, session) => post(`/sessions/${session}/cancel`),
};

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !Object.hasOwn(senders, form.id)) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const refusal = form.querySelector(".refusal");
  form.ariaBusy = "true";
  refusal?.replaceChildren();
  try {
    await senders[form.id](form, document.getElementById("dock")?.dataset.session ?? "", event.submitter?.getAttribute("value") ?? "");
  } catch (error) {
    if (refusal && error instanceof Error) refusal.textContent = error.message;
    else report(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** @param {KeyboardEvent} event */
function sendOnEnter(event) {
  const { target } = event;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (target instanceof HTMLTextAreaElement && target.closest("#composer, #dock")) {
    event.preventDefault();
    target.form?.requestSubmit();
  } else if (target instanceof HTMLInputElement && target.matches("#question [name=rule]")) {
    event.preventDefault();
    target.form?.requestSubmit(one("[value=always]", HTMLElement, target.form));
  }
}

/** @param {HTMLElement} composer */
function suitAgent(composer) {
  const { dataset } = one("[name=agent]", HTMLSelectElement, composer).selectedOptions[0];
  one("#pre-approved", HTMLElement).hidden = !("preApproved" in dataset);
  for (const account of all("[data-provider]", composer)) {
    account.hidden = !dataset.providers?.split(" ").includes(account.dataset.provider ?? "");
    if (account.hidden && account instanceof HTMLOptionElement) account.selected = false;
  }
}

function arrive() {
  all("#run").forEach(remember);
  const composer = document.getElementById("composer");
  if (!composer) return;
  const agent = one("[name=agent]", HTMLSelectElement, composer);
  const last = [...agent.options].find((option) => option.value === localStorage.getItem("composer.agent"));
  if (last) last.selected = true;
  const folder = one("[name=folder]", HTMLInputElement, composer);
  folder.value = localStorage.getItem("composer.folder") ?? folder.value;
  agent.addEventListener("change", () => suitAgent(composer));
  suitAgent(composer);
}

// Ahead of the navigation, which would take these forms for links.
document.addEventListener("submit", submit, { capture: true });
document.addEventListener("keydown", sendOnEnter);
document.addEventListener("annals:page", arrive);
