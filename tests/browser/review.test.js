// The review of a branch, what spending bought, and the ways to and from them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude } from "./support/history.js";

const project = realpathSync(mkdtempSync(join(tmpdir(), "annals-review-")));
after(() => rmSync(project, { recursive: true }));
const env = { PATH: process.env.PATH, HOME: project };
const git = (...words) => execFileSync("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", ...words], { cwd: project, env });
const [file_path, content] = [join(project, "tax.py"), "def tax(price):\n    return '<b>0</b>'\n"];
git("init", "-qb", "main");
git("commit", "--allow-empty", "-m", "Begin");
git("switch", "-qc", "tax");
writeFileSync(file_path, `# By a person\n${content}`);
git("add", ".");
git("commit", "-m", "Charge <i>tax</i>");

const session = new Claude("tax", { project }).prompt("Add tax");
session.call(["Write", { file_path, content }]).result("Written", { type: "create", content });
const { test } = appWith(session.bash("pytest", "== 1 passed in 0.1s ==").reply("Done", [1000, 200]));

test("a branch's diff leads to the step that wrote each hunk", async (page) => {
  await page.goto("/audit");
  await page.getByRole("link", { name: "Review", exact: true }).click();
  await page.locator("main").getByRole("link", { name: /annals-review-/ }).click();
  await shows(page.locator(".review .summary dd"), ["2 by agents, 1 by no recorded agent", "passed after the agents' last edit; 1 commit with other lines came later", "none found", "$0.01 for the whole of 1 session"]);
  await shows(page.locator(".review .by-agent .added"), ["+def tax(price):", "+ return '<b>0</b>'"]);
  await page.locator(".review .blame").getByRole("link", { name: "Add tax" }).click();
  await page.waitForURL(/\/sessions\/.*step=4/);
});

test("a wrong change can be corrected in place", async (page) => {
  await page.goto(`/review?project=${project}&target=--all`);
  await page.getByRole("alert").filter({ hasText: "is not a revision" }).waitFor();
  await page.getByLabel("Change", { exact: true }).fill("main..tax");
  await page.getByRole("button", { name: "Review", exact: true }).click();
  await page.getByRole("heading", { name: "main..tax" }).waitFor();
});

test("usage leads to what it bought, and a commit there to its review", async (page) => {
  await page.goto("/usage");
  await page.getByRole("link", { name: "What it bought" }).click();
  await shows(page.locator(".card", { hasText: "Agents' lines" }).locator("td.number"), ["2", "2 (100%)", "0 (0%)", "0 (0%)"]);
  await page.getByRole("link", { name: "Charge <i>tax</i>" }).click();
  await page.getByRole("heading", { name: /^Commit \w{7}$/ }).waitFor();
});

test("both pages fit a phone", { viewport: { width: 380, height: 720 } }, async (page) => {
  for (const address of [`/review?project=${project}`, "/usage/outcomes"]) {
    await page.goto(address);
    await page.locator("main section.card").first().waitFor();
    const cut = await page.locator("html, main, main .card").evaluateAll((parts) => parts.filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.className));
    assert.deepEqual(cut, [], address);
  }
});
