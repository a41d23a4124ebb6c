// The side panel: what a session and its sub-agents had spent and done by the current step.

import { element } from "./dom.js";

/** @typedef {import("./scrubber.js").Mark} Mark */
/** @typedef {import("./scrubber.js").Spent} Spent */

const MAX_FILES = 60;
const NUMBER = new Intl.NumberFormat("en-US");
const DOLLARS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
/** What a model cannot have done for nothing. */
const ANSWERS = ["assistant_spoke", "reasoning_noted", "tool_called"];

/**
 * @param {HTMLElement} panel
 * @param {Mark[]} marks
 * @param {number} step
 */
export function showTotals(panel, marks, step) {
  /** @type {Map<string, {ms: number, calls: number}>} */
  const tools = new Map();
  /** @type {Map<string, {step: number, times: number}>} */
  const files = new Map();
  let failures = 0;

  const past = marks.slice(0, step);
  const own = past.filter((mark) => !mark.inherited);
  /** @param {Mark} mark */
  const changedBy = (mark) => (mark.kind === "file_changed" && mark.label && !mark.inherited ? [mark.label] : (mark.written ?? []));
  const ownFiles = new Set(own.flatMap(changedBy));
  for (const [index, mark] of past.entries()) {
    for (const path of changedBy(mark).concat(mark.sub_agents_changed ?? [])) files.set(path, { step: index + 1, times: (files.get(path)?.times ?? 0) + 1 });
  }
  for (const mark of own) {
    if (mark.tool) {
      const { ms, calls } = tools.get(mark.tool.name) ?? { ms: 0, calls: 0 };
      tools.set(mark.tool.name, { ms: ms + mark.tool.ms, calls: calls + 1 });
    }
    if (mark.failed) failures += 1;
  }

  const byTime = [...tools].sort(([, a], [, b]) => b.ms - a.ms);
  const latestFiles = [...files].sort(([, a], [, b]) => b.step - a.step).slice(0, MAX_FILES);
  const [ownSpent, delegated] = [own.flatMap((mark) => mark.spent ?? []), past.flatMap((mark) => mark.sub_agents_spent ?? [])];
  const [itself, whole] = [sum(ownSpent), sum(ownSpent.concat(delegated))];
  const isOwnUnknown = !itself.hasTokens && own.some((mark) => ANSWERS.includes(mark.kind));
  const isUnknown = isOwnUnknown && !whole.hasTokens;
  if (isOwnUnknown) whole.more = "+";
  const { tokens, about, more } = whole;
  const used = (/** @type {number} */ number) => (isUnknown ? "unknown" : about + count(number) + more);
  const caveats = isUnknown
    ? [marks.slice(step).some((mark) => mark.spent) ? "Usage is reported at a later step." : "The agent recorded no usage."]
    : [about && "The agent rounded or estimated its usage.", more && "Some usage was not recorded."];
  const none = () => element("p", { class: "faint" }, "None yet");
  panel.replaceChildren(
    element("h2", {}, step >= marks.length ? "Whole session" : `Up to step ${count(step)}`),
    element("p", { class: "cost" }, isUnknown ? "unknown" : dollars(whole)),
    ...(delegated.length ? [entry("Own share", isOwnUnknown ? "unknown" : dollars(itself)), entry("Sub-agents", sum(delegated).hasTokens ? dollars(sum(delegated)) : "unknown")] : []),
    ...caveats.filter(Boolean).map((caveat) => element("p", { class: "caveat faint" }, caveat)),
    entry("Elapsed", own.length > 1 ? measured((own.at(-1)?.at ?? 0) - (own[0]?.at ?? 0)) : duration(0)),
    entry("Prompts", count(own.filter((mark) => mark.kind === "prompt_submitted").length)),
    entry("Failures", count(failures)),
    element("h2", {}, "Tokens"),
    entry("Input", used(tokens.input)),
    entry("Output", used(tokens.output)),
    entry("Cache read", used(tokens.cache_read)),
    entry("Cache write", used(tokens.cache_write)),
    element("h2", {}, "Time per tool"),
    ...(tools.size ? [] : [none()]),
    ...byTime.map(([name, { ms, calls }]) => {
      const row = entry(`${name} × ${count(calls)}`, measured(ms));
      row.append(element("progress", { class: "share-bar", value: String(ms / (byTime[0][1].ms || 1)), "aria-hidden": "true" }));
      return row;
    }),
    element("h2", {}, files.size ? `Files changed (${count(files.size)})` : "Files changed"),
    ...(files.size ? [] : [none()]),
    ...(files.size > ownFiles.size ? [element("p", { class: "faint" }, `${count(ownFiles.size)} by this session, ${count(files.size - ownFiles.size)} more by sub-agents`)] : []),
    ...latestFiles.map(([path, { step: last, times }]) =>
      element("button", { class: "entry", type: "button", title: path, "data-file": path, "data-action": "go-to", "data-step": String(last) },
        element("span", {}, path.split(/[/\\]/).at(-1) ?? path), element("span", { class: "faint" }, times > 1 ? `× ${times}` : "")),
    ),
  );
}

/**
 * @param {string} name
 * @param {string} value
 */
function entry(name, value) {
  return element("div", { class: "entry" }, element("span", {}, name), element("span", {}, value));
}

/** @param {number} number */
export function count(number) {
  return NUMBER.format(number);
}

/**
 * `about` is the sign of an estimate and `more` that of use that was not recorded, or "".
 * @param {Spent[]} all
 */
function sum(all) {
  const tokens = { input: 0, output: 0, cache_read: 0, cache_write: 0 };
  for (const spent of all) {
    for (const kind of /** @type {const} */ (["input", "output", "cache_read", "cache_write"])) tokens[kind] += spent.tokens[kind];
  }
  return {
    tokens,
    hasTokens: Object.values(tokens).some(Boolean),
    usd: all.reduce((usd, spent) => usd + spent.cost_usd, 0),
    isPartial: all.some((spent) => spent.unpriced),
    about: all.some((spent) => spent.accuracy === "estimated") ? "~" : "",
    more: all.some((spent) => spent.accuracy === "incomplete") ? "+" : "",
  };
}

/** @param {ReturnType<typeof sum>} spent */
function dollars({ usd, isPartial, about, more }) {
  if (isPartial && !usd) return "unpriced";
  const amount = usd > 0 && usd < 0.005 ? "<$0.01" : DOLLARS.format(usd);
  return about + amount + (isPartial ? "+" : more);
}

/**
 * Steps that have no time of their own share one, so no time at all means that it was not recorded.
 * @param {number} ms
 */
function measured(ms) {
  return ms > 0 ? duration(ms) : "unknown";
}

/** @param {number} ms */
function duration(ms) {
  const seconds = Math.max(0, ms) / 1000;
  const two = (/** @type {number} */ part) => String(Math.floor(part % 60)).padStart(2, "0");
  if (seconds < 60) return `${seconds < 10 ? seconds.toFixed(1) : Math.floor(seconds)}s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)}m ${two(seconds)}s` : `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}
