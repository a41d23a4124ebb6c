// Which key does what. The help dialog in `layout/mod.rs` lists the same.

/** @type {Record<string, string>} */
const ACTIONS = {
  j: "next-step",
  k: "previous-step",
  J: "next-prompt",
  K: "previous-prompt",
  "]": "next-session",
  "[": "previous-session",
  Home: "first-step",
  End: "last-step",
  Enter: "toggle-row",
  " ": "play",
  "+": "faster",
  "=": "faster",
  "-": "slower",
  "/": "find",
  c: "copy-link",
  r: "reasoning",
  s: "star",
  e: "rename",
  a: "archive",
  f: "filter",
  b: "sidebar",
  i: "panel",
  u: "usage",
  t: "theme",
  "?": "help",
};

/**
 * @param {KeyboardEvent} event
 * @returns {string | undefined} the action, unless the key belongs to what has the focus
 */
export function actionOf(event) {
  const { key, target } = event;
  if ((event.ctrlKey || event.metaKey) && !event.shiftKey && key.toLowerCase() === "k") return "palette";
  // Many keyboards need AltGr or Option for the brackets.
  const isBracket = (key === "[" || key === "]") && !event.metaKey;
  if (event.defaultPrevented || ((event.ctrlKey || event.metaKey || event.altKey) && !isBracket) || !(target instanceof Element)) return undefined;
  if (target.closest("dialog, textarea, input:not([type=range], [type=checkbox])")) return undefined;
  // Letters choose among options, which for the speed have none.
  if (target.matches("select:not([name=speed])")) return undefined;
  if (target.matches("#file-pane > div") && ["Home", "End", " "].includes(key)) return undefined;
  // A click leaves the focus on what was clicked, and Space should still play.
  if (key === " " && target.closest("#transcript summary")) return ACTIONS[key];
  const takers = { Enter: "a, button, summary, select", " ": "button, summary, select, [type=checkbox]", Home: "select", End: "select" }[key];
  return takers && target.matches(takers) ? undefined : ACTIONS[key];
}
