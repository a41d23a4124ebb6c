// The usage page, and the sessions behind its figures.

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude, Codex } from "./support/history.js";
import { heading } from "./support/pages.js";

// A million tokens in and out cost $3 and $15 with Sonnet, and $1.25 and $10 with GPT-5.
const { test } = appWith(
  new Claude("cart").prompt("Cart").reply("Done", [100_000, 10_000]).at("2026-03-04T10:00:00Z").prompt("Again").reply("Done", [50_000, 10_000]),
  new Codex("thread").prompt("Endpoint").reply("Done", [200_000, 10_000]),
  new Claude("local", { model: "homebrew-7b", project: "/home/dev/lab" }).at("2026-03-05T10:00:00Z").prompt("Experiment").reply("Done", [9000, 1000]),
);

const tiles = (page) => page.locator(".tiles strong");
const sessions = (page) => page.locator("table.sessions td:is(:first-child, :last-child)");

test("the totals, the breakdowns and the costliest sessions add up", async (page) => {
  await page.goto("/usage");
  await shows(tiles(page), ["$1.10+", "390.0k", "3", "4"]);
  await shows(page.locator(".share"), [
    "claude-sonnet-4-5 170.0k $0.75", "gpt-5 210.0k $0.35", "homebrew-7b 10.0k unpriced",
    "shop 170.0k $0.75", "api 210.0k $0.35", "lab 10.0k unpriced",
    "claude-code 180.0k $0.75+", "codex 210.0k $0.35",
  ]);
  await shows(sessions(page), ["Cart", "$0.75", "Endpoint", "$0.35", "Experiment", "unpriced"]);
  await page.locator("table").getByRole("link", { name: "Endpoint" }).click();
  await shows(heading(page), ["Endpoint"]);
});

test("each figure leads to its sessions, with their share of it", async (page) => {
  const figures = [
    [".tiles a >> nth=0", ["Cart", "$0.75", "Endpoint", "$0.35", "Experiment", "unpriced"]],
    [".share:has-text('gpt-5')", ["Endpoint", "$0.35"]],
    [".share:has-text('shop')", ["Cart", "$0.75"]],
    [".share:has-text('claude-code')", ["Cart", "$0.75", "Experiment", "unpriced"]],
    [".bars a rect >> nth=0", ["Cart", "$0.45"]],
    [".heat a:has-text('4 Mar') rect", ["Cart", "$0.30"]],
    [".unpriced a:text('homebrew-7b')", ["Experiment", "unpriced"]],
  ];
  await page.goto("/usage");
  for (const [figure, behind] of figures) {
    await page.locator(figure).click();
    await shows(heading(page), ["Usage › Sessions"]);
    await shows(sessions(page), behind);
    await page.goBack();
    await shows(heading(page), ["Usage"]);
  }
});

test("an hour's bar leads to the sessions of that hour", async (page) => {
  await page.goto("/usage");
  await page.getByLabel("Interval").selectOption("hour");
  await page.locator(".bars a:has-text('4 Mar 10:00') rect").click();
  await shows(sessions(page), ["Cart", "$0.30"]);
});

test("the chart changes its measure and split, and filters narrow the totals", async (page) => {
  await page.goto("/usage");
  await shows(page.locator(".legend a"), ["claude-sonnet-4-5", "gpt-5"]);
  await page.getByLabel("Measure").selectOption("tokens");
  await shows(page.locator(".legend a"), ["gpt-5", "claude-sonnet-4-5", "homebrew-7b"]);
  await page.getByLabel("Split by").selectOption("project");
  await shows(page.locator(".legend a"), ["api", "shop", "lab"]);

  await page.locator("main .filters summary").click();
  await page.locator("main [name=until]").fill("2026-03-03");
  await page.getByRole("button", { name: "Apply" }).click();
  await shows(tiles(page), ["$0.80", "320.0k", "2", "2"]);
  await shows(page.locator(".unpriced"), []);
});

test("a mistyped filter is explained beside the form, where it can be corrected", { provokes: /400/ }, async (page) => {
  await page.goto("/usage?since=2026-03-01");
  await page.locator("main [name=since]").fill("last tuesday-ish");
  await page.keyboard.press("Enter");
  await shows(page.locator("main"), /since.*give a span/);
  await page.locator("main [name=since]").fill("2026-03-05");
  await page.keyboard.press("Enter");
  await shows(tiles(page), ["unpriced", "10.0k", "1", "1"]);
});

test("each chart is one stop for Tab, and the arrows move within it", async (page) => {
  const readout = (chart) => page.locator(".card", { has: page.locator(chart) }).locator("output");
  await page.goto("/usage");
  await page.locator(".unpriced a").focus();
  await page.keyboard.press("Tab");
  await shows(readout(".bars"), ["4 Mar · claude-sonnet-4-5 · $0.30"]);
  await page.keyboard.press("ArrowLeft");
  await shows(readout(".bars"), ["3 Mar · gpt-5 · $0.35"]);
  await page.keyboard.press("Tab");
  await shows(page.locator(":focus"), ["claude-sonnet-4-5"]);

  await page.locator(".share").last().focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowUp");
  await shows(readout(".heat"), ["Wed 4 Mar 2026 · 1 prompt · $0.30"]);
  await page.keyboard.press("Enter");
  await shows(sessions(page), ["Cart", "$0.30"]);
});
