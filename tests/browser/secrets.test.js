// Masked secrets, and the switch that reveals them.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";
import { current, openRow, openSession, row } from "./support/pages.js";

const KEY = ["ghp", "Zq8Lm3Vt7Rb2Kc9Wd4Hx6Np1Fs5Gy0JuAeTi"].join("_");
const leaky = new Claude("leaky").prompt("Log in").bash("cat token", KEY);
const plain = conversation("plain", 1);
const { annals, test } = appWith(leaky, plain);

const theSwitch = (page) => page.getByRole("switch", { name: "Reveal secrets" });

test("the switch is there only where something is masked, and is not remembered", async (page) => {
  await openSession(page, plain);
  assert.equal(await theSwitch(page).count(), 0);

  await openSession(page, leaky);
  await shows(await openRow(page, "cat token"), /secret masked.*ghp_••••/);
  await theSwitch(page).click();
  await shows(current(page), new RegExp(KEY));
  annals.write(leaky.reply(`It is ${KEY}`));
  await shows(row(page, "It is"), new RegExp(KEY));
  assert.equal(await theSwitch(page).getAttribute("aria-checked"), "true");

  await page.reload();
  await shows(current(page), /ghp_••••/);
  assert.equal((await page.content()).includes(KEY), false);
});

test("a finding says what and where it is, and can be dismissed", async (page) => {
  await page.goto("/audit/secrets");
  await shows(page.locator(".secret"), /GitHub token.*ghp_••••.*shop · seen/s);
  await page.getByRole("button", { name: "Dismiss" }).click();
  await shows(page.locator("#outcome"), /stays masked/);
  await page.reload();
  await shows(page.locator("main"), /No secrets found/);
  await page.getByLabel("Show dismissed").check();
  await page.getByRole("button", { name: "List again" }).click();
  await shows(page.locator("#outcome"), /listed again/);
  assert.equal(JSON.parse((await annals.run("audit", "secrets", "--json")).stdout).length, 1);
});

test("search reveals on request, and so does the step it leads to", async (page) => {
  await page.goto("/search?q=ghp_&in=output");
  await shows(page.locator(".snippet"), /ghp_••••/);
  await page.getByLabel("Reveal secrets").check();
  await shows(page.locator(".snippet"), [KEY]);
  await page.locator("a.hit").click();
  await shows(current(page), new RegExp(KEY));
});
