// The bar under a replay: the whole session at a glance, and playing it back.

import { counted, one } from "./dom.js";
import { count } from "./panel.js";

/**
 * A step without its content, as `/api/v1/sessions/ID/outline` gives it.
 * @typedef {object} Mark
 * @property {string} kind
 * @property {number} at
 * @property {number} row the step in whose row this one is shown
 * @property {string} [label]
 * @property {boolean} [failed]
 * @property {boolean} [inherited]
 * @property {{name: string, ms: number}} [tool]
 * @property {string[]} [written]
 * @property {Spent} [spent]
 * @property {Spent} [sub_agents_spent]
 * @property {string[]} [sub_agents_changed]
 */

/** @typedef {{tokens: Record<"input" | "output" | "cache_read" | "cache_write", number>, cost_usd: number, unpriced: boolean, accuracy?: "estimated" | "incomplete"}} Spent */

/** Longer waits are idle time, and are skipped; shorter ones would be a blur. */
const [MIN_GAP_MS, MAX_GAP_MS] = [400, 3000];

/** @param {Mark} mark */
export const isPrompt = (mark) => mark.kind === "prompt_submitted" || mark.kind === "message_received";

export class Scrubber {
  #replay;
  #player;
  #slider;
  #speed;
  #timer = 0;
  isPlaying = false;

  /** @param {import("./replay.js").Replay} replay */
  constructor(replay) {
    this.#replay = replay;
    this.#player = one("#player", HTMLElement);
    this.#slider = one("[type=range]", HTMLInputElement, this.#player);
    this.#speed = one("select", HTMLSelectElement, this.#player);
    this.#slider.addEventListener("input", () => replay.goTo(this.#slider.valueAsNumber, { block: "center" }));
    this.#slider.addEventListener("pointermove", (event) => this.#preview(event));
    this.#slider.addEventListener("pointerleave", () => (one("#preview", HTMLElement).hidden = true));
  }

  drawMarks() {
    const { marks } = this.#replay;
    /**
     * @param {string} kind
     * @param {(mark: Mark) => unknown} isOfKind
     * @param {string} stroke
     */
    const draw = (kind, isOfKind, stroke) => {
      const places = marks.flatMap((mark, index) => (isOfKind(mark) ? [Math.round((1000 * index) / Math.max(1, marks.length - 1))] : []));
      one(`#marks .${kind}`, SVGElement).setAttribute("d", [...new Set(places)].map((x) => `M${x} ${stroke}`).join(""));
    };
    // Many would make a solid bar, and hide the failures.
    one("#marks .prompts", SVGElement).setAttribute("opacity", marks.filter(isPrompt).length > 150 ? "0.25" : "1");
    draw("prompts", isPrompt, "-2v24");
    draw("edits", (mark) => mark.kind === "file_changed", "1v8");
    draw("failures", (mark) => mark.failed, "11v8");
  }

  showPosition() {
    const { step, steps, hasChosen } = this.#replay;
    this.#slider.max = String(Math.max(1, steps));
    this.#slider.valueAsNumber = step;
    const position = one("#position", HTMLElement);
    position.textContent = hasChosen ? `${count(Math.min(step, steps))} / ${count(steps)}` : counted(steps, "step");
    // Or the slider would change its length under the pointer.
    position.style.minWidth = `${count(steps).length + Math.max(count(steps).length + 2, 5)}ch`;
  }

  /** @param {boolean} [shouldPlay] */
  play(shouldPlay = !this.isPlaying) {
    clearTimeout(this.#timer);
    this.isPlaying = shouldPlay;
    const button = one("[data-action=play]", HTMLElement, this.#player);
    button.ariaPressed = String(shouldPlay);
    one("use", SVGElement, button).setAttribute("href", shouldPlay ? "#i-pause" : "#i-play");
    this.#replay.markRows();
    if (shouldPlay) this.#playFrom(this.#replay.neighbour(1) ? this.#replay.step : 1);
  }

  /** @param {1 | -1} direction */
  changeSpeed(direction) {
    this.#speed.selectedIndex = Math.min(Math.max(this.#speed.selectedIndex + direction, 0), this.#speed.length - 1);
  }

  stop() {
    clearTimeout(this.#timer);
    this.isPlaying = false;
  }

  /** @param {number} step */
  async #playFrom(step) {
    const replay = this.#replay;
    await Promise.all([replay.goTo(step, { block: "center" }), replay.outlined]);
    const next = replay.neighbour(1);
    clearTimeout(this.#timer);
    if (!this.isPlaying) return;
    if (!next) {
      replay.goTo(replay.steps);
      return this.play(false);
    }
    const gap = Math.min(Math.max(replay.marks[next - 1].at - replay.marks[replay.step - 1].at, MIN_GAP_MS), MAX_GAP_MS);
    // From wherever the reader has scrubbed to by then.
    this.#timer = setTimeout(() => this.#playFrom(replay.neighbour(1) ?? replay.step), gap / Number(this.#speed.value));
  }

  /** @param {PointerEvent} event */
  #preview({ offsetX }) {
    const { marks } = this.#replay;
    const share = Math.min(Math.max(offsetX / this.#slider.clientWidth, 0), 1);
    const step = 1 + Math.round(share * (marks.length - 1));
    const preview = one("#preview", HTMLElement);
    preview.hidden = !marks.length;
    preview.textContent = [count(step), marks.slice(0, step).findLast(isPrompt)?.label].filter(Boolean).join(" · ");
    preview.style.left = `${100 * share}%`;
    preview.style.translate = `${-100 * share}%`;
  }
}
