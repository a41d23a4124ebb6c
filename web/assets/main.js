// Wires the parts together, and says what each action does.

import { allowAlerts, refreshOverview } from "./attention.js";
import "./audit.js";
import "./charts.js";
import { Chunks } from "./chunks.js";
import "./diagnostics.js";
import { all, markCurrent, one, report, serially, toast } from "./dom.js";
import "./files.js";
import { actionOf } from "./keys.js";
import "./library.js";
import { startLive } from "./live.js";
import { startNavigation, visit } from "./navigation.js";
import { signAddresses } from "./page-key.js";
import { Palette } from "./palette.js";
import { refreshPresence } from "./presence.js";
import { Replay } from "./replay.js";
import { dockedWorkers, refreshDock } from "./runs.js";
import { isPrompt } from "./scrubber.js";
import { Sidebar } from "./sidebar.js";
import "./team.js";

/** A session stops counting as running by the clock alone, of which no event tells. */
const STATUS_CHECK_MS = 60_000;
const REPORT_PAUSE_MS = 1000;

const sidebar = new Sidebar();
const palette = new Palette();
/** @type {Replay | undefined} */
let replay;
/** @type {Chunks | undefined} */
let hits;
let position = Number(one("main", HTMLElement).dataset.position);

/** @type {Record<string, (source: HTMLElement) => unknown>} */
const everywhere = {
  palette: () => palette.open(),
  find: () => palette.open(),
  help: () => one("#help", HTMLDialogElement).showModal(),
  "next-step": () => focusHit(1),
  "previous-step": () => focusHit(-1),
  filter: () => sidebar.focusFilter(),
  newest: (button) => sidebar.showNewest(button),
  "allow-alerts": allowAlerts,
  usage: () => visit("/usage"),
  sidebar: () => document.body.classList.toggle("sidebar-toggled"),
  "next-session": () => sidebar.move(1),
  "previous-session": () => sidebar.move(-1),
  copy: (button) => copy(button.dataset.text ?? ""),
  theme: () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  },
};

/** @type {Record<string, (replay: Replay, source: HTMLElement) => unknown>} */
const inReplay = {
  "next-step": (shown) => shown.move(1),
  "previous-step": (shown) => shown.move(-1),
  "next-prompt": (shown) => shown.move(1, isPrompt),
  "previous-prompt": (shown) => shown.move(-1, isPrompt),
  "first-step": (shown) => shown.goTo(1, { takesFocus: true }),
  "last-step": (shown) => shown.goTo(shown.steps, { takesFocus: true }),
  "go-to": (shown, button) => shown.goTo(Number(button.dataset.step), { block: "center", opens: true, takesFocus: true }),
  "copy-link": (shown) => copy(shown.link),
  "toggle-row": (shown) => shown.toggleRow(),
  "load-whole": (shown, button) => shown.loadWhole(button),
  play: (shown) => shown.outlined.then(() => shown.scrubber.play()),
  faster: (shown) => shown.scrubber.changeSpeed(1),
  slower: (shown) => shown.scrubber.changeSpeed(-1),
  reasoning: (shown) => shown.showReasoning(),
  panel: () => document.body.classList.toggle("panel-toggled"),
  find: (shown) => shown.find.open(),
  "find-next": (shown) => shown.find.move(1),
  "find-previous": (shown) => shown.find.move(-1),
  "find-close": (shown) => shown.find.close(),
  reveal: (shown) => visit(shown.address(shown.reveals ? {} : { reveal: "true" }), { history: "replace" }),
  fork: (shown) => visit(`/new?fork=${shown.session}&step=${shown.forkStep}`),
  star: (shown) => shown.header.toggle("star", "starred"),
  archive: (shown) => shown.header.toggle("archive", "archived"),
  rename: (shown) => shown.header.rename(() => shown.focus()),
};

/** @param {string} text */
async function copy(text) {
  await navigator.clipboard.writeText(text);
  toast("Copied");
}

/** @param {1 | -1} direction */
function focusHit(direction) {
  const links = all("a.hit");
  links[links.findIndex((link) => link === document.activeElement) + direction]?.focus();
}

/**
 * @param {Event} event
 * @param {string | undefined} name
 * @param {HTMLElement} source
 */
function perform(event, name = "", source) {
  const shown = replay;
  const action = shown && inReplay[name] ? () => inReplay[name](shown, source) : everywhere[name];
  if (!action) return;
  event.preventDefault();
  Promise.resolve(action(source)).catch(report);
}

