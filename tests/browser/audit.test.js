// The audit's pages, and the buttons that verify and erase.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { current } from "./support/pages.js";

const KEY = `ghp${"_"}${"q".repeat(32)}1234`;
const HOSTILE = "rm -rf '<img src=x onerror=alert(1)>'";

const risky = new Claude("risky").prompt("Tidy up").bash("git status", "clean").bash(HOSTILE, "busy", { status: 1 }).bash(`GH=${KEY} gh repo view`, "ok");
risky.edit("/etc/hosts", "a", "b").edit("/home/dev/shop/a.py", "a", "b");
const busy = new Claude("busy").at("2026-03-01T10:00:00Z").prompt("Count");
for (let number = 1; number <= 130; number++) busy.bash(`echo ${number}`, "");
const { annals, test } = appWith(risky, busy, new Claude("doomed").prompt("A walrus").reply("So it is"));

const found = (page) => page.locator(".findings .lines > code");
const outcome = (page, text) => page.locator("#outcome", { hasText: text }).waitFor();

test("the risky commands are one switch away, lead to their steps and export as CSV", async (page) => {
  await page.goto("/");
  await page.getByRole("banner").getByRole("link", { name: "Audit" }).click();
  await page.getByLabel("Risky only").check();
  await shows(found(page), [HOSTILE]);
  await shows(page.locator(".ending"), ["failed (1)"]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export CSV" }).click()]);
  const rows = readFileSync(await download.path(), "utf8").trim().split("\n");
  assert.deepEqual([rows.length, rows[1].split(",")[3]], [2, HOSTILE]);
  await found(page).click();
  await current(page).getByText("rm -rf").first().waitFor();
});

test("a long list goes on as it is scrolled, and files are flagged", async (page) => {
  await page.goto("/audit?q=echo");
  await found(page).last().scrollIntoViewIfNeeded();
  await page.getByText("echo 1", { exact: true }).waitFor({ state: "attached" });
  await page.getByRole("link", { name: "Files" }).click();
  await page.getByLabel("Flagged only").check();
  await shows(page.locator(".findings .lines > :is(code, .flags)"), ["/etc/hosts", "outside the workspace"]);
});

test("a seal is downloaded and verified against, and another file is refused", { provokes: /400/ }, async (page) => {
  await page.goto("/audit/proof");
  const [seal] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download a seal" }).click()]);
  await page.getByLabel("Verify against a seal").setInputFiles(await seal.path());
  await outcome(page, "holds everything that was sealed");
  await page.getByLabel("Import a bundle").setInputFiles(await seal.path());
  await outcome(page, "nothing was imported");
});

test("a secret is masked until revealed, and redacted only once that is confirmed", async (page) => {
  await page.goto("/audit?q=GH");
  await shows(found(page), ["GH=ghp_••••••••1234 gh repo view"]);
  await page.getByLabel("Reveal secrets").check();
  await shows(found(page), [`GH=${KEY} gh repo view`]);
  await page.getByRole("link", { name: "Secrets" }).click();
  await page.getByRole("button", { name: "Redact" }).click();
  await page.keyboard.press("Escape");
  assert.equal(JSON.parse((await annals.run("audit", "secrets", "--json")).stdout).length, 1);
  await page.getByRole("button", { name: "Redact" }).click();
  await page.getByRole("button", { name: "Erase" }).click();
  await outcome(page, "risky.jsonl");
  await page.goto("/audit?q=GH&reveal=true");
  await shows(found(page), ["GH=[redacted] gh repo view"]);
});

test("a session is restored, and then forgotten", async (page) => {
  const file = join(annals.home, new Claude("doomed").path);
  rmSync(file);
  await page.goto("/sessions/doomed/forget");
  await page.getByRole("button", { name: "Restore the files" }).click();
  await outcome(page, "Wrote 1 file");
  assert.match(readFileSync(file, "utf8"), /A walrus/);
  await page.getByRole("button", { name: "Forget this session" }).click();
  await page.getByRole("button", { name: "Erase" }).click();
  await outcome(page, "Erased from");
  assert.deepEqual(JSON.parse((await annals.run("search", "walrus", "--json")).stdout), []);
});

test("a revealing address is not kept, and letters typed in a list are not keys", async (page) => {
  await page.goto("/audit?q=git&reveal=true");
  await page.waitForURL("/audit?q=git");
  await page.goto("/sessions/risky");
  await page.getByRole("button", { name: "Files", exact: true }).click();
  await page.locator("#file-pane select").press("t");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "");
});
