// The composer, and the dock under a launched session: follow-ups, answers and cancelling.

import { changedControls } from "./controls.js";
import { all, filledFields, one, patch, remember, report, request, sendJson, serially, withCode } from "./dom.js";
import { visit } from "./navigation.js";

/** What the next new session starts out with. */
const REMEMBERED = ["agent", "folder"];
const TEAM = "team:";
const SETTLING_MS = 800;

/**
 * @param {string} path
 * @param {object} [body]
 */
function post(path, body = {}) {
  return sendJson("POST", `/api/v1${path}`, body);
}

/** @param {...(string | undefined)} texts */
const paragraphs = (...texts) => texts.filter((text) => text?.trim()).join("\n\n");

/**
 * Like `patch`. A question that has just come under the pointer takes no click that was meant for another.
 * @param {HTMLElement} container
 * @param {string} html
 */
export function patchQuestions(container, html) {
  const places = () => new Map(all("form.asked", container).map((form) => [form.id, form.getBoundingClientRect().top]));
  const before = places();
  patch(container, html);
  for (const [id, top] of places()) {
    if (before.get(id) !== top) document.getElementById(id)?.animate([0.5, 1].map((opacity) => ({ opacity, pointerEvents: "none" })), SETTLING_MS);
  }
}

/** Brings the dock up to date, if the page has one. */
export const refreshDock = serially(async () => {
  const dock = all("#dock, #asking").at(0);
  if (!dock) return;
  const html = await (await request(`/ui/sessions/${dock.dataset.session}/dock`)).text();
  if (dock.id === "asking") return patchQuestions(dock, html);
  const before = standing(dock).mode;
  const boxes = /** @type {HTMLTextAreaElement[]} */ (all(".asked:not([aria-busy]) textarea", dock));
  patchQuestions(one("#run", HTMLElement, dock), html);
  // Words for a question that has lapsed, or was answered elsewhere, can still be sent as a follow-up.
  const unsent = boxes.filter((box) => box.value && !document.getElementById(box.form?.id ?? ""));
  const followUp = one("#follow-up textarea", HTMLTextAreaElement, dock);
  if (unsent.length) followUp.value = paragraphs(followUp.value, ...unsent.map((box) => box.value));
  suitRun(dock, before);
});

/** The sessions whose questions the dock shows besides its own. */
export const dockedWorkers = () => standing(document).workers ?? "";

/**
 * @param {ParentNode} within
 * @returns {DOMStringMap} what the server says of the run
 */
const standing = (within) => all("#run > template", within).at(0)?.dataset ?? {};

/**
 * An approved plan changes the mode, which a follow-up must not change back.
 * @param {HTMLElement} dock
 * @param {string} [before] the mode that the run was in
 */
function suitRun(dock, before) {
  const { mode, hint } = standing(dock);
  if (mode && mode !== before) one("#follow-up [name=mode]", HTMLSelectElement, dock).value = mode;
  if (hint) one("#follow-up textarea", HTMLTextAreaElement, dock).placeholder = hint;
}

