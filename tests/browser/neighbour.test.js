// Another server on loopback is sent the pages' cookie, and can open nothing with it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, PIXEL, image } from "./support/history.js";
import { assertNeighbourOpensNothing } from "./support/neighbour.js";
import { heading, listed } from "./support/pages.js";

const cart = new Claude("cart").prompt([{ type: "text", text: "Feed the walrus" }, image("image/png", PIXEL)]).reply("Fed");
const { annals, test } = appWith(cart);
const width = (picture) => picture.evaluate((img) => img.naturalWidth);

// The browser's own view of an image has styles that our policy refuses.
test("what another local server receives opens nothing, and the pages keep working", { signedIn: false, provokes: /inline style/ }, async (page) => {
  const context = page.context();
  await page.goto(`/sessions/cart${annals.url.search}&from=terminal`);
  await shows(heading(page), ["Feed the walrus"]);
  assert.equal(new URL(page.url()).search, "?from=terminal");
  const picture = page.locator(".picture img");
  await eventually(() => width(picture), 1);

  // A copied image has its address with it, which must open that image alone.
  const { search: signature } = new URL(await picture.getAttribute("src"));
  const addresses = ["/", "/sessions/cart", "/ui/sidebar", "/search?q=walrus", "/api/v1/sessions", "/api/v1/sessions/cart/export"];
  await assertNeighbourOpensNothing(page, [...addresses, `/api/v1/sessions${signature}`], /walrus/);

  const bookmarked = await context.newPage();
  await bookmarked.goto("/sessions/cart");
  await bookmarked.reload();
  await shows(heading(bookmarked), ["Feed the walrus"]);
  annals.write(new Claude("later").prompt("Just arrived").reply("Hello"));
  await shows(listed(bookmarked), /Just arrived/);

  const [usage] = await Promise.all([context.waitForEvent("page"), bookmarked.getByRole("link", { name: "Usage" }).click({ button: "middle" })]);
  await shows(heading(usage), ["Usage"]);
  const [enlarged] = await Promise.all([context.waitForEvent("page"), bookmarked.locator(".picture").click()]);
  await enlarged.waitForURL(/signature=/);
  await eventually(() => width(enlarged.locator("img")), 1);

  await bookmarked.getByLabel("Export or forget").click();
  const [download] = await Promise.all([bookmarked.waitForEvent("download"), bookmarked.getByRole("link", { name: "Export as Markdown" }).click()]);
  assert.match(readFileSync(await download.path(), "utf8"), /Feed the walrus/);
  assert.match(await (await fetch(new URL("/api/v1/sessions", annals.url), { headers: annals.bearer })).text(), /walrus/);
});
