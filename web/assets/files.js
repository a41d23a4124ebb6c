// The replay's file pane: a file as it was at the current step.

import { element, request, serially } from "./dom.js";

/** @typedef {{path: string, name: string, steps: number[]}} TouchedFile */

/** @type {FilePane | undefined} */
let pane;
let step = 0;

class FilePane {
  #replay;
  /** @type {TouchedFile[]} */
  #files = [];
  /** The length of the session when its files were listed. */
  #listedAt = "";
  #html = "";
  /** The path on show, or none to follow whichever file was changed last. */
  #chosen;
  #latest = new Option("", "");
  #select = /** @type {HTMLSelectElement} */ (element("select", { "aria-label": "File" }));
  #blame = element("a", { hidden: "" }, "Blame");
  #body = element("div", { tabindex: "0" });
  #root;
  /** Requests do not pile up behind a moving scrubber. */
  refresh = serially(() => this.#load());

  /**
   * @param {HTMLElement} replay
   * @param {string} path
   */
  constructor(replay, path) {
    this.#replay = replay;
    this.#chosen = path;
    const changes = element("a", { href: `/sessions/${replay.dataset.session}/diff` }, "All changes");
    this.#root = element("section", { id: "file-pane", "aria-label": "File at the current step" }, element("header", {}, this.#select, this.#blame, changes), this.#body);
    this.#select.addEventListener("change", () => this.choose(this.#select.value));
    replay.append(this.#root);
  }

  /** @param {string} path */
  choose(path) {
    this.#replay.dataset.shownFile = this.#chosen = path;
    this.refresh();
  }

  close() {
    delete this.#replay.dataset.shownFile;
    this.#root.remove();
  }

  async #load() {
    const { session, steps = "", reveal = "" } = this.#replay.dataset;
    if (!step || !this.#root.isConnected) return;
    if (this.#listedAt !== steps) {
      this.#list(await (await request(`/api/v1/sessions/${session}/files`)).json());
      this.#listedAt = steps;
    }
    const [at, chosen] = [step, this.#find(this.#chosen)];
    const lastChange = (/** @type {TouchedFile} */ file) => file.steps.findLast((changed) => changed <= at) ?? 0;
    const latest = this.#files.filter(lastChange).sort((a, b) => lastChange(b) - lastChange(a)).at(0);
    const path = (chosen ?? latest)?.path;
    this.#latest.text = latest ? `Latest change: ${latest.name}` : "Latest change";
    this.#select.value = chosen?.path ?? "";
    this.#blame.hidden = !path;
    if (path) {
      this.#blame.setAttribute("href", `/blame?${new URLSearchParams({ path })}`);
      const query = new URLSearchParams({ path, step: String(at), reveal });
      this.#show(await (await request(`/ui/sessions/${session}/file?${query}`)).text());
    } else {
      this.#show(element("p", { class: "note" }, "No file has been changed yet.").outerHTML);
    }
  }

  /** @param {TouchedFile[]} files */
  #list(files) {
    this.#files = files;
    const groups = [["Changed", files.filter((file) => file.steps.length)], ["Only read", files.filter((file) => !file.steps.length)]];
    const options = /** @type {[string, TouchedFile[]][]} */ (groups)
      .filter(([, members]) => members.length)
      .map(([label, members]) => element("optgroup", { label }, ...members.map(({ name, path }) => new Option(name, path))));
    this.#select.replaceChildren(this.#latest, ...options);
  }

  /** @param {string} given as a step or a link spells it */
  #find(given) {
    const path = given.replaceAll("\\", "/");
    return this.#files.find((file) => file.path === path) ?? this.#files.find((file) => file.name === path);
  }

  /** @param {string} html from our server */
  #show(html) {
    if (html === this.#html) return;
    this.#body.innerHTML = this.#html = html;
    const line = this.#body.querySelector(".latest");
    if (!(line instanceof HTMLElement)) return;
    const { scrollTop, clientHeight } = this.#body;
    if (line.offsetTop < scrollTop || line.offsetTop > scrollTop + clientHeight * 0.9) this.#body.scrollTop = line.offsetTop - clientHeight / 3;
  }
}

/** @param {string | undefined} path the file to show; empty for the latest, and none to close the pane */
function show(path) {
  const replay = document.getElementById("replay");
  if (replay && path !== undefined) {
    (pane ??= new FilePane(replay, path)).choose(path);
  } else {
    pane?.close();
    pane = undefined;
  }
  document.getElementById("show-files")?.setAttribute("aria-pressed", String(Boolean(pane)));
}

document.addEventListener("annals:page", () => {
  step = 0;
  show(undefined);
  const button = element("button", { id: "show-files", type: "button", title: "Show the files as they were at this step" }, "Files");
  button.addEventListener("click", () => show(pane ? undefined : ""));
  document.querySelector("#player > :last-child")?.before(button);
  show(new URLSearchParams(location.search).get("file") ?? undefined);
});
document.addEventListener("annals:step", (event) => {
  step = /** @type {CustomEvent<{step: number}>} */ (event).detail.step;
  pane?.refresh();
});
document.addEventListener("click", ({ target }) => {
  const file = target instanceof Element ? target.closest("[data-file]") : null;
  if (file instanceof HTMLElement) show(file.dataset.file);
});
