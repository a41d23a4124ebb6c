// History that is not written in the tidy way, or changes under an open page.

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";
import { openRow, openSession } from "./support/pages.js";

// The first result is written before the second call of the same response.
const interleaved = new Claude("interleaved").prompt("Read both").call(["Read", { file_path: "a" }], ["Read", { file_path: "b" }]).result("A").result("B");
interleaved.rows.splice(2, 2, interleaved.rows[3], interleaved.rows[2]);
const uncounted = new Claude("uncounted").prompt("Read it").call(["Read", { file_path: "/home/dev/shop/src/cart.py", limit: 5 }]).result("pass");
const { test, annals } = appWith(interleaved, uncounted);

test("calls of one response are parallel even with a result between them", async (page) => {
  await openSession(page, interleaved);
  await shows(page.getByRole("group", { name: "Parallel calls" }).locator(".subject"), ["a", "b"]);
});

test("usage that was not recorded is unknown, not nothing", async (page) => {
  await openSession(page, uncounted);
  await shows(page.locator("#panel :is(.cost, .caveat)"), ["unknown", "The agent recorded no usage."]);
  await shows(page.locator("#position"), ["3 steps"]);
});

test("a file is named once, from the project's folder", async (page) => {
  await openSession(page, uncounted);
  const read = await openRow(page, "cart.py");
  await shows(read.locator(".subject, dt"), ["src/cart.py", "limit"]);
});

test("the usage page stays live while a drop-down has the focus", async (page) => {
  await page.goto("/usage");
  await page.getByLabel("Measure").focus();
  const sessions = page.locator(".tiles a", { hasText: "Sessions" }).locator("strong");
  await shows(sessions, ["2"]);
  annals.write(conversation("late", 1));
  await shows(sessions, ["3"]);
});
