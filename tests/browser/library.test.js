// The pages of agents and skills.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { heading } from "./support/pages.js";

const { annals, test } = appWith();
const MARKUP = "<img src=x onerror=alert(1)>";

function write(path, text) {
  mkdirSync(dirname(join(annals.home, path)), { recursive: true });
  writeFileSync(join(annals.home, path), text);
}
const read = (path) => readFileSync(join(annals.home, path), "utf8");
const defined = async (id) => JSON.parse((await annals.run("agents", "show", id, "--json")).stdout);
const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
const dialog = (page) => page.locator("dialog[open]");

async function save(page) {
  await press(page, "Save");
  await page.locator(".save.pending").waitFor({ state: "detached" });
}

test("an agent is created, edited and removed, and only what changed is written", { provokes: /status of 409/ }, async (page) => {
  await page.goto("/usage");
  await page.getByRole("link", { name: "Agents" }).click();
  await press(page, "New agent");
  await dialog(page).getByLabel("Id").fill("scout");
  await press(page, "Create");
  await shows(heading(page), ["Agents / scout custom"]);

  await page.getByLabel("Soul", { exact: true }).fill("Look around.");
  await page.getByLabel("Temperature").fill("9");
  await page.getByLabel("Denied tools").fill("run_shell\nweb_fetch");
  await page.getByLabel("Uses the workspace").uncheck();
  await page.getByLabel("General", { exact: true }).and(page.locator("select")).selectOption("worktree");
  await shows(page.locator(".unsaved"), ["5 unsaved changes"]);
  await press(page, "Save");
  await shows(page.locator(".refusal"), /from 0 to 2/);
  await page.getByLabel("Temperature").fill("0.5");
  await save(page);
  await shows(page.locator(".tools del"), ["run_shell", "web_fetch"]);
  assert.deepEqual((await defined("scout")).written, {
    id: "scout",
    name: "scout",
    inheritsFrom: "builtin:sde",
    soulContent: "Look around.",
    temperature: 0.5,
    loadWorkspaceResources: false,
    tools: { excludedTools: ["run_shell", "web_fetch"] },
    subAgents: [{ agentId: "builtin:general", isolation: "worktree" }],
  });

  await page.locator("[data-unsets=soulContent]").check();
  await page.getByRole("link", { name: "Its skills" }).click();
  await press(dialog(page), "Cancel");
  await save(page);
  assert.match(await page.getByLabel("Soul", { exact: true }).inputValue(), /software engineer/);
  await press(page, "Remove");
  await press(dialog(page), "Remove");
  await shows(page.locator(".shelf .title a"), ["OS", "SDE", "Explore", "General"]);
});

test("another tool's agent is shown as text, and imported to be edited", async (page) => {
  write(".claude/agents/odd.md", `---\nname: odd\ndescription: ${MARKUP}\n---\n</textarea>${MARKUP}`);
  write(".claude/agents/broken.md", "---\nname: broken\ntools: [\n---\n");
  await page.goto("/agents");
  await shows(page.locator("main"), /broken\.md:3.*<img src=x/);
  await page.getByRole("link", { name: "odd" }).click();
  assert.ok(await page.getByLabel("Soul", { exact: true }).isDisabled());
  await press(page, "Import to edit");
  await shows(heading(page), ["Agents / odd custom"]);
  assert.equal(await page.getByLabel("Soul", { exact: true }).inputValue(), `</textarea>${MARKUP}`);
});