/**
 * @param {HTMLElement} main
 * @param {boolean} quietly
 * @param {number} [scrollTop] where the reader had been
 */
function arrive(main, quietly, scrollTop = 0) {
  const page = main.dataset.page ?? "";
  replay?.stop();
  hits?.stop();
  document.dispatchEvent(new CustomEvent("annals:page", { detail: { page, quietly } }));
  replay = page === "replay" ? new Replay() : undefined;
  hits = page === "search" || page === "audit" ? new Chunks(main) : undefined;
  // A reload, the back button or a copied address must not show secrets again.
  const here = new URL(location.href);
  if (here.searchParams.has("reveal")) {
    here.searchParams.delete("reveal");
    history.replaceState(null, "", here);
  }
  hits?.scrollTo(scrollTop);
  markCurrent(all(".top nav a"), (link) => Boolean(link.dataset.section?.includes(page)));
  sidebar.show(replay?.session ?? "", replay?.header.parent ?? "").catch(report);
  if (quietly) return;
  if (replay && document.activeElement?.matches("body, main")) replay.focus();
  if (matchMedia("(width < 900px)").matches) document.body.classList.remove("sidebar-toggled");
  // An update may have come while the page was on its way.
  if (Number(main.dataset.position) < position) {
    replay?.refresh();
    refreshOverview();
  }
}

const refreshReport = serially(async () => {
  const main = one("main", HTMLElement);
  const isInUse = main.querySelector("input:focus, a:focus-visible, dialog[open]");
  const isLive = ["home", "usage", "diagnostics", "failure"].includes(main.dataset.page ?? "") || main.querySelector("[data-live]");
  if (!isLive || isInUse || document.querySelector("dialog.question")) return;
  await visit(location.href, { history: "replace", quietly: true });
  await new Promise((done) => setTimeout(done, REPORT_PAUSE_MS));
});

/** Any pane may hold erased text, so the page is made again, until one is newer than the erasure. */
const dropErased = serially(async () => {
  const erasedBy = position;
  palette.refresh();
  const isStale = () => Number(one("main", HTMLElement).dataset.position) < erasedBy;
  while (isStale()) {
    await visit(replay?.address({}) ?? location.href, { history: "replace", quietly: true, afterErasure: true });
    if (isStale()) await new Promise((done) => setTimeout(done, REPORT_PAUSE_MS));
  }
});

/** @param {EventTarget | null} [kept] inside the one to leave open */
function closePopUps(kept) {
  for (const popUp of all(".pop-up[open]")) {
    if (kept instanceof Element && popUp.contains(kept) && !kept.closest("a")) continue;
    if (popUp.contains(document.activeElement)) popUp.querySelector("summary")?.focus();
    popUp.removeAttribute("open");
  }
}

document.addEventListener("keydown", (event) => event.key === "Escape" && closePopUps());
document.addEventListener("click", (event) => closePopUps(event.target));
document.addEventListener("focusin", ({ target }) => target instanceof Element && !target.closest(".pop-up") && closePopUps());
document.addEventListener("keydown", (event) => perform(event, actionOf(event), document.body));
// Firefox opens a summary when Space comes up, whatever became of its going down.
document.addEventListener("keyup", (event) => actionOf(event) === "play" && replay && event.preventDefault());
document.addEventListener("click", (event) => {
  const source = event.target instanceof Element ? event.target.closest("[data-action]") : null;
  // After a click with the mouse, the keys go back to the replay.
  const isControl = event.target instanceof Element && event.target.closest("#replay :is(button, .toggle)");
  if (event.detail && isControl) setTimeout(() => document.activeElement?.matches("button, [type=checkbox]") && replay?.focus());
  if (source instanceof HTMLElement) perform(event, source.dataset.action, source);
});
signAddresses();
startNavigation(arrive);
arrive(one("main", HTMLElement), false);
startLive(position, (sessions, reached) => {
  position = reached;
  sidebar.refresh();
  refreshReport();
  refreshOverview();
  refreshPresence(sessions);
  const shown = [replay?.session, ...all(".embedded > .chunk").map((chunk) => chunk.dataset.src)];
  if (!sessions || sessions.some((changed) => shown.some((address) => address?.includes(changed)))) replay?.refresh();
  else if (sessions.some((changed) => dockedWorkers().includes(changed))) refreshDock();
}, dropErased);
setInterval(() => {
  if (document.hidden) return;
  refreshOverview();
  if (!document.querySelector("[data-status=running], [data-status=waiting], .badge.running")) return;
  sidebar.refresh();
  replay?.header.refresh().catch(report);
}, STATUS_CHECK_MS);
