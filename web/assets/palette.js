// The search palette.

import { all, element, one, request, withCode } from "./dom.js";

const TYPING_PAUSE_MS = 70;

export class Palette {
  #dialog = one("#palette", HTMLDialogElement);
  #input = one("input", HTMLInputElement, this.#dialog);
  #results = one("#palette-results", HTMLElement);
  #underWay = new AbortController();
  #searching = Promise.resolve();
  #chosen = 0;

  constructor() {
    this.#input.addEventListener("input", () => (this.#searching = this.#search(TYPING_PAUSE_MS)));
    this.#input.addEventListener("keydown", async (event) => {
      if (event.isComposing) return;
      if (event.key === "ArrowDown" || event.key === "ArrowUp") {
        event.preventDefault();
        this.#choose(this.#chosen + (event.key === "ArrowDown" ? 1 : -1));
      } else if (event.key === "Enter") {
        event.preventDefault();
        // What was typed, and not the results still on show for its first letters.
        await this.#searching;
        all("a", this.#results)[this.#chosen]?.click();
      }
    });
    this.#results.addEventListener("click", () => this.#dialog.close());
  }

  open() {
    if (this.#dialog.open) return this.#dialog.close();
    this.#dialog.showModal();
    this.#input.select();
    this.#searching = this.#search(0);
  }

  /** Drops results that may no longer be true. */
  refresh() {
    this.#results.replaceChildren();
    if (this.#dialog.open) this.#searching = this.#search(0);
  }

  /** @param {number} pause */
  async #search(pause) {
    this.#underWay.abort();
    const { signal } = (this.#underWay = new AbortController());
    await new Promise((done) => setTimeout(done, pause));
    try {
      const response = await request(`/ui/palette?${new URLSearchParams({ q: this.#input.value })}`, { signal });
      this.#results.innerHTML = await response.text();
      this.#choose(0);
    } catch (error) {
      if (!signal.aborted && error instanceof Error) this.#results.replaceChildren(element("p", { class: "note" }, ...withCode(error.message)));
    }
  }

  /** @param {number} index */
  #choose(index) {
    const options = all("a", this.#results);
    this.#chosen = (index + options.length) % options.length || 0;
    options.forEach((option, place) => {
      option.id = `option-${place}`;
      option.ariaSelected = String(place === this.#chosen);
    });
    this.#input.setAttribute("aria-activedescendant", `option-${this.#chosen}`);
    options[this.#chosen]?.scrollIntoView({ block: "nearest" });
  }
}