/** @type {Record<string, (form: HTMLFormElement, session: string, pressed: HTMLElement | null) => Promise<unknown>>} */
const senders = {
  async composer(form) {
    const fields = Object.fromEntries(filledFields(form));
    const { agent, worktree, max_cost_usd: limit, ...rest } = fields;
    const { fork, step } = form.dataset;
    const who = agent.startsWith(TEAM) ? { team: agent.slice(TEAM.length) } : { agent };
    // What is no number goes as 0, which the server refuses in its own words.
    const body = { ...rest, ...who, worktree: Boolean(worktree), max_cost_usd: limit && (Number(limit.replace("$", "")) || 0) };
    const { session } = await (await (fork ? post(`/sessions/${fork}/forks`, { ...body, step: Number(step) }) : post("/runs", body))).json();
    if (!fork) for (const name of REMEMBERED) localStorage.setItem(`composer.${name}`, fields[name]);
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
  async question(form, _, pressed) {
    const [answer, box] = [pressed?.getAttribute("value"), /** @type {HTMLInputElement | undefined} */ (all(".words", form).at(0))];
    const rule = answer === "always" ? new FormData(form).get("rule") : undefined;
    // Typed words go with whichever button is pressed, but a secret that is refused stays here.
    const secret = answer === "reply" ? box?.value : undefined;
    const parts = /** @type {HTMLInputElement[]} */ (answer === "reply" ? all(".part", form) : []).map((part) => part.value).join("\n");
    const text = box?.type === "password" ? secret : paragraphs(pressed?.dataset.words, box?.value, parts) || undefined;
    await post(`/sessions/${form.dataset.session}/answers`, { question: form.dataset.question, answer, rule, text });
    if (box) box.value = "";
  },
  cancel: (_, session) => post(`/sessions/${session}/cancel`),
  "carry-on"(_, session) {
    const { mode, model } = Object.fromEntries(filledFields(one("#follow-up", HTMLFormElement)));
    return post(`/sessions/${session}/messages`, { mode, model });
  },
};

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  const name = form.matches("form.asked") ? "question" : form.id;
  if (!Object.hasOwn(senders, name)) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const refusal = form.querySelector(".refusal");
  form.ariaBusy = "true";
  refusal?.replaceChildren();
  try {
    await senders[name](form, document.getElementById("dock")?.dataset.session ?? "", event.submitter);
  } catch (error) {
    if (refusal && error instanceof Error) refusal.replaceChildren(...withCode(error.message));
    else report(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** @param {KeyboardEvent} event */
function sendOnEnter(event) {
  const { target } = event;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!(target instanceof HTMLTextAreaElement || target instanceof HTMLInputElement) || !target.form) return;
  const { presses } = target.dataset;
  if (!presses && !target.matches(":is(#composer, #dock, .asked) textarea")) return;
  event.preventDefault();
  target.form.requestSubmit(presses ? one(`[value=${presses}]:not([data-words])`, HTMLElement, target.form) : null);
}

/** @param {HTMLElement} composer */
function suitAgent(composer) {
  const { dataset } = one("[name=agent]", HTMLSelectElement, composer).selectedOptions[0];
  const [isOwn, own] = ["own" in dataset, one("#own", HTMLFieldSetElement)];
  // What was chosen stays in sight and is sent, for the server to refuse if this agent cannot take it.
  own.hidden = !isOwn && !changedControls(own).length;
  one("#pre-approved", HTMLElement).hidden = !("preApproved" in dataset);
  for (const warning of all("#no-sandbox")) warning.hidden = !isOwn;
  for (const warning of all("#no-model")) warning.hidden = !isOwn || "hasModel" in dataset;
  for (const account of all("[data-provider]", composer)) {
    account.hidden = !isOwn && !account.matches(":checked") && !dataset.providers?.split(" ").includes(account.dataset.provider ?? "");
  }
  // An agent's own mode holds until the person has chosen one.
  const mode = one("[name=mode]", HTMLSelectElement, composer);
  if (!("chosen" in mode.dataset)) mode.value = dataset.mode ?? "build";
}

function arrive() {
  all("#run, #asking").forEach(remember);
  all("#dock").forEach((dock) => suitRun(dock));
  const composer = document.getElementById("composer");
  if (!composer) return;
  const [agent, mode] = [one("[name=agent]", HTMLSelectElement, composer), one("[name=mode]", HTMLSelectElement, composer)];
  const last = [...agent.options].find((option) => option.value === localStorage.getItem("composer.agent"));
  if (last && !("chosen" in composer.dataset)) last.selected = true;
  const folder = one("[name=folder]", HTMLInputElement, composer);
  if (!composer.dataset.fork) folder.value = localStorage.getItem("composer.folder") ?? folder.value;
  agent.addEventListener("change", () => suitAgent(composer));
  mode.addEventListener("change", () => (mode.dataset.chosen = ""));
  suitAgent(composer);
}

// Ahead of the navigation, which would take these forms for links.
document.addEventListener("submit", submit, { capture: true });
// The next question may have moved under the pointer between two clicks.
document.addEventListener("click", (event) => event.detail > 1 && event.target instanceof Element && event.target.closest(".asked button") && event.preventDefault());
document.addEventListener("keydown", sendOnEnter);
document.addEventListener("annals:page", arrive);
