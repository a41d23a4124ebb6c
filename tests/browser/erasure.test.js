// What is erased leaves every pane of a page that is open meanwhile.

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { openRow, openSession, searchInPalette } from "./support/pages.js";

const writing = (id, word) =>
  new Claude(id).prompt("Write it").bash(`echo ${word}`, word)
    .call(["Write", { file_path: "/home/dev/shop/notes.md", content: `${word}\n` }])
    .result("Written", { type: "create", content: `${word}\n` });
const [doomed, leaky] = [writing("doomed", "walrus77"), writing("leaky", "narwhal88")];
const { annals, test } = appWith(doomed, leaky);

const holds = (page, word) => page.evaluate((wanted) => document.documentElement.outerHTML.includes(wanted), word);

test("forgetting empties the file pane, an opened row and the palette", async (page) => {
  await openSession(page, doomed, "?step=6&file=notes.md");
  await shows(page.locator("#file-pane .listing > span"), ["walrus77"]);
  await openRow(page, "echo");
  await searchInPalette(page, "walrus");
  await page.locator("#palette-results", { hasText: "walrus77" }).waitFor();
  await annals.run("forget", "doomed", "--yes");
  await eventually(() => holds(page, "walrus77"), false);
});

test("redacting reaches the file pane, which stays open", async (page) => {
  await openSession(page, leaky, "?step=6&file=notes.md");
  await shows(page.locator("#file-pane .listing > span"), ["narwhal88"]);
  await annals.run("redact", "narwhal88", "--yes");
  await shows(page.locator("#file-pane .listing > span"), ["[redacted]"]);
  await eventually(() => holds(page, "narwhal88"), false);
});

for (const [id, address] of [["audited", "/audit"], ["searched", "/search?q=okapi"], ["changed", "/sessions/changed/diff"]]) {
  test(`forgetting reaches ${address}`, async (page) => {
    const word = `okapi${id}`;
    annals.write(writing(id, word));
    await annals.run("import");
    await page.goto(address);
    await eventually(() => page.locator("main").innerText(), new RegExp(word));
    await annals.run("forget", id, "--yes");
    await eventually(() => holds(page, word), false);
  });
}
