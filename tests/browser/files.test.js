// The file pane, and the way from it to a session's changes and to blame.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { openSession } from "./support/pages.js";

const project = realpathSync(mkdtempSync(join(tmpdir(), "annals-files-")));
after(() => rmSync(project, { recursive: true }));
const [cart, notes] = [join(project, "src/cart.py"), join(project, "notes.md")];
const first = "def total(prices):\n    return '<b>0</b>'\n";
mkdirSync(join(project, "src"));
writeFileSync(cart, "# By a person\ndef total(prices):\n    return sum(prices)\n");

const write = (session, file_path, content) => session.call(["Write", { file_path, content }]).result("Written", { type: "create", content });
const session = write(new Claude("files", { project }).prompt("Start the cart"), cart, first)
  .prompt("Sum the prices")
  .call(["Edit", { file_path: cart }])
  .result("Updated", { originalFile: first, oldString: "'<b>0</b>'", newString: "sum(prices)" });
write(session, notes, "Notes\n").bash("date >> notes.md", "").reply("Done");
const { test } = appWith(session);

const lines = (page, kind = "") => page.locator(`#file-pane .listing > span${kind}`);
const scrubTo = (page, step) => page.getByRole("slider", { name: "Step" }).fill(String(step));

test("the pane follows the scrubber", async (page) => {
  await openSession(page, session, "?step=1");
  await page.getByRole("button", { name: "Files", exact: true }).click();
  await shows(page.locator("#file-pane .note"), ["No file has been changed yet."]);
  await scrubTo(page, 4);
  await shows(lines(page), ["def total(prices):", "return '<b>0</b>'"]);
  await scrubTo(page, 8);
  await shows(lines(page, ".latest"), ["return sum(prices)"]);
  await scrubTo(page, 11);
  await shows(lines(page), ["Notes"]);
  await scrubTo(page, 14);
  await page.locator("#file-pane .problem", { hasText: "`date >> notes.md` at step 12 wrote to it" }).waitFor();
  await shows(lines(page), []);
});

test("a file chosen in the side panel stays in the pane until that is closed", async (page) => {
  await openSession(page, session);
  await page.locator("#panel [data-file]", { hasText: "cart.py" }).click();
  await shows(lines(page, ".latest"), ["return sum(prices)"]);
  await scrubTo(page, 1);
  await shows(page.locator("#file-pane .note"), ["The file does not exist at this step."]);
  await page.getByRole("button", { name: "Files", exact: true }).click();
  await shows(page.locator("#file-pane"), []);
});

test("changes lead to blame, and blame to the step that wrote a line", async (page) => {
  await openSession(page, session, "?file=src/cart.py");
  await page.locator("#file-pane").getByRole("link", { name: "All changes" }).click();
  await page.locator(".files .card", { hasText: "src/cart.py" }).getByRole("link", { name: "Blame" }).click();
  await shows(page.locator(".blame section"), ["# By a person", "Start the cart def total(prices):", "Sum the prices return sum(prices)"]);
  await page.locator(".blame").getByRole("link", { name: "Start the cart" }).click();
  await shows(lines(page), ["def total(prices):", "return '<b>0</b>'"]);
});
