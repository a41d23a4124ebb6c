// Finding text within the session on show, and marking it.

import { one, report, request } from "./dom.js";

const TYPING_PAUSE_MS = 150;
const MAX_MARKED = 500;

export class Find {
  #replay;
  #form = one("#find", HTMLFormElement);
  #input = one("input", HTMLInputElement, this.#form);
  #tally = one("output", HTMLElement, this.#form);
  #underWay = new AbortController();
  #searching = Promise.resolve();
  /** @type {number[]} */
  #steps = [];
  #hasMore = false;

  /** @param {import("./replay.js").Replay} replay */
  constructor(replay) {
    this.#replay = replay;
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#input.addEventListener("input", () => (this.#searching = this.#search().catch(report)));
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.move(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.close();
    });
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
    const { step } = this.#replay;
    const next = direction > 0 ? this.#steps.find((hit) => hit > step) : this.#steps.findLast((hit) => hit < step);
    await this.#show(next ?? this.#steps.at(direction > 0 ? 0 : -1));
  }

  async #search() {
    this.stop();
    const { signal } = (this.#underWay = new AbortController());
    this.#steps = [];
    this.#tally.textContent = "";
    await new Promise((done) => setTimeout(done, TYPING_PAUSE_MS));
    if (!this.#input.value) return;
    const query = new URLSearchParams({ q: this.#input.value, session: this.#replay.session, limit: "1000" });
    /** @type {{items: {step: number}[], next: string | null}} */
    const { items, next } = await (await request(`/api/v1/search?${query}`, { signal })).json();
    [this.#steps, this.#hasMore] = [items.map((hit) => hit.step).sort((a, b) => a - b), Boolean(next)];
    await this.#show(this.#steps.find((hit) => hit >= this.#replay.step) ?? this.#steps[0]);
  }

  /** @param {number | undefined} step */
  async #show(step) {
    this.#tally.textContent = step ? `${this.#steps.indexOf(step) + 1} of ${this.#steps.length}${this.#hasMore ? "+" : ""}` : "No matches";
    if (step) await this.#replay.goTo(step, { block: "center", text: this.#input.value });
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
