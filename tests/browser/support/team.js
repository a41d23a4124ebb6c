// A team server, and the mail server on loopback through which it sends links.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { Annals } from "./annals.js";
import { eventually } from "./expect.js";

export class Team {
  #host = new Annals();
  #mails = [];
  #smtp = createServer((socket) => this.#talk(socket));
  url;
  firstLink;

  async start() {
    await once(this.#smtp.listen(0, "127.0.0.1"), "listening");
    const mail = ["--smtp-url", `smtp://127.0.0.1:${this.#smtp.address().port}`, "--mail-from", "annals@example.test"];
    const printed = await this.#host.launch("server", "--listen", "127.0.0.1:0", "--organisation", "Acme", "--json", ...mail);
    ({ url: this.url, link: this.firstLink } = JSON.parse(printed));
  }

  /** Waits for a mail to `address`, takes it out of the box, and gives its link. */
  async linkFor(address) {
    const place = () => this.#mails.findIndex((mail) => mail.includes(`To: ${address}`));
    await eventually(() => place() >= 0, true);
    return this.#mails.splice(place(), 1)[0].replaceAll("=\n", "").replaceAll("=3D", "=").match(/^http\S+/m)[0];
  }

  async sql(statement) {
    await promisify(execFile)("psql", ["--no-psqlrc", (await this.#host.run("server", "db", "url")).stdout.trim(), "--command", statement]);
  }

  async stop() {
    this.#smtp.close();
    await this.#host.stop("server");
  }

  #talk(socket) {
    let mail;
    socket.on("error", () => {}).write("220 ready\r\n");
    createInterface({ input: socket, crlfDelay: Infinity }).on("error", () => {}).on("line", (line) => {
      if (mail !== undefined && line !== ".") return void (mail += `${line}\n`);
      if (mail !== undefined) this.#mails.push(mail);
      mail = line === "DATA" ? "" : undefined;
      socket.write(line === "DATA" ? "354 go on\r\n" : "250 ok\r\n");
    });
  }
}
