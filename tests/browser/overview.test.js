// The first page, and the questions of a session that the person started. The test plays Claude Code.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";

const { annals, test } = appWith(conversation("earlier", 1));

function begin(id, prompt) {
  const session = new Claude(id).at(new Date().toISOString()).prompt(prompt);
  annals.write(session);
  return session;
}

function report(session, status) {
  mkdirSync(join(annals.home, ".claude/sessions"), { recursive: true });
  const file = { pid: process.pid, sessionId: session.id, entrypoint: "cli", status, waitingFor: "permission prompt", statusUpdatedAt: Date.now() };
  writeFileSync(join(annals.home, `.claude/sessions/${process.pid}.json`), JSON.stringify(file));
}

let asking = 0;

/** Asks as Claude Code does, and gives the hook's decision. All sessions share this process's status file. */
async function ask(session, tool_name, tool_input) {
  asking += 1;
  report(session, "waiting");
  const hook = annals.run("hook", "claude-code");
  const transcript_path = join(annals.home, session.path);
  hook.child.stdin.end(JSON.stringify({ hook_event_name: "PermissionRequest", session_id: session.id, cwd: annals.home, transcript_path, tool_name, tool_input }));
  const { stdout } = await hook;
  if (--asking === 0) report(session, "busy");
  return JSON.parse(stdout).hookSpecificOutput?.decision;
}

test("the first page says what needs you, and keeps an answer that is being typed", async (page) => {
  await page.goto("/");
  await shows(page.locator("main h1"), ["Nothing needs you"]);
  assert.equal(await page.locator("#ended .entry").count(), 1);
  const [shop, blog] = [begin("shop", "Ship <b>the shop</b>"), begin("blog", "Tidy the blog")];
  const decision = ask(shop, "AskUserQuestion", { questions: [{ question: "Which <i>day</i>?", options: [{ label: "Monday" }] }] });
  await shows(page.locator(".needs-you .said"), ["Which <i>day</i>?"]);
  await shows(page.locator(".needs-you .entry > .badge"), ["waiting for an answer"]);
  await shows(page.locator("#session-list [data-status=waiting] .title"), ["Ship <b>the shop</b>"]);
  await eventually(async () => (await page.title()).slice(0, 3), "(1)");

  await page.getByLabel("Your answer").fill("Friday");
  annals.write(blog.call(["Bash", { command: "make <u>site</u>" }]));
  await shows(page.locator("#running .detail"), ["Bash: make <u>site</u>"]);
  await page.keyboard.type(" night");
  await page.keyboard.press("Enter");
  assert.deepEqual((await decision).updatedInput.answers, { "Which <i>day</i>?": "Friday night" });
  await shows(page.locator("main h1"), ["Nothing needs you"]);
  await eventually(() => page.title(), "Now · Annals");
});

test("several questions get an answer each, and a card that has moved takes no click at once", async (page) => {
  const [first, second] = [begin("first", "First of two"), begin("second", "Second of two")];
  await page.goto("/");
  const questions = ["Which database?", "Which cache?"].map((question) => ({ question, options: [{ label: "None" }] }));
  const answers = ask(first, "AskUserQuestion", { questions });
  await page.getByLabel("Which database?").fill("SQLite");
  await page.keyboard.press("Enter");
  const edit = ask(second, "Edit", { file_path: "/cart.py", old_string: "total = 0", new_string: "total = 1" });
  await shows(page.locator(".asked .details", { hasText: "total" }), /total = 0.*total = 1/s);
  await page.evaluate(() => {
    const { animate } = Element.prototype;
    window.held = [];
    // Paused, so that the test does not depend on its own speed.
    Element.prototype.animate = function (...given) {
      const animation = animate.apply(this, given);
      animation.pause();
      window.held.push(animation);
      return animation;
    };
  });
  await page.getByLabel("Which cache?").fill("None");
  await page.keyboard.press("Enter");
  assert.deepEqual((await answers).updatedInput.answers, { "Which database?": "SQLite", "Which cache?": "None" });
  await shows(page.locator(".needs-you .title"), ["Second of two"]);
  const allow = page.getByRole("button", { name: "Allow" });
  assert.equal(await allow.evaluate((button) => getComputedStyle(button).pointerEvents), "none");
  await page.evaluate(() => window.held.forEach((animation) => animation.finish()));
  await allow.click();
  assert.equal((await edit).behavior, "allow");
});

test("a question appears under the replay, and a hidden tab is told of it", {}, async (page) => {
  await page.addInitScript(() => {
    window.notified = [];
    window.Notification = class {
      static permission = "granted";
      constructor(title, { body }) {
        window.notified.push(`${title}: ${body}`);
      }
    };
  });
  const session = begin("docs", "Publish the docs");
  await page.goto("/");
  await page.locator("#running .entry", { hasText: "Publish the docs" }).click();
  await shows(page.locator("#headline .badge"), ["running"]);
  const look = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await look(true);
  const decision = ask(session, "Bash", { command: "make publish" });
  await eventually(async () => (await page.title()).slice(0, 3), "(1)");
  const told = () => page.evaluate(() => window.notified.filter((it) => it.includes("docs")));
  await eventually(told, ["Claude Code in shop needs permission: Publish the docs\nmake publish"]);

  await look(false);
  await shows(page.locator("#asking pre"), ["make publish"]);
  await page.getByRole("button", { name: "Deny" }).click();
  assert.equal((await decision).behavior, "deny");
  await shows(page.locator("#asking .asked"), []);
  assert.equal((await told()).length, 1);
});
