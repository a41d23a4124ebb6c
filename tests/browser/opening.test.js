// The first visit: signing in, and a machine with no history.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { heading, listed, searchInPalette } from "./support/pages.js";

const { annals, test } = appWith();

test("a browser without the token is told how to get in", { signedIn: false, provokes: /401/ }, async (page) => {
  assert.equal((await page.goto("/usage")).status(), 401);
  await shows(heading(page), ["Not signed in"]);
  await shows(page.locator("main p"), /address/);
});

test("the printed address signs in, and leaves the token nowhere a script could read it", { signedIn: false }, async (page) => {
  await page.goto(annals.url.href);
  assert.equal(page.url(), `${annals.url.origin}/`);
  assert.equal(await page.evaluate(() => document.cookie), "");
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(annals.url.searchParams.get("token")));
  await page.goto("/usage");
  await shows(page.locator(".empty h1"), /No usage/);
});

test("an unknown session says so and leads back", { provokes: /404/ }, async (page) => {
  await page.goto("/sessions/no-such-session");
  await shows(heading(page), ["Not found"]);
  await page.getByRole("link", { name: "Go to the sessions" }).click();
  await page.locator("#session-list").waitFor();
});

test("with no history every page says what to do, until the first session appears by itself", async (page) => {
  await page.goto("/usage");
  await shows(page.locator(".empty h1"), /No usage/);
  await searchInPalette(page, "anything");
  await shows(page.locator("#palette .note"), /No matches/);
  await page.goto("/");
  await shows(heading(page), ["No agent history yet"]);
  await shows(page.locator(".empty"), /Claude Code.*Codex.*annals import PATH.*annals demo/);
  await page.getByText("Claude Code").click();
  await shows(page.locator(".paths li"), /\.claude\/projects/);
  await shows(page.locator("#session-list"), ["No sessions here."]);

  annals.write(new Claude("first").prompt("My first prompt").reply("Hello"));
  await shows(listed(page), ["My first prompt"]);
  await shows(page.locator("#overview .entry .title"), ["My first prompt"]);
});
