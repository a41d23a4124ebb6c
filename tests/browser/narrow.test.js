// A window as narrow as a phone's.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { heading, listed, openRow, openSession, searchInPalette } from "./support/pages.js";

const WIDE = "unbroken_".repeat(30);
const NARROW = { viewport: { width: 380, height: 720 } };

const wide = new Claude("0b6c7f0e-6d2a-4c59-9d53-3f0c1f6f5a10", { project: `/home/dev/${WIDE}`, branch: WIDE, model: WIDE.slice(0, 90) })
  .prompt(WIDE)
  .bash(`echo ${WIDE}`, WIDE)
  .edit(`/home/dev/${WIDE}.py`, WIDE, "short")
  .reply(`${WIDE}\n\n\`\`\`\n${WIDE}\n\`\`\`\n\n|${" column |".repeat(20)}\n|${"---|".repeat(20)}`);
const plain = new Claude("plain").prompt("Plain").reply("Yes");
const { test } = appWith(wide, plain);

/** Code and tables may scroll within themselves; the page and its main parts may not. */
async function assertFits(page) {
  const overflowing = await page.locator("html, body, .top, .top nav, main, #session-header, #transcript, #player, #panel, #session-list, dialog, #palette-results").evaluateAll((parts) =>
    parts.filter((part) => part.scrollWidth > part.clientWidth + 1 || part.getBoundingClientRect().right > innerWidth + 1).map((part) => `${part.localName}#${part.id}`),
  );
  assert.deepEqual(overflowing, [], `${page.url()} overflows in ${overflowing}`);
}

test("a replay fits, with its rows and its panel open", NARROW, async (page) => {
  await openSession(page, wide);
  await openRow(page, "echo");
  await openRow(page, "Edit");
  await assertFits(page);
  await page.getByRole("button", { name: "Show or hide the side panel" }).click();
  await shows(page.locator("#panel"), /Files changed/i);
  await assertFits(page);
});

test("the sidebar comes on request, and goes once a session is chosen", NARROW, async (page) => {
  await openSession(page, wide);
  await shows(page.locator("#sidebar"), []);
  await page.getByRole("button", { name: "Show or hide the sidebar" }).click();
  await shows(listed(page), /Plain/);
  await assertFits(page);
  await listed(page).filter({ hasText: "Plain" }).click();
  await shows(heading(page), ["Plain"]);
  await shows(page.locator("#sidebar"), []);
});

for (const address of ["/search?q=unbroken", "/usage?measure=tokens", "/sessions", "/", "/digest?since=2026-03"]) {
  test(`${address} fits`, NARROW, async (page) => {
    await page.goto(address);
    await shows(page.locator("main"), /unbroken_/);
    await assertFits(page);
  });
}

test("the palette and the help fit", NARROW, async (page) => {
  await openSession(page, plain);
  await searchInPalette(page, "unbroken");
  await page.locator("#palette mark").first().waitFor();
  await assertFits(page);
  await page.keyboard.press("Escape");
  await page.keyboard.press("?");
  await page.locator("#help").waitFor();
  await assertFits(page);
});
