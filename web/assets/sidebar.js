// The list of sessions: its filters, its pieces, and moving through it by key.

import { Chunks } from "./chunks.js";
import { all, element, filledFields, markCurrent, one, report, serially } from "./dom.js";
import { visit } from "./navigation.js";

const TYPING_PAUSE_MS = 150;
const REFRESH_PAUSE_MS = 250;

export class Sidebar {
  #form = one("#sidebar-form", HTMLFormElement);
  #list = one("#session-list", HTMLElement);
  #chunks = new Chunks(this.#list, () => this.#markCurrent());
  #current = "";

  /** Brings what is on show up to date. An import changes it faster than anyone can read. */
  refresh = serially(async () => {
    await this.#chunks.refresh(".chunk");
    await new Promise((done) => setTimeout(done, REFRESH_PAUSE_MS));
  });

  constructor() {
    const group = one("[name=group]", HTMLSelectElement, this.#form);
    group.value = localStorage.getItem("group") ?? group.value;
    let timer = 0;
    this.#form.addEventListener("input", ({ target }) => {
      localStorage.setItem("group", group.value);
      clearTimeout(timer);
      timer = setTimeout(() => {
        this.#restart();
        if (target === group) this.show(this.#current, "").catch(report);
      }, TYPING_PAUSE_MS);
    });
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#form.addEventListener("keydown", (event) => {
      if (!(event.target instanceof HTMLInputElement) || event.isComposing) return;
      if (event.key === "ArrowDown" || event.key === "Enter") all("a.session, summary", this.#list).at(0)?.focus();
      else if (event.key === "Escape" && !event.target.value) one("main", HTMLElement).focus();
      else return;
      event.preventDefault();
    });
    this.#restart();
  }

  /**
   * Marks a session and brings it into view, wherever in the list it is.
   * @param {string} session the one on show, or ""
   * @param {string} parent its parent, or ""
   */
  async show(session, parent) {
    this.#current = session;
    this.#markCurrent();
    if (!session) return;
    if (!this.#currentLink()) await Promise.all(all(":scope > .chunk:first-child", this.#list).map((chunk) => this.#chunks.load(chunk)));
    const siblings = document.getElementById(`under-${parent}`);
    if (siblings) await this.#chunks.load(one(".chunk", HTMLElement, siblings));
    const isAtEdge = this.#list.querySelector(".newer ~ a.session") === this.#currentLink();
    if (session === this.#current && (isAtEdge || !this.#currentLink())) await this.#seek(session);
    const link = session === this.#current ? this.#currentLink() : null;
    for (let group = link?.closest("details"); group; group = group.parentElement?.closest("details")) group.open = true;
    link?.scrollIntoView({ block: "nearest" });
  }

  focusFilter() {
    if (!this.#form.offsetWidth) document.body.classList.toggle("sidebar-toggled");
    one("[name=title]", HTMLInputElement, this.#form).focus();
  }

  /** @param {1 | -1} direction */
  move(direction) {
    const links = all("a.session", this.#list).filter((link) => !link.closest("details:not([open])"));
    const index = links.findIndex((link) => link === this.#currentLink());
    const link = links[index < 0 ? 0 : index + direction];
    if (!link) return;
    // At once, so that a second press goes on from here even if the page has yet to arrive.
    this.show(link.id.replace("session-", ""), "").catch(report);
    visit(link.getAttribute("href") ?? "/");
  }

  /** @param {HTMLElement} button in the piece that starts further down */
  async showNewest(button) {
    const chunk = button.closest(".chunk");
    if (!(chunk instanceof HTMLElement)) return;
    chunk.dataset.src = button.dataset.src;
    await this.#chunks.reload(chunk);
    chunk.scrollIntoView({ block: "start" });
    all("a.session", chunk).at(0)?.focus({ preventScroll: true });
  }

  #address() {
    return `${this.#form.getAttribute("action")}?${filledFields(this.#form)}`;
  }

  #restart() {
    this.#form.classList.toggle("filtered", all(".field input", this.#form).some((field) => field instanceof HTMLInputElement && field.value));
    const first = element("div", { class: "chunk", "data-src": this.#address() });
    this.#list.replaceChildren(first);
    this.#chunks.watch(this.#list);
    // Even while hidden, since the keys move through it.
    this.#chunks.load(first);
  }

  /**
   * Has the server start the list near `session`, and opens the groups that lead to it.
   * @param {string} session
   */
  async #seek(session) {
    const first = one(".chunk", HTMLElement, this.#list);
    first.dataset.src = `${this.#address()}&find=${session}`;
    await this.#chunks.reload(first);
    const inner = (/** @type {HTMLElement} */ outer) => all(`.chunk[data-src*="find=${session}"]`, outer).at(0);
    for (let chunk = inner(first); chunk; chunk = inner(chunk)) await this.#chunks.load(chunk);
  }

  #currentLink() {
    return document.getElementById(`session-${this.#current}`);
  }

  #markCurrent() {
    const link = this.#currentLink();
    markCurrent([...all("a[aria-current]", this.#list), ...(link ? [link] : [])], (candidate) => candidate === link);
  }
}
