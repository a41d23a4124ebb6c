// The palette, the page of results, and finding within a session.

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, Codex, conversation } from "./support/history.js";
import { current, heading, highlighted, openSession, searchInPalette } from "./support/pages.js";

const long = conversation("long", 150)
  .prompt("Rename parseInvoiceTotal everywhere")
  .think("A hunch about ledgers")
  .bash("pytest", "collected 3 items\nECONNRESET in test_cart")
  .bash("make all", `${"a line of the build's log\n".repeat(4000)}buried_needle`)
  .reply("购物车的总价已经修好了")
  .title("Invoices");
const other = new Claude("other").at("2026-03-04T10:00:00Z").prompt("Plan the week").reply("One walrus").prompt("Go on").reply("Another walrus");
const codex = new Codex("thread").prompt("Feed the walrus").reply("Fed");
const helper = new Claude("boss", { subAgent: "h1" }).prompt("Look around").reply("A second okapi");
const boss = new Claude("boss").prompt("Count them").reply("The first okapi").delegate("Look", helper);
const { test } = appWith(long, other, codex, boss, helper);

const cases = [
  ["part of an identifier", "InvoiceTot", /Rename parseInvoiceTotal/],
  ["two Chinese characters", "总价", /购物车的总价/],
  ["tool output", "ECONNRESET", /pytest.*ECONNRESET in test_cart/],
  ["the end of huge output", "buried_needle", /^Bash make all/],
  ["hidden reasoning", "about ledgers", /A hunch about ledgers/],
];
for (const [what, text, step] of cases) {
  test(`the palette finds ${what}, and lands on it`, async (page) => {
    await openSession(page, other);
    await searchInPalette(page, text);
    await shows(page.locator("#palette [aria-selected=true] mark"), [text]);
    await page.keyboard.press("Enter");
    await shows(heading(page), ["Invoices"]);
    await shows(current(page), step);
    await eventually(() => highlighted(page), [text]);
  });
}

test("the palette's last row leads to all results, which narrow and land on their step", async (page) => {
  const hits = page.locator(".hit .snippet");
  await openSession(page, long);
  await searchInPalette(page, "walrus");
  await shows(page.locator("#palette mark"), ["walrus", "walrus"]);
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  await shows(hits, ["Feed the walrus", "One walrus"]);
  await page.getByLabel("Exact text").check();
  await eventually(async () => (await hits.allInnerTexts()).sort(), ["Another walrus", "Feed the walrus", "One walrus"]);

  await page.locator("main .filters summary").click();
  await page.locator("main [name=agent]").fill("codex");
  await page.keyboard.press("Enter");
  await shows(hits, ["Feed the walrus"]);
  await page.goBack();
  await hits.filter({ hasText: "Another" }).click();
  await shows(current(page), ["Another walrus"]);
  await eventually(() => highlighted(page), ["walrus"]);
});

test("the results page takes regular expressions and case, and explains a bad pattern", async (page) => {
  const search = async (text) => {
    await page.locator("main [name=q]").fill(text);
    await page.locator("main [name=q]").press("Enter");
  };
  await page.goto("/search?q=econnreset");
  await shows(page.locator(".hit mark"), ["ECONNRESET"]);
  await page.getByLabel("Match case").check();
  await shows(heading(page), ["No matches"]);
  await page.goto("/search?regex=true");
  await search("parse(");
  await shows(page.locator("main [role=alert]"), /unclosed/);
  await search("parse\\w+Total");
  await page.locator(".hit").click();
  await eventually(() => highlighted(page), ["parseInvoiceTotal"]);
});

test("more results come as the page is scrolled", async (page) => {
  await page.goto("/search?q=Question&words=false");
  await page.locator("main").hover();
  await eventually(async () => {
    await page.mouse.wheel(0, 3000);
    return new Set(await page.locator(".hit .snippet").allInnerTexts()).size;
  }, 150);
});

test("the palette takes words in any order, misspelt or half typed", async (page) => {
  await openSession(page, other);
  await searchInPalette(page, "renaming invoise everywh");
  await shows(page.locator("#palette [aria-selected=true] mark"), ["Rename", "Invoice", "everywh"]);
});

test("/ goes on into sub-agents, and back", async (page) => {
  await openSession(page, boss);
  await page.keyboard.press("/");
  await page.keyboard.type("okapi");
  for (const [tally, text] of [["1 of 2", "The first okapi"], ["2 of 2", "A second okapi"], ["1 of 2", "The first okapi"]]) {
    await shows(page.locator("#find output"), [tally]);
    await shows(current(page), [text]);
    await page.keyboard.press("Enter");
  }
});

test("/ finds within the session, and goes round its matches", async (page) => {
  await openSession(page, other);
  await page.keyboard.press("/");
  await page.keyboard.type("walrus");
  for (const [tally, text] of [["1 of 2", "One walrus"], ["2 of 2", "Another walrus"], ["1 of 2", "One walrus"]]) {
    await shows(page.locator("#find output"), [tally]);
    await shows(current(page), [text]);
    await eventually(() => highlighted(page), ["walrus"]);
    await page.keyboard.press("Enter");
  }
  await shows(current(page), ["Another walrus"]);
  await page.keyboard.press("Escape");
  await shows(page.locator("#find"), []);
  await eventually(() => highlighted(page), []);
});
