// The charts by keyboard: each is one stop for Tab, and the arrows move within it.

/** @type {Record<string, ["x" | "y", 1 | -1]>} */
const ARROWS = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", -1], ArrowDown: ["y", 1] };

/**
 * @param {SVGAElement} from
 * @param {string} key
 * @returns {SVGAElement | undefined}
 */
function destination(from, key) {
  const links = [...(from.closest(".chart")?.querySelectorAll("a") ?? [])].filter((link) => link instanceof SVGAElement);
  if (key === "Home" || key === "End") return links.at(key === "Home" ? 0 : -1);
  if (!ARROWS[key]) return undefined;
  const [axis, direction] = ARROWS[key];
  const here = from.getBoundingClientRect();
  const offsets = links.map((link) => {
    const { x, y } = link.getBoundingClientRect();
    return { link, x: Math.round(x - here.x), y: y - here.y };
  });
  // Sideways to the next column that has anything, and otherwise within the column.
  const ahead = offsets.filter((offset) => offset[axis] * direction > 0 && (axis === "x" || !offset.x));
  return ahead.sort((a, b) => Math.abs(a.x) - Math.abs(b.x) || Math.abs(a.y) - Math.abs(b.y))[0]?.link ?? from;
}

/** @param {Event} event */
const chartLink = ({ target }) => (target instanceof SVGAElement && target.closest(".chart") ? target : undefined);

document.addEventListener("annals:page", () => {
  for (const chart of document.querySelectorAll(".chart")) [...chart.querySelectorAll("a")].at(-1)?.setAttribute("tabindex", "0");
});
document.addEventListener("keydown", (event) => {
  const from = chartLink(event);
  const to = from && !event.altKey && !event.ctrlKey && !event.metaKey && destination(from, event.key);
  if (!to) return;
  event.preventDefault();
  to.focus();
});
document.addEventListener("focusin", (event) => {
  const link = chartLink(event);
  if (!link) return;
  link.closest(".chart")?.querySelector("a[tabindex='0']")?.setAttribute("tabindex", "-1");
  link.setAttribute("tabindex", "0");
  // Only a pointer brings up the title.
  link.closest(".card")?.querySelector("output")?.replaceChildren(link.textContent ?? "");
});
