// What the page says while recording is busy, set back or in trouble.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";
import { heading, listed, openSession } from "./support/pages.js";

const steady = conversation("steady", 1);
const revised = conversation("revised", 3);
const doomed = new Claude("doomed").prompt("A mistake").bash("ls", "notes").reply("Listed");
const { annals, test } = appWith(steady, revised, doomed);

const replies = (page) => page.locator(".reply .detail");
const status = (page) => page.locator("#live").textContent();

test("a rewritten file is a new revision, which the header lists", async (page) => {
  await openSession(page, revised);
  await shows(page.locator("#facts"), /1 revision/);
  rmSync(join(annals.home, revised.path));
  annals.write(conversation("revised", 1));
  await page.getByText("2 revisions").click();
  await shows(page.locator(".revisions li"), /^As first read\nRewritten \d{4}-\d\d-\d\d/);
  await shows(replies(page), ["Answer 1.", "Answer 2.", "Answer 3."]);
  await page.keyboard.press("Escape");
  await shows(page.locator(".revisions li"), []);
});

test("the page outlasts a restart of the database, and misses nothing", { provokes: /503/ }, async (page) => {
  await openSession(page, steady);
  await page.evaluate(() => (globalThis.isSamePage = true));
  await annals.run("db", "stop");
  annals.write(steady.prompt("Meanwhile").reply("Still here"));
  await shows(replies(page), ["Answer 1.", "Still here"]);
  await eventually(() => status(page), "");
  assert.equal(await page.evaluate(() => globalThis.isSamePage), true);
});

test("a forgotten session says so, and keeps the shape of its steps", async (page) => {
  await openSession(page, doomed);
  await annals.run("forget", doomed.id, "--yes");
  await shows(heading(page), ["(forgotten)"]);
  await shows(page.locator("#forgotten"), /was forgotten/);
  await shows(page.locator(".step > .body"), /^You [\d:]+ Erased\nBash erased .*\nErased$/);
  await shows(page.locator("a.session.forgotten .title"), ["(forgotten)"]);
});

test("a large import shows its progress until it is done", async (page) => {
  await openSession(page, steady);
  // Noted as it happens, since it may be over before the test looks.
  await page.locator("#live").evaluate((live) => {
    new MutationObserver(() => (globalThis.progress ??= live.querySelector("progress") && live.textContent)).observe(live, { childList: true });
  });
  // Well over what is read ahead of the first commit, even once compressed.
  const large = new Claude("large").prompt("A long job");
  for (let call = 0; call < 22; call += 1) large.rows.push({ type: "progress", sessionId: large.id, data: randomBytes(1 << 20).toString("base64") });
  // Moved in whole, or it would be measured while it is still small.
  annals.write({ ...large.reply("Done"), path: "large" });
  renameSync(join(annals.home, "large"), join(annals.home, large.path));
  await eventually(() => page.evaluate(() => globalThis.progress ?? ""), /^Importing \d+%$/);
  await shows(listed(page), /A long job/);
  await eventually(() => status(page), "");
});
