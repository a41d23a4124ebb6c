// Opening the address of a step in a long session.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { conversation } from "./support/history.js";
import { current, openSession, row } from "./support/pages.js";

// The call is step 300, the last of its page, and its result is the first of the next.
const long = conversation("long", 149).prompt("Build").bash("make", "3 targets built");
for (let turn = 1; turn <= 60; turn += 1) long.prompt(`Later ${turn}.`).reply("Done.");
const { test } = appWith(long);

const isInView = (page) => current(page).evaluate((body) => body.getBoundingClientRect().top > 0 && body.getBoundingClientRect().bottom < innerHeight);

test("the step is in view before any module has loaded", {}, async (page) => {
  await page.route("**/main.js", () => {});
  for (const [step, text] of [[250, /Answer 125/], [301, /make/]]) {
    await page.goto(`/sessions/long?step=${step}`, { waitUntil: "commit" });
    await shows(current(page), text);
    await eventually(() => isInView(page), true);
    assert.ok((await page.locator(".step").count()) < 20);
  }
});

test("the rest of the session then comes in around it, and the keys work", async (page) => {
  await openSession(page, long, "?step=250");
  for (const text of ["Question 101.", "Answer 99.", "Later 1."]) await row(page, text).waitFor();
  await shows(page.locator("#position"), ["250 / 421"]);
  assert.equal(await isInView(page), true);
  await page.keyboard.press("j");
  await shows(current(page), /Question 126/);
  await page.keyboard.press("Home");
  await shows(current(page), /Question 1\./);
});
