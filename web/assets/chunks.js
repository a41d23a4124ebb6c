// Long lists, a piece at a time: a `.chunk` is fetched when it comes near, and emptied when it is
// far away, so the page stays small however far one scrolls.

import { all, element, patch, remember, request, withCode } from "./dom.js";

const LOAD_WITHIN = "150% 0px";
const KEEP_WITHIN = "1200% 0px";

export class Chunks {
  /** @type {WeakMap<HTMLElement, Promise<void>>} */
  #loading = new WeakMap();
  /** @type {Set<HTMLElement>} */
  #near = new Set();
  #scroller;
  #onLoad;
  #loader;
  #unloader;

  /**
   * @param {HTMLElement} scroller
   * @param {(chunk: HTMLElement) => void} [onLoad]
   */
  constructor(scroller, onLoad = () => {}) {
    this.#scroller = scroller;
    this.#onLoad = onLoad;
    this.#loader = observer(scroller, LOAD_WITHIN, (chunk, isNear) => {
      if (isNear) this.#near.add(chunk);
      else this.#near.delete(chunk);
      if (isNear && isShown(chunk)) this.load(chunk);
    });
    this.#unloader = observer(scroller, KEEP_WITHIN, (chunk, isKept) => isKept || this.#unload(chunk));
    all(".chunk:not(:empty)", scroller).forEach(remember);
    this.watch(scroller);
  }

  /**
   * Takes on the chunks that have been put in `container`.
   * @param {HTMLElement} container
   */
  watch(container) {
    for (const chunk of all(".chunk", container)) this.#watchOne(chunk);
  }

  /**
   * Resolves once `chunk` holds its piece, or says why it cannot.
   * @param {HTMLElement} chunk
   * @returns {Promise<void>}
   */
  load(chunk) {
    return this.#loading.get(chunk) ?? (chunk.classList.contains("loaded") ? Promise.resolve() : this.reload(chunk));
  }

  /**
   * @param {HTMLElement} chunk
   * @returns {Promise<void>}
   */
  reload(chunk) {
    /** @type {Promise<void>} */
    const loading = this.#fetch(chunk, () => this.#loading.get(chunk) === loading).finally(() => {
      if (this.#loading.get(chunk) !== loading) return;
      this.#loading.delete(chunk);
      chunk.ariaBusy = null;
    });
    chunk.ariaBusy = "true";
    this.#loading.set(chunk, loading);
    return loading;
  }

  /**
   * Fetches again what is loaded or has failed to.
   * @param {string} selector
   */
  async refresh(selector) {
    const chunks = all(selector, this.#scroller);
    await Promise.all(chunks.filter((chunk) => chunk.matches(".loaded") || (this.#near.has(chunk) && isShown(chunk))).map((chunk) => this.reload(chunk)));
  }

  /**
   * Loads as much of a list as it takes to scroll that far.
   * @param {number} top
   */
  async scrollTo(top) {
    while (this.#scroller.isConnected && this.#scroller.scrollTop < top - 1) {
      const last = all(".chunk", this.#scroller).at(-1);
      if (!last || last.matches(".loaded")) return;
      await this.load(last);
      if (!last.matches(".loaded")) return;
      this.#scroller.scrollTop = top;
    }
  }

  stop() {
    this.#loader.disconnect();
    this.#unloader.disconnect();
  }

  /** @param {HTMLElement} chunk */
  #watchOne(chunk) {
    this.#loader.observe(chunk);
    this.#unloader.observe(chunk);
  }

  /**
   * @param {HTMLElement} chunk
   * @param {() => boolean} isLatest
   */
  async #fetch(chunk, isLatest) {
    try {
      const response = await request(chunk.dataset.src ?? "");
      const html = await response.text();
      if (!isLatest()) return;
      patch(chunk, html);
      chunk.classList.add("loaded");
      chunk.style.height = "";
      this.#link(chunk, response.headers.get("annals-next"));
      this.watch(chunk);
      this.#onLoad(chunk);
    } catch (error) {
      if (!isLatest() || chunk.matches(".loaded")) return;
      const retry = element("button", { type: "button" }, "Try again");
      retry.onclick = () => this.reload(chunk);
      chunk.replaceChildren(element("p", { class: "note", role: "alert" }, ...withCode(`${error instanceof Error ? error.message : error} `), retry));
    }
  }

  /**
   * Keeps the chunk after `chunk` in step with where the server says that the list goes on.
   * @param {HTMLElement} chunk
   * @param {string | null} next
   */
  #link(chunk, next) {
    const follower = chunk.nextElementSibling;
    const isLinked = follower instanceof HTMLElement && follower.matches(".linked");
    if (!next) {
      while (chunk.nextElementSibling?.matches(".linked")) chunk.nextElementSibling.remove();
    } else if (!isLinked) {
      const added = element("div", { class: "chunk linked", "data-src": next });
      chunk.after(added);
      this.#watchOne(added);
    } else if (follower.dataset.src !== next) {
      follower.dataset.src = next;
      if (follower.matches(".loaded")) this.reload(follower);
    }
  }

  /** @param {HTMLElement} chunk */
  #unload(chunk) {
    if (!chunk.isConnected) {
      this.#loader.unobserve(chunk);
      this.#unloader.unobserve(chunk);
    }
    const isInUse = chunk.contains(document.activeElement) || chunk.querySelector(".current, details[open]");
    if (!chunk.matches(".loaded") || !chunk.offsetHeight || !isShown(chunk) || isInUse) return;
    chunk.style.height = `${chunk.getBoundingClientRect().height}px`;
    chunk.classList.remove("loaded");
    chunk.replaceChildren();
  }
}

/** @param {HTMLElement} chunk */
function isShown(chunk) {
  return !chunk.closest("details:not([open])");
}

/**
 * @param {HTMLElement} root
 * @param {string} rootMargin
 * @param {(chunk: HTMLElement, isWithin: boolean) => unknown} onCross
 */
function observer(root, rootMargin, onCross) {
  return new IntersectionObserver(
    (entries) => entries.forEach(({ target, isIntersecting }) => target instanceof HTMLElement && onCross(target, isIntersecting)),
    { root, rootMargin },
  );
}
