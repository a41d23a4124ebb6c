// Signing in, by PKCE: this browser keeps a verifier, and only with that is a code of any use.

import { all, one, request, sendJson, withCode } from "./dom.js";
import { base64url, keepPageKey } from "./page-key.js";

const secrets = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
/** What the address's fragment held. It is taken out of the address, and so out of the history. */
let given = secrets();

/** The same until it has been used, since a mailed link opens in another tab. */
async function receiver() {
  const verifier = localStorage.getItem("verifier") ?? base64url(crypto.getRandomValues(new Uint8Array(32)));
  localStorage.setItem("verifier", verifier);
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  return { challenge: base64url(digest), callback: "web" };
}

/**
 * @param {string} address
 * @param {object} body
 */
async function post(address, body) {
  return (await sendJson("POST", address, body)).json();
}

/** @param {string} name */
function show(name) {
  for (const part of all("[data-part]")) part.hidden = part.dataset.part !== name;
  all(`[data-part=${name}] :is(input, button)`).at(0)?.focus();
}

/** @param {() => Promise<unknown>} work */
async function attempt(work) {
  const problem = one("#problem", HTMLElement);
  problem.hidden = true;
  try {
    await work();
  } catch (error) {
    problem.replaceChildren(...withCode(error instanceof Error ? error.message : String(error)));
    problem.hidden = false;
  }
}

/** @param {{location: string | null}} next */
const follow = (next) => (next.location ? location.replace(next.location) : show("mailed"));

/** @param {string} code */
async function finish(code) {
  const name = [/Edg|Firefox|Chrom(e|ium)|Safari/, /Android|iPhone|iPad|Windows|Mac|Linux/].map((word) => navigator.userAgent.match(word)?.[0]);
  const exchange = { code, verifier: localStorage.getItem("verifier") ?? "", name: `${name[0] ?? "A browser"} on ${name[1] ?? "a computer"}` };
  keepPageKey(await sendJson("POST", "/auth/v1/token", exchange));
  const next = new URL(localStorage.getItem("next") ?? "/", location.origin);
  for (const key of ["verifier", "next"]) localStorage.removeItem(key);
  location.replace(next.origin === location.origin ? next : "/");
}

/** @type {Record<string, (fields: object) => Promise<unknown>>} */
const submissions = {
  ask: async (fields) => follow(await post("/auth/v1/start", { ...fields, ...(await receiver()) })),
  invite: async (fields) => follow(await post("/auth/v1/start", { ...fields, invite: given.invite, ...(await receiver()) })),
  link: async () => follow(await post("/auth/v1/confirm", { link: given.link, ...(await receiver()) })),
  join: async () => location.replace(`/team?organisation=${(await post("/team/v1/actions", { action: "join", invite: given.invite })).id}`),
};

async function start() {
  given = secrets();
  for (const place of all("[data-shows]")) place.textContent = place.dataset.shows === "code" ? given.show : `annals login '${location.href}'`;
  const next = new URLSearchParams(location.search).get("next");
  if (next) localStorage.setItem("next", next);
  history.replaceState(null, "", location.pathname);
  if (location.pathname === "/callback") {
    await request("/callback", { method: "POST", body: given.code });
    return show("delivered");
  }
  if (given.invite) return show(one("main", HTMLElement).dataset.me ? "join" : "invite");
  show(["link", "show", "code"].find((name) => given[name]) ?? "ask");
  if (given.code) await finish(given.code).finally(() => show("ask"));
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form instanceof HTMLFormElement) attempt(() => submissions[form.dataset.part ?? ""](Object.fromEntries(new FormData(form))));
});
addEventListener("hashchange", () => attempt(start));
attempt(start);
