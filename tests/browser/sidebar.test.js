// The list of sessions.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, Codex } from "./support/history.js";
import { heading, listed, openSession } from "./support/pages.js";

const scout = new Claude("parent", { subAgent: "scout" }).prompt("Scout the cart").reply("Line 7");
const parent = new Claude("parent").prompt("Fix the cart").delegate("Scout the cart", scout).reply("Fixed");
const fork = parent.forkedAs("fork").at("2026-03-02T11:00:00Z").prompt("Try decimals").reply("Done").title("Decimal fork");
const codex = new Codex("thread").prompt("Add an endpoint").reply("Added");
const running = new Claude("running", { branch: "release" }).at(Date.now()).prompt("Ship it").call(["Bash", { command: "make ship" }]);
const chores = Array.from({ length: 150 }, (_, index) =>
  new Claude(`chore-${index}-of-many`, { project: "/home/dev/attic" }).at("2026-01-05T12:00:00Z").wait(-60 * index).prompt(`Chore ${index}`).reply("Done"),
);
const { test } = appWith(parent, scout, fork, codex, running, ...chores);

const entry = (page, title) => page.locator("a.session", { hasText: title });

test("the first page leads to the latest session, and the list is by day", async (page) => {
  await page.goto("/");
  await page.locator("#overview .entry").first().click();
  await shows(heading(page), ["Ship it"]);
  await shows(page.locator("#session-list :is(.day, .title)"), /^(Today|Yesterday)\nShip it\n.*3 Mar.*\nAdd an endpoint\n.*2 Mar.*\nFix the cart\n.*5 Jan.*\nChore 0\n/i);
  await entry(page, "Add an endpoint").click();
  await shows(heading(page), ["Add an endpoint"]);
  await shows(page.locator("a.session[aria-current] .title"), ["Add an endpoint"]);
  await page.goBack();
  await shows(heading(page), ["Ship it"]);
});

test("only the running session is marked as running", async (page) => {
  await openSession(page, running);
  await shows(page.locator("a.session", { has: page.getByRole("img", { name: "running" }) }).locator(".title"), ["Ship it"]);
  await shows(page.locator("#headline .badge"), /^running$/i);
});

test("sessions group by project and by agent, and the choice is kept", async (page) => {
  const groups = page.locator(".group > summary");
  await openSession(page, codex);
  await page.getByLabel("Group by").selectOption("project");
  await shows(groups, /^shop 2\napi 1\nattic 150$/i);
  await shows(listed(page), ["Ship it", "Fix the cart", "Add an endpoint"]);
  await page.getByLabel("Group by").selectOption("agent");
  await shows(groups, /^claude-code 152\ncodex 1$/i);
  await page.reload();
  await shows(groups, /^claude-code 152\ncodex 1$/i);
});

test("filters narrow the list, and reach nested sessions", async (page) => {
  await openSession(page, codex);
  await page.locator("#sidebar .filters summary").click();
  const cases = [
    ["title", "decimal", ["Decimal fork"]],
    ["agent", "codex", ["Add an endpoint"]],
    ["branch", "release", ["Ship it"]],
    ["project", "api", ["Add an endpoint"]],
    ["since", "2026-03-03", ["Ship it", "Add an endpoint"]],
    ["model", "gpt", ["Add an endpoint"]],
  ];
  for (const [name, value, titles] of cases) {
    await page.locator(`#sidebar [name=${name}]`).fill(value);
    await shows(listed(page), titles);
    await page.locator(`#sidebar [name=${name}]`).clear();
  }
  await page.getByLabel("Filter by title").fill("nothing like this");
  await shows(page.locator("#session-list"), /No session matches/);
});

test("sub-agents and forks nest under their parent", async (page) => {
  await openSession(page, parent);
  const nested = entry(page, "Fix the cart").locator("+ details");
  await shows(nested, ["2 nested"]);
  assert.equal(await entry(page, "Decimal fork").isVisible(), false);
  await nested.locator("summary").click();
  await shows(nested.locator(".title, .tag"), ["Decimal fork", "fork", "Scout the cart", "sub-agent"]);

  await entry(page, "Scout the cart").click();
  await shows(page.locator("#facts .tie"), ["Sub-agent of Fix the cart"]);
  await page.reload();
  await shows(page.locator("a.session[aria-current] .title"), ["Scout the cart"]);
});

test("scrolling reaches every session once, in order", async (page) => {
  await openSession(page, codex);
  await entry(page, "Chore 0").waitFor();
  assert.equal(await entry(page, "Chore 149").count(), 0);
  await page.locator("#session-list").hover();
  await eventually(async () => {
    await page.mouse.wheel(0, 2000);
    return entry(page, "Chore 149").count();
  }, 1);
  await shows(listed(page).filter({ hasText: "Chore" }), chores.map((_, index) => `Chore ${index}`));
});

test("a session is starred, renamed and archived, and each can be undone", async (page) => {
  const show = (which) => page.locator("#sidebar [name=show]").selectOption(which);
  const rename = async (title) => {
    await page.getByRole("button", { name: "Rename" }).click();
    await page.locator("#headline input").fill(title);
    await page.keyboard.press("Enter");
  };
  await openSession(page, codex);
  await page.locator("#star").click();
  await entry(page, "Add an endpoint").getByRole("img", { name: "Starred" }).waitFor();
  await rename("Orders route");
  await shows(heading(page), ["Orders route"]);
  await page.reload();
  await show("starred");
  await shows(listed(page), ["Orders route"]);
  await page.locator("#star").click();
  await shows(page.locator("#session-list"), /No session matches/);

  await show("current");
  await shows(listed(page), /^Ship it\nOrders route\n/);
  await page.locator("#archive").click();
  await shows(listed(page), /^Ship it\nFix the cart\n/);
  await show("archived");
  await shows(listed(page), ["Orders route"]);
  await rename("");
  await shows(listed(page), ["Add an endpoint"]);
  await page.locator("#archive").click();
  await shows(page.locator("#session-list"), /No session matches/);
});

test("the session on show is brought into view, however far down and in whatever group", async (page) => {
  const onShow = page.locator("a.session[aria-current]");
  const isInView = () => onShow.evaluateAll(([link]) => Boolean(link?.checkVisibility()) && link.getBoundingClientRect().bottom <= innerHeight + 1);
  await openSession(page, chores[140]);
  await eventually(isInView, true);
  await shows(onShow.locator(".title"), ["Chore 140"]);
  await page.getByRole("button", { name: "Back to the newest" }).click();
  await shows(listed(page), /^Ship it\n/);

  await page.getByLabel("Group by").selectOption("project");
  await shows(page.locator(".group", { has: onShow }).locator("> summary"), ["attic 150"]);
  await eventually(isInView, true);
});

test("a mistyped date is explained", { provokes: /400/ }, async (page) => {
  await openSession(page, codex);
  await page.locator("#sidebar .filters summary").click();
  await page.locator("#sidebar [name=since]").fill("soon");
  await shows(page.locator("#session-list .note"), /^since: [^`]+$/);
});
