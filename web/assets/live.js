// The connection over which the server says what has changed, and how recording stands.

import { attend } from "./attention.js";
import { element, one } from "./dom.js";
import { signed } from "./page-key.js";

/**
 * @typedef {object} Update
 * @property {number} position
 * @property {{bytes: number, total_bytes: number} | null} import
 * @property {string | null} trouble
 * @property {string[] | null} sessions those that changed; null if it may be any
 * @property {number} waiting how many sessions need the person
 * @property {import("./attention.js").Alert[]} alerts
 * @property {boolean} erased whether anything was erased
 */

/**
 * @param {number} position how far the log was when the page was made
 * @param {(sessions: string[] | null, position: number) => void} onChange
 * @param {() => void} onErasure
 */
export function startLive(position, onChange, onErasure) {
  /** @type {EventSource | undefined} */
  let source;
  let wasSettled = !document.querySelector("main[data-page=home]");
  let isListener = false;

  const connect = async () => {
    const address = await signed(`/api/v1/events?after=${position}`);
    // Browsers allow six connections to a server, so of the hidden tabs only one keeps its own.
    source?.close();
    if (document.hidden && !isListener) return;
    source = new EventSource(address);
    source.onmessage = (message) => {
      /** @type {Update} */
      const update = JSON.parse(message.data);
      attend(update);
      // The page catches up when it is next looked at.
      if (document.hidden) return;
      const isSettled = !update.import && !update.trouble;
      position = update.position;
      show(update);
      if (update.erased) onErasure();
      if (isSettled && !wasSettled) onChange(null, position);
      else if (update.sessions?.length !== 0) onChange(update.sessions, position);
      wasSettled = isSettled;
    };
    source.onerror = () => {
      const isRefused = source?.readyState === EventSource.CLOSED;
      wasSettled = false;
      const refusal = document.querySelector("main[data-place]") ? "The server has ended this connection. Reload the page." : "This browser was signed out. Run `annals` to sign it in again.";
      say(true, isRefused ? refusal : "Annals is not answering. Reconnecting…");
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  // The lock passes to another tab when this one closes.
  navigator.locks?.request("listener", () => {
    isListener = true;
    if (document.hidden) connect();
    return new Promise(() => {});
  });
}

/** @param {Update} update */
function show({ import: progress, trouble }) {
  if (trouble) {
    say(true, element("span", { title: trouble }, "The database is not answering. Reconnecting…"));
  } else if (progress?.total_bytes) {
    const share = progress.bytes / progress.total_bytes;
    say(false, `Importing ${Math.floor(100 * share)}%`, element("progress", { value: String(share), "aria-label": "Import" }));
  } else {
    say(false, progress ? "Importing…" : "");
  }
}

/**
 * @param {boolean} isTrouble
 * @param {...(Node | string)} content
 */
function say(isTrouble, ...content) {
  const box = one("#live", HTMLElement);
  box.classList.toggle("trouble", isTrouble);
  box.replaceChildren(...content);
}
