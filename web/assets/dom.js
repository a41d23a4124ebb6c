// Small helpers for the page and for requests.

import { noteEdits, noteFocus } from "./controls.js";
import { fetchWithKey } from "./page-key.js";

/**
 * The element that the server's templates always put there.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function one(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
export function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * A new element. Strings become text, never markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * One of our messages, with what it has between backticks set as code.
 * @param {string} message
 * @returns {(HTMLElement | string)[]}
 */
export function withCode(message) {
  return message.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

/**
 * Sets `aria-current` on those of `links` that `isCurrent` picks.
 * @param {HTMLElement[]} links
 * @param {(link: HTMLElement) => boolean} isCurrent
 */
export function markCurrent(links, isCurrent) {
  for (const link of links) link.ariaCurrent = isCurrent(link) ? "page" : null;
}

/**
 * Fetches from our server, and throws its own words if it refuses.
 * @param {string} address
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
export async function request(address, options) {
  const response = await fetchWithKey(address, options).catch((error) => {
    throw options?.signal?.aborted ? error : noAnswer();
  });
  if (response.ok) return response;
  // A proxy in front of the team server has words of its own.
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error ?? `The server answered ${response.status}. Try again in a moment.`);
}

/**
 * The same, with `body` as JSON.
 * @param {string} method
 * @param {string} address
 * @param {object} body
 */
export function sendJson(method, address, body) {
  return request(address, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

export function noAnswer() {
  const isOnServer = document.querySelector("main[data-place]");
  return new Error(isOnServer ? "The server is not answering. Try again in a moment." : "Annals is not answering. Start it again with `annals`.");
}

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {HTMLFormElement} form
 * @returns {URLSearchParams} its fields, less the empty ones
 */
export function filledFields(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value));
}

/** @type {WeakMap<Element, string>} */
const served = new WeakMap();

/**
 * Notes each child as the server sent it, so that `patch` can tell whether it has changed.
 * @param {Element} container
 */
export function remember(container) {
  for (const child of container.children) served.set(child, child.outerHTML);
}

/**
 * Gives `container` the children in `html`, which is from our server. A child that is as before
 * stays, and with it what is open, selected and focused.
 * @param {Element} container
 * @param {string} html
 */
export function patch(container, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const before = new Map([...container.children].map((child) => [served.get(child), child]));
  const wasOpen = new Map(all("details[id]", container).map((details) => [details.id, details.hasAttribute("open")]));
  const focused = container.contains(document.activeElement) ? document.activeElement?.closest("[id]")?.id : undefined;
  const restorers = [noteEdits(container), noteFocus(container)];

  const wanted = [...template.content.children].map((fresh) => {
    const source = fresh.outerHTML;
    const kept = before.get(source);
    before.delete(source);
    if (kept) return kept;
    served.set(fresh, source);
    for (const details of [fresh, ...fresh.querySelectorAll("details[id]")]) {
      if (wasOpen.has(details.id)) details.toggleAttribute("open", wasOpen.get(details.id));
    }
    return fresh;
  });
  const staying = new Set(wanted);
  for (const child of [...container.children]) if (!staying.has(child)) child.remove();
  wanted.forEach((child, index) => {
    if (container.children[index] !== child) container.insertBefore(child, container.children[index] ?? null);
  });
  for (const restore of restorers) restore(container);
  if (focused && !container.contains(document.activeElement)) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * Makes `work` run one call at a time. Calls made meanwhile are answered by a single further run.
 * @param {() => Promise<unknown>} work
 * @returns {() => Promise<void>}
 */
export function serially(work) {
  let running = Promise.resolve();
  /** @type {Promise<void> | null} */
  let waiting = null;
  return () => {
    waiting ??= running.then(async () => {
      waiting = null;
      await work().catch(report);
    });
    running = waiting;
    return waiting;
  };
}

/**
 * @param {string} question
 * @param {string} verb what the button that goes ahead says
 * @returns {Promise<boolean>}
 */
export function isConfirmed(question, verb) {
  const [cancel, yes] = [element("button", { type: "button" }, "Cancel"), element("button", { type: "button", class: "danger" }, verb)];
  const dialog = /** @type {HTMLDialogElement} */ (
    element("dialog", { class: "audit question", "aria-label": verb }, element("p", {}, question), element("div", {}, cancel, yes))
  );
  cancel.onclick = () => dialog.close();
  yes.onclick = () => dialog.close("yes");
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => {
      dialog.remove();
      answer(dialog.returnValue === "yes");
    };
  });
}

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const box = one("#toast", HTMLElement);
  box.replaceChildren(...withCode(message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 1500 + 40 * message.length);
}

/**
 * Tells the person what went wrong, unless they have merely moved on.
 * @param {unknown} error
 */
export function report(error) {
  if (error instanceof Error && error.name !== "AbortError") toast(error.message);
}
