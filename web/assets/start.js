// Runs before the first paint, so that a chosen theme does not flash the other one.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

// A page that leads to one step holds its scripts back until that step is on screen.
document.addEventListener("DOMContentLoaded", () => {
  /** A hidden tab paints nothing. */
  const PATIENCE_MS = 500;
  const scripts = document.querySelector("template#scripts");
  if (!(scripts instanceof HTMLTemplateElement)) return;
  const start = () => scripts.isConnected && scripts.replaceWith(document.importNode(scripts.content, true));
  new PerformanceObserver(start).observe({ type: "paint", buffered: true });
  setTimeout(start, PATIENCE_MS);
});
