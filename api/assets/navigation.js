// Follows links and forms by swapping `main`, so the sidebar and the live connection stay.

import { all, filledFields, noAnswer, one, report } from "./dom.js";

/**
 * @typedef {object} Visit
 * @property {"push" | "replace"} [history]
 * @property {boolean} [quietly] a refresh, which keeps the scroll position and takes no focus
 * @property {number} [scrollTop]
 */

/** @type {(main: HTMLElement, quietly: boolean, scrollTop: number) => void} */
let onArrival = () => {};
let underWay = new AbortController();

/** @param {typeof onArrival} arrived called with each new `main` */
export function startNavigation(arrived) {
  onArrival = arrived;
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a[href^='/']:not([target], [download], [data-action])") : null;
    if (!link || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    visit(link.getAttribute("href") ?? "/");
  });
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || !(event.target instanceof HTMLFormElement)) return;
    event.preventDefault();
    visit(`${event.target.getAttribute("action")}?${filledFields(event.target)}`);
  });
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLElement && target.matches(".toolbar :is(select, [type=checkbox])")) target.closest("form")?.requestSubmit();
  });
  addEventListener("popstate", ({ state }) => visit(location.href, { history: "replace", scrollTop: state?.scrollTop }));
}

/**
 * @param {string} address
 * @param {Visit} [how]
 */
export async function visit(address, { history: change = "push", quietly = false, scrollTop = 0 } = {}) {
  const old = one("main", HTMLElement);
  if (quietly && old.ariaBusy) return;
  underWay.abort();
  const { signal } = (underWay = new AbortController());
  if (!quietly) old.ariaBusy = "true";
  try {
    const response = await fetch(address, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (quietly && !response.ok) return;
    const main = one("main", HTMLElement, page);
    const [top, field] = [old.scrollTop, old.contains(document.activeElement) && document.activeElement?.getAttribute("name")];
    if (quietly) all("details", old).forEach((details, index) => all("details", main)[index]?.toggleAttribute("open", details.hasAttribute("open")));
    if (change === "push") history.replaceState({ scrollTop: top }, "");
    history[change === "push" ? "pushState" : "replaceState"](null, "", response.url);
    document.title = page.title;
    // The browser would take it up too, and complain that something has the focus.
    const first = all("[autofocus]", main).at(0);
    first?.removeAttribute("autofocus");
    old.replaceWith(main);
    main.scrollTop = quietly ? top : scrollTop;
    if (field || !quietly) ((field ? all(`[name="${field}"]`, main).at(0) : first) ?? main).focus({ preventScroll: true });
    onArrival(main, quietly, scrollTop);
  } catch (error) {
    if (signal.aborted) return;
    old.ariaBusy = null;
    if (!quietly) report(error instanceof TypeError ? noAnswer() : error);
  }
}
