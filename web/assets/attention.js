// Says what needs the person: in the tab's title, in the top bar, and as the browser's notifications.

import { all, one, remember, request, serially } from "./dom.js";
import { visit } from "./navigation.js";
import { patchQuestions } from "./runs.js";

/** @typedef {{id: string, title: string, body: string, session: string | null}} Alert */

const REFRESH_PAUSE_MS = 250;
const SHOWN_KEPT = 100;
const otherTabs = new BroadcastChannel("waiting");
let waiting = 0;

function showWaiting() {
  // The space of no width tells the count from a title that begins like one.
  document.title = (waiting ? `(${waiting}) \u200b` : "") + document.title.replace(/^\(\d+\) \u200b/, "");
  const link = one("#needs-you", HTMLElement);
  link.hidden = !waiting;
  link.textContent = `${waiting} waiting`;
}

/** @param {{waiting: number, alerts: Alert[]}} update */
export function attend(update) {
  waiting = update.waiting;
  otherTabs.postMessage(waiting);
  showWaiting();
  if (globalThis.Notification?.permission === "granted") update.alerts.forEach(notify);
}

/** @param {Alert} alert */
function notify({ id, title, body, session }) {
  const shown = localStorage.getItem("alerts")?.split(" ") ?? [];
  if (shown.includes(id)) return;
  localStorage.setItem("alerts", [...shown, id].slice(-SHOWN_KEPT).join(" "));
  // With its tag, it is shown once even if two tabs race.
  const notification = new Notification(title, { body, tag: id });
  notification.onclick = () => {
    focus();
    notification.close();
    visit(session ? `/sessions/${session}` : "/");
  };
}

function offerAlerts() {
  document.body.toggleAttribute("data-may-ask", globalThis.Notification?.permission === "default");
}

/** Asks the browser for permission to notify. */
export const allowAlerts = () => Notification.requestPermission().then(offerAlerts);

/** Brings the first page up to date, if that is on show. */
export const refreshOverview = serially(async () => {
  const page = document.getElementById("overview");
  if (!page) return;
  patchQuestions(page, await (await request("/ui/overview")).text());
  await new Promise((done) => setTimeout(done, REFRESH_PAUSE_MS));
});

otherTabs.onmessage = (/** @type {MessageEvent<number>} */ { data }) => {
  waiting = data;
  showWaiting();
};
document.addEventListener("annals:page", () => {
  all("#overview").forEach(remember);
  offerAlerts();
  showWaiting();
});
