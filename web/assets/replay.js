// A session on show: which step is current, and keeping up as the session grows.

import { Chunks } from "./chunks.js";
import { all, element, one, patch, request, serially } from "./dom.js";
import { Find, highlight, reveal } from "./find.js";
import { Header } from "./header.js";
import { showTotals } from "./panel.js";
import { refreshDock } from "./runs.js";
import { Scrubber } from "./scrubber.js";

/** @typedef {import("./scrubber.js").Mark} Mark */

const NEAR_END_PIXELS = 60;
const REST_MS = 150;
/** Browsers refuse to have the address changed many times a second. */
const ADDRESS_PAUSE_MS = 200;

export class Replay {
  /** @type {Mark[]} */
  marks = [];
  #root = one("#replay", HTMLElement);
  #transcript = one("#transcript", HTMLElement);
  #reasoning = one("#reasoning", HTMLInputElement);
  #pageSteps = Number(this.#root.dataset.pageSteps);
  #chunks = new Chunks(this.#transcript, () => this.#onRows());
  #journeys = 0;
  #addressTimer = 0;
  #isScrolledByHand = false;
  /** The reader has scrolled to where no row has arrived yet. */
  #isAheadOfRows = false;
  #announced = 0;
  /** Until a step is chosen, the panel totals the whole session. */
  hasChosen = false;
  reveals = Boolean(this.#root.dataset.reveal);
  session = this.#root.dataset.session ?? "";
  steps = Number(this.#root.dataset.steps);
  step = 1;
  header = new Header(this.session, this.reveals);
  find = new Find(this);
  scrubber = new Scrubber(this);

  /** Takes in what has happened since the page was made. */
  refresh = serially(async () => {
    const { scrollHeight, scrollTop, clientHeight } = this.#transcript;
    const [wasAtEnd, wasOnLast] = [scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS, this.step >= this.steps];
    await Promise.all([this.#chunks.refresh(":scope > .chunk, .embedded > .chunk"), this.header.refresh(), this.#loadOutline(), refreshDock()]);
    if (!wasAtEnd || !this.#root.isConnected || this.scrubber.isPlaying) return;
    await this.#chunks.load(this.#pageOf(this.steps));
    if (wasOnLast && this.hasChosen) await this.goTo(this.steps);
    this.#isScrolledByHand = false;
    this.#transcript.scrollTop = this.#transcript.scrollHeight;
  });

  constructor() {
    this.#reasoning.addEventListener("change", () => this.showReasoning(this.#reasoning.checked));
    this.showReasoning(localStorage.getItem("reasoning") === "true");
    this.#transcript.addEventListener("click", (event) => this.#onClick(event));
    for (const input of ["wheel", "touchmove", "pointerdown", "keydown"]) {
      this.#transcript.addEventListener(input, () => (this.#isScrolledByHand = true), { passive: true });
    }
    this.#transcript.addEventListener("scroll", () => this.#followScroll(), { passive: true });
    this.scrubber.showPosition();
    this.#layPages();
    this.#offerReveal();

    const query = new URLSearchParams(location.search);
    const step = Number(query.get("step")) || (this.#root.querySelector("#headline .running") ? this.steps : 0);
    const arrived = step ? this.goTo(step, { block: "center", text: query.get("q") ?? "", opens: query.has("step") }) : Promise.resolve();
    // After the step is on screen: a long session's outline would hold it up.
    /** Resolves once `marks` is filled. */
    this.outlined = arrived.then(serially(() => this.#loadOutline()));
  }

  /** The last step of the current row, so that a call is forked with its result. */
  get forkStep() {
    if (!this.hasChosen) return this.steps;
    const row = this.marks[this.step - 1]?.row;
    return Math.max(this.step, this.marks.findLastIndex((mark) => mark.row === row) + 1);
  }

  stop() {
    this.#journeys += 1;
    clearTimeout(this.#addressTimer);
    for (const part of [this.#chunks, this.scrubber, this.find]) part.stop();
  }

  /**
   * Makes `step` the current one.
   * @param {number} step
   * @param {{block?: ScrollLogicalPosition, text?: string, opens?: boolean, takesFocus?: boolean}} [how]
   */
  async goTo(step, { block = "nearest", text = "", opens = Boolean(text), takesFocus = false } = {}) {
    if (!this.#root.isConnected) return;
    const journey = ++this.#journeys;
    this.#isScrolledByHand = false;
    [this.step, this.hasChosen] = [Math.min(Math.max(Math.trunc(step), 1), Math.max(1, this.steps)), true];
    const page = this.#pageOf(this.step);
    const loading = this.#chunks.load(page);
    this.#showTotals();
    const neighbours = [page.previousElementSibling, page.nextElementSibling].filter((chunk) => chunk instanceof HTMLElement);
    // On screen as soon as it is here, and put right once its neighbours have pushed it about.
    await loading;
    if (journey !== this.#journeys) return;
    this.markRows();
    this.#currentRow()?.scrollIntoView({ block });
    if (!opens && !takesFocus && !neighbours.every((chunk) => chunk.matches(".loaded"))) {
      // Someone who is dragging the scrubber has moved on before they would be needed.
      await new Promise((rested) => setTimeout(rested, REST_MS));
      if (journey !== this.#journeys || this.#isScrolledByHand) return;
    }
    await Promise.all(neighbours.map((chunk) => this.#chunks.load(chunk)));
    const row = this.#currentRow();
    if (journey !== this.#journeys || !row) return;

    this.markRows();
    if (opens) await this.#open(row);
    row.scrollIntoView({ block: row.offsetHeight > this.#transcript.clientHeight ? "start" : block });
    // The row that had it may have given way to a newer one.
    if (takesFocus || document.activeElement === document.body) row.focus({ preventScroll: true });
    clearTimeout(this.#addressTimer);
    const address = this.address(text ? { q: text } : {});
    this.#addressTimer = setTimeout(() => history.replaceState(null, "", address), ADDRESS_PAUSE_MS);
    if (text) await this.#showMatch(row, text);
  }

  /**
   * The nearest row before or after the current one that is on show and passes `isWanted`.
   * @param {1 | -1} direction
   * @param {(mark: Mark) => boolean} [isWanted]
   * @returns {number | undefined}
   */
  neighbour(direction, isWanted = () => true) {
    const from = this.hasChosen ? (this.marks[this.step - 1]?.row ?? this.step) : 0;
    for (let step = from + direction; this.marks[step - 1]; step += direction) {
      const mark = this.marks[step - 1];
      if (mark.row === step && (mark.kind !== "reasoning_noted" || this.#reasoning.checked) && isWanted(mark)) return step;
    }
    return undefined;
  }

  /**
   * @param {1 | -1} direction
   * @param {(mark: Mark) => boolean} [isWanted]
   */
  async move(direction, isWanted) {
    await this.outlined;
    const step = this.neighbour(direction, isWanted);
    if (step) await this.goTo(step, { block: isWanted ? "start" : "nearest", takesFocus: true });
  }

  /** Marks the current row, and while playing, those yet to come. */
  markRows() {
    const current = this.hasChosen ? this.#currentRow() : undefined;
    const first = (/** @type {HTMLElement | undefined} */ row) => parseInt(row?.dataset.steps ?? "");
    for (const row of all("[data-steps]", this.#transcript)) {
      row.classList.toggle("current", row === current);
      row.classList.toggle("ahead", this.scrubber.isPlaying && first(row) > first(current));
    }
  }

  toggleRow() {
    this.#currentRow()?.querySelector(":scope > details")?.toggleAttribute("open");
  }

  /** @param {boolean} [isShown] */
  showReasoning(isShown = !this.#reasoning.checked) {
    this.#reasoning.checked = isShown;
    this.#root.classList.toggle("with-reasoning", isShown);
    localStorage.setItem("reasoning", String(isShown));
  }

  /** @param {Record<string, string>} more */
  address(more) {
    const file = this.#root.dataset.shownFile;
    const query = new URLSearchParams({ ...(this.hasChosen && { step: String(this.step) }), ...(file !== undefined && { file }), ...more });
    return `/sessions/${this.session}?${query}`;
  }

  /** The lasting address of the current step. */
  get link() {
    const gutter = this.#currentRow()?.querySelector(".gutter");
    return gutter instanceof HTMLAnchorElement ? gutter.href : location.href;
  }

  focus() {
    (this.#currentRow() ?? this.#transcript).focus({ preventScroll: true });
  }

  /** @param {HTMLElement} button */
  async loadWhole(button) {
    const [container, address] = [button.parentElement, button.dataset.src ?? ""];
    if (!container) return;
    button.textContent = "Loading…";
    patch(container, await (await request(address)).text());
    this.#chunks.watch(container);
    this.#offerReveal();
  }

  async #loadOutline() {
    const marks = await (await request(`/api/v1/sessions/${this.session}/outline`)).json();
    if (!this.#root.isConnected) return;
    [this.marks, this.steps] = [marks, marks.length];
    this.#root.dataset.steps = String(this.steps);
    this.#layPages();
    this.scrubber.drawMarks();
    this.#showTotals();
  }

  /** Gives every page of steps a place around those that have one, and keeps the view still. */
  #layPages() {
    const pages = all(":scope > .chunk", this.#transcript);
    const [first, top] = [Number(pages[0].dataset.page), pages[0].getBoundingClientRect().top];
    const place = (/** @type {number} */ page) =>
      element("div", { class: "chunk", "data-page": String(page), "data-src": `/ui/sessions/${this.session}/steps?page=${page}${this.reveals ? "&reveal=true" : ""}` });
    for (let page = 0; page < first; page += 1) pages[0].before(place(page));
    for (let page = first + pages.length; page * this.#pageSteps < this.steps; page += 1) this.#transcript.append(place(page));
    if (first) this.#transcript.scrollTop += pages[0].getBoundingClientRect().top - top;
    this.#chunks.watch(this.#transcript);
  }

  #onRows() {
    if (this.#isAheadOfRows) this.#followScroll();
    this.markRows();
    this.#offerReveal();
  }

  #offerReveal() {
    if (this.reveals || this.#transcript.querySelector(".masked")) this.#root.classList.add("has-secrets");
  }

  #showTotals() {
    this.scrubber.showPosition();
    let through = this.hasChosen ? this.step : this.steps;
    // A row shows what came of its call, so the totals take that in too.
    while (this.marks[through]?.row <= this.step) through += 1;
    if (this.marks.length) showTotals(one("#panel", HTMLElement), this.marks, through);
    if (through === this.#announced) return;
    this.#announced = through;
    document.dispatchEvent(new CustomEvent("annals:step", { detail: { session: this.session, step: through } }));
  }

  /** @param {number} step */
  #pageOf(step) {
    const pages = all(":scope > .chunk", this.#transcript);
    return pages[Math.min(Math.max(Math.ceil(step / this.#pageSteps), 1), pages.length) - 1];
  }

  #currentRow() {
    return all(`[data-steps~="${this.step}"]`, this.#transcript).at(0);
  }

  /** @param {HTMLElement} row */
  async #open(row) {
    row.querySelector(":scope > details")?.toggleAttribute("open", true);
    await Promise.all(all(":scope > details > .detail > .chunk", row).map((chunk) => this.#chunks.load(chunk)));
  }

  /**
   * @param {HTMLElement} row
   * @param {string} text
   */
  async #showMatch(row, text) {
    let ranges = highlight(row, text);
    const rest = all(".load-whole", row).at(0);
    if (!ranges.length && rest) {
      await this.loadWhole(rest);
      ranges = highlight(row, text);
    }
    const inBody = ranges.find((range) => !range.startContainer.parentElement?.closest("summary"));
    if (inBody) reveal(inBody);
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const row = event.target instanceof Element ? event.target.closest("[data-steps]") : null;
    if (row instanceof HTMLElement && !row.matches(".current")) this.#choose(row);
  }

  /** When the reader scrolls the current step out of sight, the nearest one in sight takes over. */
  #followScroll() {
    this.#isAheadOfRows = false;
    if (!this.#isScrolledByHand || this.scrubber.isPlaying) return;
    const view = this.#transcript.getBoundingClientRect();
    const isInSight = (/** @type {HTMLElement | undefined} */ row) => {
      const { top = 0, bottom = 0 } = row?.getBoundingClientRect() ?? {};
      return bottom > view.top && top < view.bottom;
    };
    if (isInSight(this.#currentRow())) return;
    const inSight = all("[data-steps]", this.#transcript).filter(isInSight);
    const nearest = inSight.find((row) => parseInt(row.dataset.steps ?? "") > this.step) ?? inSight.at(-1);
    if (nearest) this.#choose(nearest);
    else this.#isAheadOfRows = true;
  }

  /**
   * Without scrolling: the reader is looking at it, and may be selecting text.
   * @param {HTMLElement} row
   */
  #choose(row) {
    [this.step, this.hasChosen] = [parseInt(row.dataset.steps ?? ""), true];
    this.markRows();
    this.#showTotals();
    clearTimeout(this.#addressTimer);
    this.#addressTimer = setTimeout(() => history.replaceState(null, "", this.address({})), ADDRESS_PAUSE_MS);
  }
}
