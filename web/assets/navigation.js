// Follows links and forms by swapping `main`, so the sidebar and the live connection stay.

import { noteEdits, noteFocus } from "./controls.js";
import { all, filledFields, isConfirmed, noAnswer, one, report } from "./dom.js";
import { fetchWithKey } from "./page-key.js";

/**
 * @typedef {object} Visit
 * @property {"push" | "replace"} [history]
 * @property {boolean} [quietly] a refresh, which keeps the scroll position and what is being edited
 * @property {boolean} [keepsFocus] whether it is the same page again, as it is for a refresh
 * @property {boolean} [afterErasure] a refresh that only a form being filled in may put off
 * @property {number} [scrollTop]
 */

/** @type {(main: HTMLElement, quietly: boolean, scrollTop: number) => void} */
let onArrival = () => {};
let underWay = new AbortController();

const hasUnsaved = () => Boolean(document.querySelector("main .pending"));

export const mayLeave = async () => !hasUnsaved() || isConfirmed("Your changes are not saved.", "Discard");

/** @param {typeof onArrival} arrived called with each new `main` */
export function startNavigation(arrived) {
  onArrival = arrived;
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a[href^='/']:not([target], [download], [data-action])") : null;
    if (!link || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    mayLeave().then((leaves) => (leaves ? visit(link.getAttribute("href") ?? "/") : undefined), report);
  });
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || !(event.target instanceof HTMLFormElement)) return;
    event.preventDefault();
    visit(`${event.target.getAttribute("action")}?${filledFields(event.target)}`, { keepsFocus: true });
  });
  // Only filters apply at once: the arrow keys change a drop-down at every option that they pass.
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLElement && target.matches("form.toolbar[action] :is(select, [type=checkbox])")) target.closest("form")?.requestSubmit();
  });
  addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
  addEventListener("popstate", ({ state }) => visit(location.href, { history: "replace", scrollTop: state?.scrollTop }));
}

/**
 * @param {string} address
 * @param {Visit} [how]
 */
export async function visit(address, { history: change = "push", quietly = false, keepsFocus = quietly, afterErasure = false, scrollTop = 0 } = {}) {
  const old = one("main", HTMLElement);
  if (quietly && old.ariaBusy) return;
  underWay.abort();
  const { signal } = (underWay = new AbortController());
  if (!quietly) old.ariaBusy = "true";
  try {
    const response = await fetchWithKey(address, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (quietly && document.querySelector("main dialog[open]")) return;
    if (quietly && !afterErasure && (!response.ok || document.querySelector("dialog.question"))) return;
    const main = one("main", HTMLElement, page);
    const [top, hadFocus] = [old.scrollTop, old.contains(document.activeElement)];
    const [restoreEdits, restoreFocus] = [noteEdits(old), noteFocus(old)];
    if (quietly) all("details", old).forEach((details, index) => all("details", main)[index]?.toggleAttribute("open", details.hasAttribute("open")));
    if (change === "push") history.replaceState({ scrollTop: top }, "");
    history[change === "push" ? "pushState" : "replaceState"](null, "", response.url);
    document.title = page.title;
    // The browser would take it up too, and complain that something has the focus.
    const first = all("[autofocus]", main).at(0);
    first?.removeAttribute("autofocus");
    // The page that asked for the erasure has its outcome to tell.
    const outcome = afterErasure && old.querySelector("#outcome");
    const hadOutcome = outcome === document.activeElement;
    old.replaceWith(main);
    if (outcome) main.querySelector("#outcome")?.replaceWith(outcome);
    if (hadOutcome && outcome instanceof HTMLElement) outcome.focus({ preventScroll: true });
    main.scrollTop = quietly ? top : scrollTop;
    if (quietly) restoreEdits(main);
    if (keepsFocus) restoreFocus(main);
    if (!main.contains(document.activeElement) && (hadFocus || !quietly)) ((quietly ? main : first) ?? main).focus({ preventScroll: true });
    onArrival(main, quietly, scrollTop);
  } catch (error) {
    if (signal.aborted) return;
    old.ariaBusy = null;
    if (!quietly) report(error instanceof TypeError ? noAnswer() : error);
  }
}
