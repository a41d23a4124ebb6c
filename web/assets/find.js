// Finding text within the session on show and its sub-agents, and marking it.

import { one, report, request } from "./dom.js";
import { visit } from "./navigation.js";

/** @typedef {{session: string, step: number}} Hit */
/** @typedef {{root: string, hits: Hit[], hasMore: boolean}} Found */

const TYPING_PAUSE_MS = 150;
const MAX_MARKED = 500;

/**
 * A search that is on its way to a hit on another session's page.
 * @type {{text: string, found: Found, hit: Hit} | undefined}
 */
let travelling;

export class Find {
  #replay;
  #form = one("#find", HTMLFormElement);
  #input = one("input", HTMLInputElement, this.#form);
  #tally = one("output", HTMLElement, this.#form);
  #underWay = new AbortController();
  #searching = Promise.resolve();
  /** @type {Found} */
  #found;

  /** @param {import("./replay.js").Replay} replay */
  constructor(replay) {
    this.#replay = replay;
    this.#found = { root: replay.session, hits: [], hasMore: false };
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#input.addEventListener("input", () => (this.#searching = this.#search().catch(report)));
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.move(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.close();
    });
    if (travelling?.hit.session === replay.session) {
      [this.#input.value, this.#found] = [travelling.text, travelling.found];
      this.#count(travelling.hit);
      this.#form.hidden = false;
      // After the new page has been given the focus.
      requestAnimationFrame(() => this.#input.focus());
    }
    travelling = undefined;
  }

  open() {
    this.#form.hidden = false;
    this.#input.focus();
    this.#input.select();
  }

  close() {
    this.#form.hidden = true;
    this.stop();
    this.#replay.focus();
  }

  stop() {
    this.#underWay.abort();
    CSS.highlights.delete("found");
  }

  /** @param {1 | -1} direction */
  async move(direction) {
    await this.#searching;
    const [{ session, step }, { hits }] = [this.#replay, this.#found];
    const ordered = direction > 0 ? hits : hits.toReversed();
    const next = ordered.find((hit) => hit.session === session && (hit.step - step) * direction > 0);
    await this.#show(next ?? ordered[ordered.findLastIndex((hit) => hit.session === session) + 1] ?? ordered[0]);
  }

  async #search() {
    this.stop();
    const { signal } = (this.#underWay = new AbortController());
    const { root } = this.#found;
    this.#found.hits = [];
    this.#tally.textContent = "";
    await new Promise((done) => setTimeout(done, TYPING_PAUSE_MS));
    if (!this.#input.value) return;
    const query = new URLSearchParams({ q: this.#input.value, session: root, sub_agents: "true", limit: "1000" });
    /** @type {{items: Hit[], next: string | null}} */
    const { items, next } = await (await request(`/api/v1/search?${query}`, { signal })).json();
    // The session's own steps first, and then each sub-agent's, in the order of their first hits.
    const sessions = [...new Set([root, ...items.toReversed().map((hit) => hit.session)])];
    const hits = items.sort((a, b) => sessions.indexOf(a.session) - sessions.indexOf(b.session) || a.step - b.step);
    this.#found = { root, hits, hasMore: Boolean(next) };
    const here = hits.filter((hit) => hit.session === this.#replay.session);
    // Typing never leaves the page.
    if (hits.length && !here.length) this.#tally.textContent = `${hits.length} ${root === this.#replay.session ? "in sub-agents" : "elsewhere"}`;
    else await this.#show(here.find((hit) => hit.step >= this.#replay.step) ?? here[0]);
  }

  /** @param {Hit | undefined} hit */
  #count(hit) {
    const { hits, hasMore } = this.#found;
    this.#tally.textContent = hit ? `${hits.indexOf(hit) + 1} of ${hits.length}${hasMore ? "+" : ""}` : "No matches";
  }

  /** @param {Hit | undefined} hit */
  async #show(hit) {
    const text = this.#input.value;
    this.#count(hit);
    if (!hit) return;
    if (hit.session === this.#replay.session) return this.#replay.goTo(hit.step, { block: "center", text });
    travelling = { text, found: this.#found, hit };
    await visit(`/sessions/${hit.session}?${new URLSearchParams({ step: String(hit.step), q: text })}`);
  }
}

/**
 * Marks `text` within `row`, without changing the row.
 * @param {HTMLElement} row
 * @param {string} text
 * @returns {Range[]}
 */
export function highlight(row, text) {
  // Highlighted code is many nodes, and a match may run across them.
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  /** @type {{node: Node, start: number}[]} */
  const pieces = [];
  let whole = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node.parentElement?.matches(".gutter")) continue;
    pieces.push({ node, start: whole.length });
    whole += node.nodeValue;
  }
  const pattern = new RegExp(text.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&"), "giu");
  const ranges = [];
  for (const match of whole.matchAll(pattern)) {
    const end = match.index + match[0].length;
    const [first, last] = [pieces.findLast(({ start }) => start <= match.index), pieces.findLast(({ start }) => start < end)];
    if (!first || !last || ranges.length === MAX_MARKED) break;
    const range = new Range();
    range.setStart(first.node, match.index - first.start);
    range.setEnd(last.node, end - last.start);
    ranges.push(range);
  }
  CSS.highlights.set("found", new Highlight(...ranges));
  return ranges;
}

/**
 * Scrolls every box around `range` until it is in view.
 * @param {Range} range
 */
export function reveal(range) {
  for (let box = range.startContainer.parentElement; box && !box.matches("main"); box = box.parentElement) {
    if (box instanceof HTMLDetailsElement) box.open = true;
    const [inner, outer] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}
