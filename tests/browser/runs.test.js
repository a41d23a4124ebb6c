// The composer and the dock, with a scripted stand-in for an ACP agent.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { conversation } from "./support/history.js";
import { openSession } from "./support/pages.js";

const imported = conversation("imported", 1);
const { annals, test } = appWith(imported);
const standin = fileURLToPath(new URL("../agents/scripts/standin", import.meta.url));
/** The stand-in is a part of Rust's end-to-end tests. */
const built = execFileSync("cargo", ["test", "--test", "e2e", "--no-run", "--message-format=json"], { cwd: new URL("../..", import.meta.url), encoding: "utf8", maxBuffer: Infinity });
const program = built.trim().split("\n").map((line) => JSON.parse(line)).find((it) => it.target?.name === "e2e" && it.executable).executable;

/** Sets up the agent `standin`, with what it does for each prompt. */
function equip(scripts) {
  const folder = join(annals.home, "scripts");
  mkdirSync(folder, { recursive: true });
  for (const [name, steps] of Object.entries(scripts)) writeFileSync(join(folder, `${name}.json`), JSON.stringify(steps));
  const file = join(annals.home, ".annals/settings.jsonc");
  const custom = { standin: ["env", `STANDIN_SCRIPTS=${folder}`, standin, program, "acp"] };
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), "agents.custom": custom }));
}

async function compose(page, prompt) {
  await page.goto("/new");
  await page.locator("#composer [name=agent]").selectOption("standin");
  await page.getByLabel("Prompt").fill(prompt);
}

const status = (page) => page.locator("#headline .badge");

test("a run is started, answered, followed up and cancelled, and outlives its page", async (page) => {
  equip({
    tidy: [{ call: "rm -rf '<b>build</b>'" }, { call: "git clean -fd" }, { call: "git clean -fdx" }, { say: "Tidied" }],
    also: [{ say: "Also done" }],
    wait: [{ await: "never" }],
  });
  await compose(page, "tidy the shop");
  await page.getByLabel("Prompt").press("Enter");
  await shows(page.locator(".asked pre"), ["rm -rf '<b>build</b>'"]);

  const address = page.url();
  await page.goto("about:blank");
  await page.goto(address);
  await page.getByLabel("Follow-up").pressSequentially("also sweep");
  await page.getByLabel("Follow-up").press("Enter");
  await shows(page.locator("#run .queued"), /also sweep/);
  await assert.rejects(annals.run("agents", "answer", "last", "--reply", "Not that one"), /cannot be given a reason/);
  await page.getByRole("button", { name: "Deny" }).click();
  await shows(page.locator(".asked pre"), ["git clean -fd"]);
  await page.getByLabel("The rule to store").fill("run_shell(git clean *)");
  await page.getByRole("button", { name: "Always allow" }).click();
  await shows(page.locator("#transcript"), /you refused.*you allowed.*git clean -fdx.*Tidied.*also sweep.*Also done/);
  await shows(status(page), ["completed"]);
  assert.match(readFileSync(join(annals.home, ".annals/permissions.json"), "utf8"), /git clean \*/);

  await page.locator("#follow-up [name=mode]").selectOption("plan");
  await page.getByLabel("Follow-up").fill("wait for me");
  await page.getByRole("button", { name: "Send" }).click();
  await shows(page.locator("#transcript"), /wait for me.*plan mode/);
  await page.getByRole("button", { name: "Cancel" }).click();
  await eventually(() => page.locator("#cancel").count(), 0);
  await shows(status(page), ["interrupted"]);
});

test("a refusal keeps what was typed, and an imported session has no dock", { provokes: /status of 400/ }, async (page) => {
  equip({});
  await compose(page, "tidy the shop");
  await page.locator("#composer [name=folder]").fill("/no/such/folder");
  await page.getByRole("button", { name: "Start", exact: true }).click();
  await shows(page.locator("#composer .refusal"), /is not a folder/);
  assert.equal(await page.getByLabel("Prompt").inputValue(), "tidy the shop");

  await page.locator("#composer [name=folder]").fill(annals.home);
  await page.locator("#composer [name=agent]").selectOption("builtin:sde");
  await page.locator("#composer [name=effort]").selectOption("high");
  await page.locator("#composer [name=agent]").selectOption("standin");
  await page.getByRole("button", { name: "Start", exact: true }).click();
  await shows(page.locator("#composer .refusal"), /built-in agent accepts an effort/);

  await openSession(page, imported);
  assert.equal(await page.locator("#dock").count(), 0);
});
