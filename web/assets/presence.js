// The presence control in the top bar.

import { one, request, sendJson, serially } from "./dom.js";

/** @typedef {{presence: string, until: string | null, summary: string}} Report */

/** The session to which what is about none belongs. */
const NO_SESSION = "00000000-0000-0000-0000-000000000000";
const MAX_TIMER_MS = 2 ** 31 - 1;

const control = document.getElementById("presence");
let returnTimer = 0;

/** @param {Report} report */
function show({ presence, until, summary }) {
  if (!control) return;
  const back = until && new Date(until).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
  const state = `You are ${presence}${back ? ` until ${back}` : ""}.`;
  control.dataset.presence = presence;
  one("summary", HTMLElement, control).title = state;
  one("[role=status]", HTMLElement, control).textContent = `${state} ${summary}`;
  // A choice that is still being made stays as it is.
  for (const radio of control.querySelectorAll("input")) radio.defaultChecked = radio.type === "radio" && radio.value === presence;
  clearTimeout(returnTimer);
  if (until) returnTimer = setTimeout(refresh, Math.min(Math.max(Date.parse(until) - Date.now(), 1000), MAX_TIMER_MS));
}

const refresh = serially(async () => {
  // The live connection already says so if Annals is not answering.
  const response = control && (await request("/api/v1/presence").catch(() => null));
  if (response) show(await response.json());
});

/** @param {string[] | null} sessions those that have changed */
export function refreshPresence(sessions) {
  if (!sessions || sessions.includes(NO_SESSION)) refresh();
}

/** @param {HTMLFormElement} form */
async function set(form) {
  const [time, refusal] = [one("[name=until]", HTMLInputElement, form), one(".refusal", HTMLElement, form)];
  const presence = new FormData(form).get("presence");
  const body = { presence, until: (presence !== "online" && time.value.trim()) || null };
  refusal.replaceChildren();
  try {
    show(await (await sendJson("PUT", "/api/v1/presence", body)).json());
    form.reset();
  } catch (error) {
    if (error instanceof Error) refusal.textContent = error.message;
  }
}

control?.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) set(event.target);
});
control?.addEventListener("toggle", () => control.hasAttribute("open") || one("form", HTMLFormElement, control).reset());
refresh();
