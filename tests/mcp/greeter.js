// An MCP server built on the official SDK: on stdio, or with `http` on loopback.
import { createServer } from "node:http";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

function greeter(greeting) {
  const server = new Server({ name: "greeter", version: "1" }, { capabilities: { tools: {} } });
  const inputSchema = { type: "object", properties: { name: { type: "string" } } };
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [
      { name: "greet", inputSchema, annotations: { readOnlyHint: true } },
      { name: "wipe", inputSchema },
    ],
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    const key = process.env.OPENAI_API_KEY ? "a key" : "no key";
    return { content: [{ type: "text", text: `${greeting} ${params.arguments.name}, with ${key}` }] };
  });
  return server;
}

async function answer(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await greeter(request.headers["x-greeting"]).connect(transport);
  await transport.handleRequest(request, response);
}

if (process.argv[2] === "http") {
  const site = createServer(answer).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${site.address().port}`));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  await greeter(process.env.GREETING).connect(new StdioServerTransport());
}
