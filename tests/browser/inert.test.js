// Recorded text stays text, wherever it is shown. The pages' policy would stop most of this from
// running in any case, so the tests also look for the elements themselves.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, image } from "./support/history.js";
import { heading, highlighted, listed, openSession, searchInPalette } from "./support/pages.js";

/** Has no slash, so that it can be a folder's name. */
const TAG = `"'><img data-planted src=x onerror=alert(1)>`;
const SVG = `<svg data-planted xmlns="http://www.w3.org/2000/svg" onload="alert(2)"><image href="http://pictures.test/a.png"/></svg>`;
const HTML = `${TAG}<script data-planted>alert(3)</script>${SVG}<iframe data-planted src="http://frames.test/"></iframe><a data-planted href="javascript:alert(4)">here</a>`;
const MARKDOWN = [
  HTML,
  `<script data-planted>alert(5)</script>`,
  `[plain](javascript:alert(6)) [mixed](JaVaScRiPt:alert(7)) <javascript:alert(8)> [data](data:text/html,x)`,
  `![remote](http://pictures.test/b.png) ![schemeless](//pictures.test/c.png) [quoted](<http://links.test/" onfocus="alert(9)>)`,
  `\`\`\`${TAG}\n${HTML}\n\`\`\``,
  `\`\`\`html\n${HTML}\n\`\`\``,
].join("\n\n");

const place = { project: `/home/dev/${TAG}`, branch: TAG, model: TAG };
const helper = new Claude("hostile", { ...place, subAgent: "helper" }).prompt(HTML).reply(MARKDOWN);
const hostile = new Claude("hostile", place)
  .prompt([{ type: "text", text: HTML }, image("image/svg+xml", SVG)])
  .think(MARKDOWN)
  .skill(TAG, MARKDOWN)
  .bash(HTML, HTML, { status: 1 })
  .call([TAG, { [TAG]: HTML }])
  .result(HTML)
  .edit(`/home/dev/${TAG}`, HTML, TAG)
  .delegate(TAG, helper)
  .reply(MARKDOWN)
  .fail(HTML)
  .title(TAG);
const { annals, test } = appWith(hostile, helper);

const AS_TEXT = /<img data-planted src=x onerror=alert\(1\)>/;

/** `part` shows the markup as written, and nothing on the page was made from it. */
async function assertInert(page, part) {
  await shows(page.locator(part), AS_TEXT);
  const made = await page.locator("body *").evaluateAll((elements) => {
    const isMade = (element) =>
      element.matches("[data-planted], iframe, main script, img:not([src^='/assets/'])") ||
      element.getAttributeNames().some((name) => name.startsWith("on")) ||
      (element instanceof HTMLAnchorElement && element.protocol !== "http:");
    return elements.filter(isMade).map((element) => element.outerHTML);
  });
  assert.deepEqual(made, []);
}

test("in a replay with every row open", async (page) => {
  await openSession(page, hostile);
  await page.locator("#reasoning").check();
  const closed = page.locator("#transcript details:not([open]) > summary");
  const waiting = page.locator("#transcript .chunk:not(.loaded)");
  await eventually(async () => {
    if (await closed.count()) await closed.first().click();
    await waiting.evaluateAll((chunks) => chunks.at(0)?.scrollIntoView());
    return (await closed.count()) + (await waiting.count());
  }, 0);
  await page.getByRole("slider").hover();
  for (const part of ["h1", "#facts", ".prompt", ".reply", ".reasoning", ".diff", ".arguments", ".embedded", "#panel", "#preview"]) await assertInert(page, part);
  await shows(page.locator(".reply"), /<script data-planted>alert\(5\)<\/script>/);
  await shows(page.locator(".prompt .caption"), /image\/svg\+xml is not shown/);
});

test("a script's link does nothing when clicked, and an SVG only downloads", async (page) => {
  await openSession(page, hostile);
  for (const text of ["plain", "mixed"]) await page.locator(".reply").getByText(text, { exact: true }).click();
  const headers = (await page.request.get(await page.getByRole("link", { name: "Download it" }).getAttribute("href"), { headers: annals.bearer })).headers();
  assert.doesNotMatch(headers["content-type"], /svg|html|xml/);
});

test("in the sidebar, however it is grouped", async (page) => {
  await openSession(page, hostile);
  await shows(listed(page), AS_TEXT);
  await assertInert(page, "#session-list .where");
  await page.getByLabel("Group by").selectOption("project");
  await assertInert(page, ".group > summary");
});

test("in the palette, the results, and the step they lead to", async (page) => {
  await page.goto("/usage");
  await searchInPalette(page, TAG);
  await assertInert(page, "#palette mark");
  await page.locator("#palette .all").click();
  await assertInert(page, ".hit mark");
  assert.equal(await page.locator("main [name=q]").inputValue(), TAG);
  // Among words, its quotation mark would begin a phrase.
  await page.getByLabel("Exact text").check();
  await page.waitForURL(/words=false/);
  await page.locator(".hit").first().click();
  await eventually(async () => (await highlighted(page)).includes(TAG), true);
  await assertInert(page, ".step.current");
});

test("on the usage pages", async (page) => {
  await page.goto("/usage?measure=tokens");
  for (const part of [".unpriced", ".legend", ".share", "table"]) await assertInert(page, part);
  await page.locator(".unpriced a").click();
  await shows(heading(page), ["Usage › Sessions"]);
  await assertInert(page, "table");
});
