// The header of a replay: starring, renaming and archiving.

import { element, one, patch, remember, report, request, sendJson } from "./dom.js";

export class Header {
  #session;
  #query;
  #header = one("#session-header", HTMLElement);

  /**
   * @param {string} session
   * @param {boolean} reveals whether secrets are on show
   */
  constructor(session, reveals) {
    this.#session = session;
    this.#query = reveals ? "?reveal=true" : "";
    remember(this.#header);
  }

  /** The session's parent, or "". */
  get parent() {
    return one("#headline", HTMLElement, this.#header).dataset.parent ?? "";
  }

  async refresh() {
    const html = await (await request(`/ui/sessions/${this.#session}/header${this.#query}`)).text();
    if (!this.#header.querySelector("input")) patch(this.#header, html);
  }

  /**
   * @param {"star" | "archive"} button
   * @param {"starred" | "archived"} field
   */
  toggle(button, field) {
    return this.#change({ [field]: one(`#${button}`, HTMLElement).ariaPressed !== "true" });
  }

  /** @param {() => void} onDone */
  rename(onDone) {
    const heading = this.#header.querySelector("h1");
    if (!heading) return;
    const input = /** @type {HTMLInputElement} */ (
      element("input", { type: "text", value: heading.title, maxlength: "200", "aria-label": "Title", title: "Enter saves, and Escape cancels", placeholder: "Empty for the recorded title" })
    );
    const close = () => {
      input.onblur = null;
      input.replaceWith(heading);
    };
    // Only Enter saves. A half-typed title waits while the focus is elsewhere.
    input.onblur = () => input.value === heading.title && close();
    input.onkeydown = (event) => {
      if (event.key !== "Escape" && (event.key !== "Enter" || event.isComposing)) return;
      event.preventDefault();
      close();
      if (event.key === "Enter" && input.value !== heading.title) this.#change({ title: input.value });
      onDone();
    };
    heading.replaceWith(input);
    input.focus();
    input.select();
  }

  /** @param {object} changes */
  async #change(changes) {
    await sendJson("PATCH", `/api/v1/sessions/${this.#session}`, changes).then(() => this.refresh()).catch(report);
  }
}