test("a skill is written beside its preview, gains a file, and moves with it", async (page) => {
  write("shop/README", "");
  await page.goto("/skills");
  await page.locator("main").getByLabel("Project", { exact: true }).fill(join(annals.home, "shop"));
  await page.keyboard.press("Enter");
  await page.waitForURL(/shop/);
  await press(page, "New skill");
  await dialog(page).getByLabel("Name").fill("notes");
  await press(page, "Create");
  await shows(heading(page), ["Skills / notes ready"]);

  const editor = page.getByLabel("SKILL.md");
  await editor.fill("---\nbins: [\n---\n");
  await shows(page.locator("#skill-preview .problem"), /SKILL\.md:2/);
  await editor.fill(`---\ndescription: Writes the release notes\n---\n${"word ".repeat(6000)}`);
  await shows(page.locator("#skill-preview"), /About [\d,]{5,} tokens.*over 5,000/);
  const text = `---\ndescription: Writes the release notes\n---\n**Sort** them ${MARKUP}\n`;
  await editor.fill(text);
  await shows(page.locator("#skill-preview .prose"), [`Sort them ${MARKUP}`]);
  const [left, right] = [await editor.boundingBox(), await page.locator("#skill-preview").boundingBox()];
  assert.ok(right.x >= left.x + left.width, "the preview is beside the text");
  await save(page);

  await press(page, "Add a file");
  await dialog(page).getByLabel("Path").fill("scripts/a b.sh");
  await press(page, "Add");
  await page.getByRole("textbox", { name: "scripts/a b.sh" }).fill("echo\n");
  await save(page);
  await page.getByRole("link", { name: "SKILL.md" }).click();
  await page.locator("[name=scope]").selectOption("user");
  await page.getByLabel("Switched on").uncheck();
  await save(page);
  await shows(heading(page), ["Skills / notes disabled"]);
  assert.deepEqual([read(".annals/skills/notes/SKILL.md"), read(".annals/skills/notes/scripts/a b.sh")], [text, "echo\n"]);
  assert.ok(!existsSync(join(annals.home, "shop/.annals/skills/notes")));
});

test("a skill is installed, updated and deleted", async (page) => {
  const git = (...words) => execFileSync("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", ...words], { cwd: join(annals.home, "pdf"), env: { PATH: process.env.PATH } });
  const publish = (body) => {
    write("pdf/SKILL.md", body);
    for (const words of [["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", body]]) git(...words);
  };
  publish("First");
  await page.goto("/skills");
  await press(page, "Install a skill");
  await dialog(page).getByLabel("Source").fill(join(annals.home, "pdf"));
  await press(page, "Install");
  await shows(page.locator(".facts"), /Never used From .*pdf at [0-9a-f]{10}/);
  publish("Second");
  await press(page, "Update");
  await shows(page.locator("#skill-preview .prose"), ["Second"]);
  await press(page, "Delete");
  await press(dialog(page), "Delete");
  await eventually(() => existsSync(join(annals.home, ".annals/skills/pdf")), false);
  await shows(heading(page), ["Agents and skills"]);
});

test("no drop-down submits its dialog, while a filter applies at once and keeps the focus", async (page) => {
  for (const [address, name] of [["/schedules", "New schedule"], ["/agents", "New agent"], ["/skills", "New skill"], ["/skills", "Install a skill"]]) {
    await page.goto(address);
    await press(page, name);
    for (const field of await dialog(page).locator(":required").all()) await field.fill("early");
    await dialog(page).locator("form").evaluate((form) => form.addEventListener("submit", () => (form.dataset.submitted = "yes")));
    await dialog(page).locator("select").first().focus();
    for (const key of ["ArrowDown", "ArrowUp"]) await page.keyboard.press(key);
    assert.equal(await dialog(page).locator("form").getAttribute("data-submitted"), null, name);
  }
  await press(dialog(page), "Cancel");
  await page.getByLabel("Order").focus();
  await page.keyboard.press("ArrowDown");
  await page.waitForURL(/order=/);
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Order");
});

test("the pages fit a phone", { viewport: { width: 380, height: 720 } }, async (page) => {
  for (const address of ["/agents", "/agents/builtin:os", "/skills", "/skills/create-skill"]) {
    await page.goto(address);
    assert.deepEqual(await page.locator(".top, main").evaluateAll((parts) => parts.map((part) => part.scrollWidth <= part.clientWidth + 1)), [true, true], address);
  }
});
