// Another server on loopback, which replays whatever a browser sends it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { text } from "node:stream/consumers";

const AS_A_VISIT = { accept: "text/html", "sec-fetch-site": "none", "sec-fetch-mode": "navigate", "sec-fetch-dest": "document" };
const AS_A_SCRIPT = { "sec-fetch-site": "same-origin", "sec-fetch-mode": "cors", "sec-fetch-dest": "empty" };

/** Follows a link from the signed-in `page` to such a server, which then tries each of `addresses` for `recorded` text. */
export async function assertNeighbourOpensNothing(page, addresses, recorded) {
  const [received, { origin }] = [[], new URL(page.url())];
  const neighbour = createServer((request, response) => {
    received.push(request.headers);
    response.writeHead(200, { "content-type": "text/html" }).end("<h1>Next door</h1>");
  });
  await once(neighbour.listen(0, "127.0.0.1").unref(), "listening");
  const address = `http://127.0.0.1:${neighbour.address().port}/`;
  await page.route(`${address}**`, (route) => route.continue());
  await page.evaluate((to) => Object.assign(document.createElement("a"), { href: to }).click(), address);
  await page.waitForURL(address);
  assert.equal(await page.evaluate(() => document.cookie + localStorage.length + document.referrer), "0");

  const [{ cookie, referer }] = received;
  assert.equal(referer, undefined);
  const ours = { cookie, origin, referer: `${origin}/` };
  const values = cookie.split("; ").map((pair) => pair.split("=")[1]);
  for (const path of addresses) {
    const url = new URL(path, origin);
    const attempts = [[url, AS_A_VISIT], [url, AS_A_SCRIPT]];
    for (const value of values) {
      const joined = `${url}${url.search ? "&" : "?"}`;
      attempts.push([url, { authorization: `Bearer ${value}` }], [url, { "annals-key": value }], [`${joined}token=${value}`, AS_A_VISIT]);
    }
    for (const [target, headers] of attempts) {
      const [response] = await once(get(target, { headers: { ...ours, ...headers } }), "response");
      const body = await text(response);
      const isLoader = body.includes("/loader.js") && !/data-key|<main/.test(body);
      assert.ok(isLoader || response.statusCode === 401 || response.headers.location?.startsWith("/signin"), `${target}: ${response.statusCode}`);
      assert.doesNotMatch(body, recorded);
    }
  }
}
