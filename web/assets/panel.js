// The side panel: what a session had spent and done by the current step.

import { element } from "./dom.js";

/** @typedef {import("./scrubber.js").Mark} Mark */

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
  const tokens = { input: 0, output: 0, cache_read: 0, cache_write: 0 };
  /** @type {Map<string, {ms: number, calls: number}>} */
  const tools = new Map();
  /** @type {Map<string, {step: number, times: number}>} */
  const files = new Map();
  let [cost, unpriced, failures] = [0, false, 0];
  const doubts = new Set();

  const own = marks.slice(0, step).map((mark, index) => ({ mark, number: index + 1 })).filter(({ mark }) => !mark.inherited);
  for (const { mark, number } of own) {
    if (mark.spent) {
      for (const kind of /** @type {const} */ (["input", "output", "cache_read", "cache_write"])) tokens[kind] += mark.spent.tokens[kind];
      cost += mark.spent.cost_usd;
      unpriced ||= mark.spent.unpriced;
      doubts.add(mark.spent.accuracy);
    }
    if (mark.tool) {
      const { ms, calls } = tools.get(mark.tool.name) ?? { ms: 0, calls: 0 };
      tools.set(mark.tool.name, { ms: ms + mark.tool.ms, calls: calls + 1 });
    }
    if (mark.kind === "file_changed" && mark.label) files.set(mark.label, { step: number, times: (files.get(mark.label)?.times ?? 0) + 1 });
    if (mark.failed) failures += 1;
  }

  const byTime = [...tools].sort(([, a], [, b]) => b.ms - a.ms);
  const latestFiles = [...files].sort(([, a], [, b]) => b.step - a.step).slice(0, MAX_FILES);
  const isUnknown = !Object.values(tokens).some(Boolean) && own.some(({ mark }) => ANSWERS.includes(mark.kind));
  const [about, more] = [doubts.has("estimated") ? "~" : "", doubts.has("incomplete") ? "+" : ""];
  const used = (/** @type {number} */ number) => (isUnknown ? "unknown" : about + count(number) + more);
  const caveats = isUnknown
    ? [marks.slice(step).some((mark) => mark.spent) ? "Usage is reported at a later step." : "The agent recorded no usage."]
    : [about && "The agent rounded or estimated its usage.", more && "Some usage was not recorded."];
  const none = () => element("p", { class: "faint" }, "None yet");
  panel.replaceChildren(
    element("h2", {}, step >= marks.length ? "Whole session" : `Up to step ${count(step)}`),
    element("p", { class: "cost" }, isUnknown ? "unknown" : dollars(cost, unpriced, about, more)),
    ...caveats.filter(Boolean).map((caveat) => element("p", { class: "caveat faint" }, caveat)),
    entry("Elapsed", duration((own.at(-1)?.mark.at ?? 0) - (own[0]?.mark.at ?? 0))),
    entry("Prompts", count(own.filter(({ mark }) => mark.kind === "prompt_submitted").length)),
    entry("Failures", count(failures)),
    element("h2", {}, "Tokens"),
    entry("Input", used(tokens.input)),
    entry("Output", used(tokens.output)),
    entry("Cache read", used(tokens.cache_read)),
    entry("Cache write", used(tokens.cache_write)),
    element("h2", {}, "Time per tool"),
    ...(tools.size ? [] : [none()]),
    ...byTime.map(([name, { ms, calls }]) => {
      const row = entry(`${name} × ${count(calls)}`, duration(ms));
      row.append(element("progress", { class: "share-bar", value: String(ms / (byTime[0][1].ms || 1)), "aria-hidden": "true" }));
      return row;
    }),
    element("h2", {}, files.size ? `Files changed (${count(files.size)})` : "Files changed"),
    ...(files.size ? [] : [none()]),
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
 * @param {number} usd
 * @param {boolean} isPartial whether some use has no price
 * @param {string} about the sign of an estimate, or ""
 * @param {string} more the sign of use that was not recorded, or ""
 */
function dollars(usd, isPartial, about, more) {
  if (isPartial && !usd) return "unpriced";
  const amount = usd > 0 && usd < 0.005 ? "<$0.01" : DOLLARS.format(usd);
  return about + amount + (isPartial ? "+" : more);
}

/** @param {number} ms */
function duration(ms) {
  const seconds = Math.max(0, ms) / 1000;
  const two = (/** @type {number} */ part) => String(Math.floor(part % 60)).padStart(2, "0");
  if (seconds < 60) return `${seconds < 10 ? seconds.toFixed(1) : Math.floor(seconds)}s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)}m ${two(seconds)}s` : `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}
