// The diagnostics and settings pages.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { current } from "./support/pages.js";

const HOSTILE = `make "<img src=x onerror=alert(1)>" ${"unbroken_".repeat(20)}`;
const stuck = new Claude("stuck").prompt("Build it");
for (let attempt = 0; attempt < 3; attempt++) stuck.bash(HOSTILE, "No rule", { status: 2 });
stuck.bash("ls", "Makefile").fail("API Error: 400");
const calm = new Claude("calm", { model: "claude-opus-4-5" }).at("2026-03-01T10:00:00Z").prompt("Look").bash("ls", "a").reply("Done");
const { annals, test } = appWith(stuck, calm);

const tiles = (page) => page.locator(".tiles strong");

test("a finding leads to its step, and a bar to its day and the change since the day before", async (page) => {
  await page.goto("/diagnostics");
  await shows(tiles(page), ["2", "60.0%", "1", "1.0 s", "0", "0.0%"]);
  await shows(page.locator(".finding code"), [`${HOSTILE.slice(0, 199)}…`, "API Error: 400"]);
  await page.locator(".finding").first().click();
  await shows(current(page), /make "<img/);

  await page.goto("/diagnostics");
  await page.locator(".bars a rect.worse").first().click();
  await shows(tiles(page), ["1", "75.0%", "1", "1.0 s", "0", "-"]);
  await shows(page.locator("[aria-label='Against the period before'] tr", { hasText: "Tool calls" }), ["Tool calls 4 1 +300%"]);
});

test("saving a list does not silently drop what a command added to it", async (page) => {
  await page.goto("/settings");
  await annals.run("budget", "add", "15", "--per", "session");
  const save = async (dollars) => {
    await page.locator("#budgets").fill(`[{ "per": "day", "dollars": ${dollars} }]`);
    await page.getByTitle("Save: Budgets").click();
  };
  await save(20);
  await shows(page.locator(".setting output"), /Not saved. It was changed elsewhere.*session/);
  for (const dollars of [20, 25]) {
    await save(dollars);
    await shows(page.locator(".setting.pending"), []);
  }
  assert.match((await annals.run("budget")).stdout, /\$25\.00 a day/);
});

test("a setting is saved by its button only, a wrong one is explained, and what is sent is what was shown", { provokes: /400/ }, async (page) => {
  const received = [];
  const collector = createServer(async (request, response) => response.end(String(received.push(await json(request)))));
  await once(collector.listen(0, "127.0.0.1").unref(), "listening");
  const file = join(annals.home, ".annals/settings.jsonc");
  writeFileSync(file, `{\n  "privacy.offlineMode": true, // On the train.\n}\n`);

  await page.goto("/settings");
  await page.getByText("The next snapshot").click();
  await shows(page.locator("#next-snapshot pre"), /systemProfile/);
  await page.getByLabel("Diagnostics level").selectOption("off");
  await page.getByLabel("Offline mode").uncheck();
  await page.getByTitle("Save: Diagnostics level").click();
  await shows(page.locator("#next-snapshot pre"), /"diagnosticsLevel": "off"/);
  const shown = JSON.parse(await page.locator("#next-snapshot pre").textContent());

  await page.getByLabel("Collector").fill("http://example.test");
  await page.keyboard.press("Enter");
  await shows(page.locator(".setting output"), /Not saved.*use https/);
  await page.getByLabel("Collector").fill(`http://127.0.0.1:${collector.address().port}/in`);
  await page.keyboard.press("Enter");
  await shows(page.locator(".sending p"), /Nothing is sent: privacy.offlineMode is on/);
  await shows(page.locator(".setting output"), []);

  await shows(page.locator(".setting.pending label"), ["Offline mode"]);
  await page.getByTitle("Save: Offline mode").click();
  await shows(page.locator(".sending p"), /Snapshots go to/);
  assert.match(readFileSync(file, "utf8"), /"privacy.offlineMode": false, \/\/ On the train\.\n.*"privacy.diagnosticsLevel": "off"/s);
  await page.getByRole("button", { name: "Send now" }).click();
  await eventually(() => received[0]?.id, shown.id);
  assert.deepEqual(Object.keys(received[0].snapshot), Object.keys(shown.snapshot));
});

test("the pages fit a phone", { viewport: { width: 380, height: 720 } }, async (page) => {
  for (const [address, text] of [["/diagnostics", /unbroken_/], ["/diagnostics/health", /GET \/diagnostics.*postgres/s], ["/settings", /Soft limit/]]) {
    await page.goto(address);
    await shows(page.locator("main"), text);
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth > main.clientWidth + 1), false, address);
  }
});
