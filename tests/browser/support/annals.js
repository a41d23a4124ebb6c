// Annals, serving from a scratch home, in an environment that holds nothing of the real one.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const BINARY = resolve(process.env.ANNALS ?? fileURLToPath(new URL("../../../target/debug/annals", import.meta.url)));
/** No test may download PostgreSQL, and one that outlives a killed test run soon stops. */
const SETTINGS = { "privacy.offlineMode": true, "database.idleMinutes": 5 };

export class Annals {
  home = realpathSync(mkdtempSync(join(tmpdir(), "annals-browser-")));
  #options = { cwd: this.home, env: { HOME: this.home, TZ: "UTC", PATH: process.env.PATH, ANNALS_PG_BIN: process.env.ANNALS_PG_BIN } };
  #server;
  #exited;
  /** The address that signs a browser in. */
  url;

  /** Imports `sessions` first, so that no test starts on half of them. */
  async start(sessions) {
    if (!existsSync(BINARY)) throw new Error(`There is no ${BINARY}. Run \`cargo build\`, or set ANNALS.`);
    this.#append(".annals/settings.jsonc", JSON.stringify(SETTINGS));
    this.write(...sessions);
    if (sessions.length) await this.run("import");
    this.#server = spawn(BINARY, ["serve", "--no-open", "--port", "0"], { ...this.#options, stdio: ["ignore", "pipe", "pipe"] });
    this.#exited = once(this.#server, "close");
    let complaints = "";
    this.#server.stderr.on("data", (text) => (complaints += text));
    const printed = once(createInterface(this.#server.stdout), "line");
    const [line] = await Promise.race([printed, this.#exited]);
    if (typeof line !== "string") throw new Error(`annals serve ended: ${complaints}`);
    this.url = new URL(line);
  }

  /** Appends what `sessions` have gained since they were last written, as their vendors would. */
  write(...sessions) {
    for (const session of sessions) this.#append(session.path, session.rows.splice(0).map((row) => `${JSON.stringify(row)}\n`).join(""));
  }

  async stop() {
    this.#server?.kill();
    await this.#exited;
    if (existsSync(BINARY)) await this.run("db", "stop");
    rmSync(this.home, { recursive: true });
  }

  run(...words) {
    return promisify(execFile)(BINARY, words, this.#options);
  }

  #append(relative, text) {
    const path = join(this.home, relative);
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, text);
  }
}
