// The buttons that verify, restore and erase, and what they have to say afterwards.

import { counted, element, isConfirmed, one, request, withCode } from "./dom.js";

/** @typedef {{ said: string, listed?: string[], isFaulty?: boolean }} Outcome */

/** @type {Record<string, (source: HTMLElement, file?: File) => Promise<Outcome>>} */
const tasks = {
  verify: async () => verified(await (await request("/api/v1/verify")).json(), ""),
  "verify-seal": async (_, file) => verified(await post("/verify", file), ", and holds everything that was sealed"),
  "import-bundle": async (_, file) => {
    const bundle = await post("/bundles", file);
    return { said: `The signature holds, and ${counted(bundle.events, "new event")} came in. The sender's key is:`, listed: [bundle.public_key] };
  },
  restore: async (button) => {
    /** @type {{ path: string, outcome: string, reason?: string }[]} */
    const files = await post(`/sessions/${sessionOf(button)}/restore`);
    const written = files.filter((file) => file.outcome === "written").length;
    return {
      said: files.length ? `Wrote ${counted(written, "file")}.` : "No file is kept for this session.",
      listed: files.map((file) => `${file.outcome}: ${file.path}${file.reason ? ` (${file.reason})` : ""}`),
      isFaulty: !files.length || files.some((file) => file.outcome === "failed"),
    };
  },
  forget: async (button) => {
    const outcome = erased(await post(`/sessions/${sessionOf(button)}/forget`));
    one(".audit h1", HTMLElement).textContent = "(forgotten)";
    button.closest(".columns")?.remove();
    return outcome;
  },
  redact: async (button) => {
    const outcome = erased(await post("/redactions", JSON.stringify({ secret: button.dataset.secret })));
    button.closest(".secret")?.remove();
    return outcome;
  },
  dismiss: async (button) => {
    await request(`/api/v1/audit/secrets/${button.dataset.secret}/dismissal`, { method: "PUT" });
    button.closest(".secret")?.remove();
    return { said: "Dismissed. It stays masked, and “Show dismissed” lists it." };
  },
  undismiss: async (button) => {
    await request(`/api/v1/audit/secrets/${button.dataset.secret}/dismissal`, { method: "DELETE" });
    button.closest(".secret")?.querySelector(".tag")?.remove();
    button.textContent = "Dismiss";
    button.dataset.task = "dismiss";
    return { said: "It is listed again." };
  },
};

/** @param {HTMLElement} inner */
const sessionOf = (inner) => inner.closest("[data-session]")?.getAttribute("data-session");

/**
 * @param {string} path
 * @param {BodyInit} [body]
 */
async function post(path, body) {
  return (await request(`/api/v1${path}`, { method: "POST", headers: { "content-type": "application/json" }, body })).json();
}

/**
 * @param {{ ok: boolean, events: number, faults: { session?: string, step?: number, reason: string }[] }} verdict
 * @param {string} more
 * @returns {Outcome}
 */
function verified({ ok, events, faults }, more) {
  if (ok) return { said: `The log is intact${more}: ${counted(events, "event")}.` };
  const listed = faults.map(({ session, step, reason }) => [session && `session ${session}`, step && `step ${step}`, reason].filter(Boolean).join(", "));
  return { said: `${counted(faults.length, "fault")} among ${counted(events, "event")}:`, listed, isFaulty: true };
}

/**
 * @param {{ events: number, vendor_files: string[], reclaimed: boolean, warning?: string, server?: { erased: boolean, message: string } }} done
 * @returns {Outcome}
 */
function erased({ events, vendor_files: listed, reclaimed, warning, server }) {
  const elsewhere = listed.length ? "The agent's own files still hold it, and were left alone:" : "";
  return { said: [`Erased from ${counted(events, "event")}.`, warning, server?.message, elsewhere].filter(Boolean).join(" "), listed, isFaulty: !reclaimed || server?.erased === false };
}

/**
 * @param {HTMLElement} source
 * @param {File} [file]
 */
async function perform(source, file) {
  const { task = "", question } = source.dataset;
  const box = one("#outcome", HTMLElement);
  if (box.matches(".working") || (question && !(await isConfirmed(question, "Erase")))) return;
  box.className = "working";
  box.replaceChildren("Working…");
  const failed = (/** @type {Error} */ error) => ({ said: error.message, listed: [], isFaulty: true });
  const { said, listed = [], isFaulty } = await tasks[task](source, file).catch(failed);
  box.className = isFaulty ? "faulty" : "";
  box.replaceChildren(...withCode(said), element("ul", {}, ...listed.map((line) => element("li", {}, line))));
  box.tabIndex = -1;
  if (!source.isConnected) box.focus();
  box.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.task) perform(target);
});
document.addEventListener("change", async ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.dataset.task && target.files?.length)) return;
  await perform(target, target.files[0]);
  target.value = "";
});
