// How each kind of step is shown.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, Codex, PIXEL, image } from "./support/history.js";
import { current, heading, openRow, openSession, row } from "./support/pages.js";

const MARKDOWN = "## Findings\n\nIt is **rounded** twice.\n\n- first\n- second\n\n| File | Line |\n|---|---|\n| cart.py | 7 |\n\n```python\ndef total():\n    return 'sum'\n```";
const HUGE = `${"a line of the build's log\n".repeat(4000)}the very last line`;

const scout = new Claude("tour", { subAgent: "scout" }).prompt("Find the sum").bash("grep -rn sum", "cart.py:7:sum").reply("The scout found it");
const tour = new Claude("tour")
  .prompt([{ type: "text", text: "Fix the cart" }, image("image/png", PIXEL)])
  .think("Perhaps the rounding")
  .skill("release-notes", "Write them in the past tense.")
  .call(["Read", { file_path: "/home/dev/shop/left.txt" }], ["Read", { file_path: "/home/dev/shop/right.txt" }])
  .result("on the left")
  .result("on the right")
  .bash("pytest", "1 failed, 2 passed", { status: 3 })
  .edit("/home/dev/shop/cart.py", "round(total)", "total")
  .bash("make all", HUGE)
  .delegate("Scout ahead", scout)
  .compact()
  .reply(MARKDOWN)
  .prompt("Once more")
  .fail("API Error: overloaded");
const origin = new Claude("origin").prompt("Shared question").reply("Shared answer");
const fork = origin.forkedAs("fork").at("2026-03-02T11:00:00Z").prompt("Own question").reply("Own answer");
const codex = new Codex("thread").prompt("List the routes").exec("ls routes", "orders.rs").reply("There is one");
const { test } = appWith(tour, scout, origin, fork, codex);

test("a reply is Markdown, with highlighted code", async (page) => {
  await openSession(page, tour);
  const reply = row(page, "Findings");
  await shows(reply.locator("h2, strong, li, td"), ["Findings", "rounded", "first", "second", "cart.py", "7"]);
  await shows(reply.locator(".t-keyword"), ["def", "return"]);
  const colour = (selector) => reply.locator(selector).first().evaluate((token) => getComputedStyle(token).color);
  assert.equal(new Set([await colour("pre"), await colour(".t-keyword"), await colour(".t-string")]).size, 3);
});

test("a call is one line that opens into its output and exit status", async (page) => {
  await openSession(page, tour);
  await shows(row(page, "pytest").locator(".body"), ["Bash pytest 1.0s exit 3"]);
  const call = await openRow(page, "pytest");
  await shows(call.locator(".detail"), /exit status 3.*1 failed, 2 passed/i);
  await call.locator("summary").click();
  await shows(call.locator("pre"), []);
});

test("parallel calls are grouped, each with its own result", async (page) => {
  await openSession(page, tour);
  await shows(page.getByRole("group", { name: "Parallel calls" }).locator(".subject"), /^.*left\.txt\n.*right\.txt$/);
  await shows((await openRow(page, "right.txt")).locator("pre"), ["on the right"]);
  await shows((await openRow(page, "left.txt")).locator("pre"), ["on the left"]);
});

test("an edit is a diff", async (page) => {
  await openSession(page, tour);
  const edit = await openRow(page, "Edit");
  await shows(edit.locator(".changes"), ["+1 −1"]);
  await shows(edit.locator(".diff .removed[data-old='7']"), ["-round(total)"]);
  await shows(edit.locator(".diff .added[data-new='7']"), ["+total"]);
});

test("an image is drawn", async (page) => {
  await openSession(page, tour);
  await eventually(() => row(page, "Fix the cart").locator("img").evaluate((picture) => picture.naturalWidth), 1);
});

test("reasoning is on a toggle, which is remembered", async (page) => {
  const reasoning = page.locator(".reasoning .detail");
  await openSession(page, tour);
  await shows(reasoning, []);
  await page.locator("#reasoning").check();
  await shows(reasoning, ["Perhaps the rounding"]);
  await openSession(page, tour);
  await shows(reasoning, ["Perhaps the rounding"]);
  await page.locator("#reasoning").uncheck();
  await shows(reasoning, []);
});

test("a sub-agent opens in place, and as a session", async (page) => {
  await openSession(page, tour);
  const call = await openRow(page, "Scout ahead");
  await shows(call.locator(".embedded"), /Find the sum.*grep -rn sum.*The scout found it/);
  await call.locator(".embedded summary").click();
  await shows(call.locator(".embedded pre"), /cart\.py:7:sum/);
  await shows(heading(page), ["Fix the cart"]);
  await call.getByRole("link", { name: "open as a session" }).click();
  await shows(page.locator("#facts .tie"), ["Sub-agent of Fix the cart"]);
});

test("a skill is its name; compaction and errors are marked", async (page) => {
  await openSession(page, tour);
  await shows(row(page, "release-notes").locator(".body"), ["Skill release-notes"]);
  await shows(page.locator(".label.warn"), ["Context compacted"]);
  await shows(row(page, "overloaded").locator(".label.bad"), ["Failed"]);
  await shows((await openRow(page, "release-notes")).locator(".detail"), /past tense/);
});

test("a fork marks what it inherited, and the original marks nothing", async (page) => {
  const inherited = page.locator(".step", { has: page.locator(".tag", { hasText: "inherited" }) }).locator(".detail");
  await openSession(page, fork);
  await shows(inherited, ["Shared question", "Shared answer"]);
  await page.locator("#facts .tie a").click();
  await shows(page.locator(".step .detail"), ["Shared question", "Shared answer"]);
  await shows(inherited, []);
});

test("huge output loads on request", async (page) => {
  await openSession(page, tour);
  const call = await openRow(page, "make all");
  assert.doesNotMatch(await call.textContent(), /the very last line/);
  await call.getByRole("button", { name: /Load all 10\d\.\d kB/ }).click();
  await eventually(async () => (await call.locator("pre").last().textContent()) === HUGE, true);
  await shows(call.getByRole("button", { name: /Load/ }), []);
});

test("a step's link opens on that step", async (page) => {
  await openSession(page, tour);
  const link = await row(page, "pytest").locator(".gutter").getAttribute("href");
  await page.goto(link);
  await shows(current(page), /pytest.*1 failed, 2 passed/);
});

test("the header gives the revisions and copies the resume command", { permissions: ["clipboard-read", "clipboard-write"] }, async (page) => {
  for (const [session, command, folder] of [[tour, "claude --resume tour", "shop"], [codex, "codex resume thread", "api"]]) {
    await openSession(page, session);
    await shows(page.locator("#facts"), /1 revision/);
    await page.getByRole("button", { name: command }).click();
    await eventually(() => page.evaluate(() => navigator.clipboard.readText()), `cd /home/dev/${folder} && ${command}`);
  }
});

test("a Codex session is shown the same way, with nothing twice", async (page) => {
  await openSession(page, codex);
  await shows(page.locator(".step :is(.subject, .detail > .verbatim, .prose)"), ["List the routes", "ls routes", "There is one"]);
  await shows((await openRow(page, "ls routes")).locator(".detail"), /exit status 0.*orders\.rs/i);
});
