// Agents that work together and unattended: teams, orgs, memory and schedules.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { call, compose, modelFor, start } from "./support/model.js";
import { current, heading } from "./support/pages.js";

const { annals, test } = appWith();
const shop = join(annals.home, "shop");
mkdirSync(join(shop, "build"), { recursive: true });
const children = [
  { name: "dev", role: "Writes <b>code</b>", agentId: "builtin:sde", children: [{ name: "tester", role: "Runs the tests", agentId: "builtin:general" }] },
  { name: "writer", role: "Keeps the docs", agentId: "builtin:general" },
];
writeFileSync(join(annals.home, ".annals/teams.json"), JSON.stringify([{ name: "Shop crew", agentId: "builtin:os", hierarchyMode: "strict", children }, { name: "Broken" }]));

modelFor(annals, {
  lead: [call("agent", { agent: "builtin:general", task: "#tidy the <b>build</b> folder", in_org: true }), call("agent", { agent: "builtin:explore", task: "#survey the cart" }), "The shop is in order"],
  tidy: [call("run_shell", { command: "rm -rf build" }), call("task_complete", { summary: "Swept it away" })],
  survey: [call("list_dir", {}), call("task_complete", { summary: `The cart is fine. ${"It has wheels. ".repeat(60)}That is all.` })],
  rally: [call("send_message", { to: "dev", text: "#mend the cart" }), "Waiting", "Shipped"],
  mend: [call("send_message", { to: "writer", text: "Hello" }), call("task_complete", { summary: "Mended" })],
  learn: [call("remember", { text: "Prices are in <b>cents</b>" }), call("update_state", { state: "The cart is half done" }), "Noted"],
});

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const cells = (page, column) => page.locator(`#tree tbody td:nth-child(${column})`);

test("a worker's question is answered on the root's page, and the org's page follows along", async (page) => {
  await compose(page, shop, "#lead put the shop in order");
  await page.getByLabel("Org", { exact: true }).fill("Acme");
  await page.locator("#composer [name=agent]").selectOption("builtin:os");
  await start(page);
  await shows(page.locator(".asked"), /general-1 Allow run_shell\?.*rm -rf build/);

  await page.locator("#facts").getByRole("link", { name: "Acme" }).click();
  await shows(heading(page), ["Acme"]);
  await shows(cells(page, 3), ["running", "waiting"]);
  const org = page.url();
  await page.getByRole("link", { name: "Answer" }).click();
  await press(page, "Allow");
  await page.goto(org);
  await shows(cells(page, 3), ["completed", "completed", "completed"]);
  await shows(cells(page, 1), ["coordinator", "├─ general-1", "└─ explore-1 outside the org"]);
  await shows(cells(page, 7), /^\$0\.24 \(own \$0\.12\)\n\$0\.06\n\$0\.06$/);
  await shows(page.locator("#merged"), /general-1 run_shell rm -rf build.*The shop is in order/);

  await page.getByRole("link", { name: "Messages" }).click();
  await eventually(() => page.locator("#merged .did").count(), 0);
  const letters = /^\S+ you to coordinator .*\n\S+ coordinator to general-1 task #tidy the <b>build<\/b> folder\n\S+ general-1 to coordinator report .*Swept it away\n.* to explore-1 task .*\n.* report .*wheels.*The rest$/;
  await shows(page.locator("#merged .message"), letters);
  await page.locator("#merged .said a").last().click();
  await shows(current(page), ["The shop is in order"]);

  await page.goto("/orgs");
  await shows(page.locator("#orgs tbody tr"), /^Acme .* completed 2 \$0\.\d\d/);
});

test("a team is previewed and started, and its letters name their senders", async (page) => {
  await page.goto("/orgs");
  await shows(page.locator(".roster .reach"), ["dev, tester, writer", "coordinator, tester", "coordinator, dev", "coordinator"]);
  await shows(page.locator("main .problem"), /teams\.json.*agentId/);
  await page.getByRole("link", { name: "Start it" }).click();
  await page.getByLabel("Prompt").fill("#rally the team");
  await page.locator("#composer [name=folder]").fill(shop);
  await start(page);
  await shows(page.locator("#transcript"), /From dev.*Mended/);
  await page.getByRole("link", { name: "Workers", exact: true }).click();
  await shows(cells(page, 1), ["coordinator", "└─ dev"]);
  await shows(page.locator("#merged .message .to"), ["to coordinator", "to dev task", "to coordinator report"]);
});

test("a memory leads to its step, and goes with its session", async (page) => {
  await compose(page, shop, "#learn how we price");
  await page.locator("#composer [name=agent]").selectOption("builtin:os");
  await start(page);
  await shows(page.locator("#headline .badge"), ["completed"]);
  const [session, memory] = [new URL(page.url()).pathname, `/memory?project=${shop}`];
  await page.goto(memory);
  await shows(page.locator("#memories .verbatim, #state p"), ["The cart is half done", "Prices are in <b>cents</b>"]);
  await page.locator("#memories .origins a").click();
  await shows(current(page), /^remember/);

  assert.ok((await page.request.post(`/api/v1${session}/forget`, { headers: annals.bearer })).ok());
  await page.goto(memory);
  await shows(page.locator("#memories, #state"), /^Remembered .*Nothing is remembered[^\n]*$/);
});

test("a schedule is added, refused with its fault, and removed", { provokes: /status of 400/ }, async (page) => {
  await page.goto("/schedules");
  await press(page, "New schedule");
  for (const [label, text] of [["Name", "nightly"], ["Prompt", "Sweep <b>up</b>"], ["Cron line", "61 2 29 2 *"], ["Time zone", "europe/paris"], ["Folder", shop]]) await page.getByLabel(label, { exact: true }).fill(text);
  await press(page, "Add");
  await shows(page.locator("dialog .refusal"), /its minute is 61/);
  await page.getByLabel("Cron line").fill("30 2 29 2 *");
  await press(page, "Add");
  await shows(page.locator("#schedules tbody tr"), /^nightly Sweep <b>up<\/b> 30 2 29 2 \* \(Europe\/Paris\) \d{4}-02-29 01:30 builtin:sde/);

  await annals.run("schedule", "add", "--at", "9d", "-C", shop, "later on");
  await shows(page.locator("#schedules strong"), ["nightly", "later on"]);
  await page.getByRole("button", { name: "Remove" }).first().click();
  await page.locator("dialog.question").getByRole("button", { name: "Remove" }).click();
  await shows(page.locator("#schedules strong"), ["later on"]);
});

test("the pages fit a phone", { viewport: { width: 380, height: 720 } }, async (page) => {
  for (const address of ["/orgs", "/orgs/acme", "/schedules", `/memory?project=${shop}`, "/new"]) {
    await page.goto(address);
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth), 0, address);
  }
});
