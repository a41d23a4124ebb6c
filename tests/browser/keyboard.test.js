// Everything here is done without the mouse.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";
import { current, heading, listed, openSession } from "./support/pages.js";

const newest = new Claude("newest").at("2026-03-05T10:00:00Z").prompt("Start here").think("Quietly").bash("ls", "cart.py").reply("One file").prompt("Thanks").reply("Welcome");
const middle = new Claude("middle").at("2026-03-04T10:00:00Z").prompt("In between").reply("Yes");
const long = conversation("long", 200);
const { test } = appWith(newest, middle, long);

/** Presses each key, and waits for `locator` to show what goes with it. */
async function follow(page, locator, moves) {
  for (const [key, expected] of moves) {
    await page.keyboard.press(key);
    await shows(locator, expected);
  }
}

async function tabTo(page, locator) {
  await eventually(async () => {
    await page.keyboard.press("Tab");
    return locator.evaluate((target) => target === document.activeElement);
  }, true);
}

test("j and k go by row, past hidden reasoning, and Enter opens one", async (page) => {
  await openSession(page, newest);
  await follow(page, current(page), [
    ["j", /Start here/], ["j", /^Bash ls/], ["Enter", /cart\.py/], ["Enter", ["Bash ls 1.0s"]], ["j", /One file/], ["k", /^Bash ls/],
    ["r", /^Bash ls/], ["k", /Quietly/], ["k", /Start here/],
  ]);
});

test("J and K go by prompt", async (page) => {
  await openSession(page, newest);
  await follow(page, current(page), [["J", /Start here/], ["J", /Thanks/], ["j", /Welcome/], ["K", /Thanks/], ["K", /Start here/]]);
});

test("keys cross the pieces of a long session", async (page) => {
  await openSession(page, long, "?step=100");
  await follow(page, current(page), [["j", /Question 51\./], ["End", /Answer 200\./], ["K", /Question 200\./], ["Home", /Question 1\./]]);
});

test("] and [ go through the sessions, and the keys work on arrival", async (page) => {
  await openSession(page, newest);
  await shows(listed(page), ["Start here", "In between", "Question 1."]);
  await follow(page, heading(page), [["]", ["In between"]], ["]", ["Question 1."]], ["[", ["In between"]]]);
  await follow(page, current(page), [["j", /In between/], ["j", ["Yes"]]]);
});

test("? lists the keys, and Escape puts the list away", async (page) => {
  await openSession(page, newest);
  await follow(page, page.locator("#help dt"), [["?", /^j ?k\nJ ?K\n\] ?\[\n.*\nSpace\n.*\/\nCtrl K\n/s], ["Escape", []]]);
  await follow(page, current(page), [["j", /Start here/]]);
});

test("letters typed into a field are not commands", async (page) => {
  await openSession(page, middle);
  await page.keyboard.press("e");
  await page.keyboard.type("just a test? [/]");
  assert.equal(await page.locator("#headline input").inputValue(), "just a test? [/]");
  await follow(page, heading(page), [["Escape", ["In between"]]]);
  await follow(page, current(page), [["j", /In between/]]);
  assert.equal(await page.locator("#headline [aria-pressed=true]").count(), 0);
});

test("s stars, b and i hide the sides, t changes the theme, and u opens usage", { colorScheme: "light" }, async (page) => {
  await openSession(page, middle);
  await follow(page, page.locator("a.session:has(.starred) .title"), [["s", ["In between"]]]);
  await page.locator("#star[aria-pressed=true]").waitFor();
  await follow(page, page.locator("a.session:has(.starred) .title"), [["s", []]]);
  await follow(page, page.locator("#sidebar"), [["b", []], ["b", /In between/]]);
  await follow(page, page.locator("#panel"), [["i", []], ["i", /Tokens/i]]);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  await page.reload();
  assert.notEqual(await background(), light);
  await follow(page, heading(page), [["u", ["Usage"]]]);
});

test("Tab reaches the scrubber and the list of sessions", async (page) => {
  await openSession(page, newest);
  await tabTo(page, page.getByRole("slider"));
  await follow(page, current(page), [["ArrowRight", /Quietly/], ["ArrowRight", /^Bash ls/]]);
  await tabTo(page, page.locator("a.session", { hasText: "In between" }));
  await follow(page, heading(page), [["Enter", ["In between"]]]);
});

/** Turns the wheel, and waits until the transcript has come to rest. */
async function scroll(page, pixels) {
  const transcript = page.locator("#transcript");
  await transcript.hover();
  const scrolling = await transcript.evaluateHandle((it) => ({ ended: new Promise((end) => it.addEventListener("scrollend", () => end(), { once: true })) }));
  await page.mouse.wheel(0, pixels);
  await scrolling.evaluate(({ ended }) => ended);
}

async function assertKeysCarryOn(page, beyond) {
  // Until a step is the current one, this shows how many steps there are.
  const position = async () => Number((await page.locator("#position").textContent()).match(/^(\d+) \//)?.[1]);
  await eventually(async () => (await position()) > beyond, true);
  const scrolledTo = await position();
  await page.keyboard.press("j");
  await eventually(position, scrolledTo + 1);
}

test("the keys carry on from where the reader has scrolled to", async (page) => {
  await openSession(page, long);
  await scroll(page, 2000);
  await assertKeysCarryOn(page, 10);
});

test("they do so even if the rows there arrive after the scroll", {}, async (page) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/steps?page=*", (route) => released.then(() => route.continue()));
  await openSession(page, long);
  await scroll(page, await page.locator("#transcript > .chunk").last().evaluate((chunk) => chunk.offsetTop));
  release();
  await assertKeysCarryOn(page, 100);
});

test("Space plays even when a row was clicked last", async (page) => {
  await openSession(page, newest);
  await page.locator("summary", { hasText: "Bash" }).click();
  await page.keyboard.press("Space");
  await shows(current(page), /Welcome/);
  assert.equal(await page.locator(".step > details[open]").count(), 1);
});
