// Annals, serving from a scratch home, in an environment that holds nothing of the real one.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const BINARY = resolve(process.env.ANNALS ?? fileURLToPath(new URL("../../../target/debug/annals", import.meta.url)));
/** No test may download PostgreSQL, and one that outlives a killed test run soon stops. */
const SETTINGS = { "privacy.offlineMode": true, "database.idleMinutes": 5 };

export class Annals {
  home = realpathSync(mkdtempSync(join(tmpdir(), "annals-browser-")));
  #options = { cwd: this.home, env: { HOME: this.home, TZ: "UTC", PATH: process.env.PATH, ANNALS_PG_BIN: process.env.ANNALS_PG_BIN, ANNALS_PG_MIRROR: "http://127.0.0.1:9" } };
  #server;
  #exited;
  /** The address that signs a browser in. */
  url;

  constructor(settings = {}) {
    this.#append(".annals/settings.jsonc", JSON.stringify({ ...SETTINGS, ...settings }));
  }

  /** Imports `sessions` first, so that no test starts on half of them. */
  async start(sessions) {
    this.write(...sessions);
    if (sessions.length) await this.run("import");
    this.url = new URL(await this.launch("serve", "--no-open", "--port", "0"));
  }

  /** The headers with which a program uses the API. */
  get bearer() {
    return { authorization: `Bearer ${this.url.searchParams.get("token")}` };
  }

  /** Gives a browser's `context` what the printed address does, without the time that a page takes. */
  async signIn(context) {
    const loader = await (await context.request.get(this.url.href, { headers: { accept: "text/html" } })).text();
    const [, key] = loader.match(/data-key="(.+?)"/);
    await context.addInitScript(([origin, given]) => location.origin === origin && localStorage.setItem("page-key", given), [this.url.origin, key]);
  }

  /** Starts a command that goes on until `stop`, and gives the first line that it prints. */
  async launch(...words) {
    if (!existsSync(BINARY)) throw new Error(`There is no ${BINARY}. Run \`cargo build\`, or set ANNALS.`);
    this.#server = spawn(BINARY, words, { ...this.#options, stdio: ["ignore", "pipe", "pipe"] });
    this.#exited = once(this.#server, "close");
    let complaints = "";
    this.#server.stderr.on("data", (text) => (complaints += text));
    const printed = once(createInterface(this.#server.stdout), "line");
    const [line] = await Promise.race([printed, this.#exited]);
    if (typeof line !== "string") throw new Error(`annals ${words[0]} ended: ${complaints}`);
    return line;
  }

  /** Appends what `sessions` have gained since they were last written, as their vendors would. */
  write(...sessions) {
    for (const session of sessions) this.#append(session.path, session.rows.splice(0).map((row) => `${JSON.stringify(row)}\n`).join(""));
  }

  /** `owner` is the command whose database is to stop, if not a person's own. */
  async stop(...owner) {
    this.#server?.kill();
    await this.#exited;
    if (existsSync(BINARY)) await this.run(...owner, "db", "stop");
    rmSync(this.home, { recursive: true });
  }

  run(...words) {
    return this.runWith({}, ...words);
  }

  runWith(variables, ...words) {
    return promisify(execFile)(BINARY, words, { ...this.#options, env: { ...this.#options.env, ...variables } });
  }

  #append(relative, text) {
    const path = join(this.home, relative);
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, text);
  }
}
