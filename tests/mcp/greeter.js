// An MCP server built on the official SDK: on stdio, or on loopback with `http`, `sse` or `oauth`.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const CARD = [
  { type: "resource", resource: { uri: "card://ada", text: "Ada likes engines" } },
  { type: "resource_link", uri: "card://grace", name: "Grace" },
  { type: "image", mimeType: "image/png", data: DOT },
];

function greeter(greeting) {
  const server = new Server({ name: "greeter", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const inputSchema = { type: "object", anyOf: [{ properties: { name: { type: "string" } } }, { properties: { id: { type: "integer" } } }] };
  const tools = [
    { name: "greet", inputSchema, annotations: { readOnlyHint: true } },
    { name: "wipe", inputSchema },
  ];
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    if (params.arguments.id) {
      tools.push({ name: "edit", inputSchema });
      await server.sendToolListChanged();
      return { content: CARD };
    }
    const key = process.env.OPENAI_API_KEY ? "a key" : "no key";
    return { content: [{ type: "text", text: `${greeting} ${params.arguments.name}, with ${key}` }] };
  });
  return server;
}

async function streamable(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await greeter(request.headers["x-greeting"]).connect(transport);
  await transport.handleRequest(request, response, request.body);
}

function sse() {
  let transport;
  return (request, response) => {
    if (request.url.startsWith("/messages")) return transport.handlePostMessage(request, response);
    if (request.method !== "GET") return response.writeHead(405).end();
    transport = new SSEServerTransport("/messages", response);
    return greeter(request.headers["x-greeting"]).connect(transport);
  };
}

/** Lets anyone in. A refresh token works once, and a request for /expire ends the access token. */
function oauth(url) {
  const clients = new Map();
  let challenge, tokens;
  const issue = () => (tokens = { access_token: randomUUID(), refresh_token: randomUUID(), token_type: "bearer", expires_in: 3600 });
  const provider = {
    clientsStore: { getClient: (id) => clients.get(id), registerClient: (client) => clients.set(client.client_id, client) && client },
    authorize(_, { codeChallenge, redirectUri, state }, response) {
      challenge = codeChallenge;
      response.redirect(`${redirectUri}?${new URLSearchParams({ code: "code", state, iss: `${url}/` })}`);
    },
    challengeForAuthorizationCode: () => challenge,
    exchangeAuthorizationCode: issue,
    exchangeRefreshToken(_, token) {
      if (token !== tokens.refresh_token) throw new InvalidGrantError("It was used");
      return issue();
    },
    verifyAccessToken(token) {
      if (token !== tokens?.access_token) throw new InvalidTokenError("It has expired");
      return { token, scopes: [], expiresAt: Date.now() };
    },
  };
  const resourceMetadataUrl = `${url}/.well-known/oauth-protected-resource`;
  return createMcpExpressApp()
    .use(mcpAuthRouter({ provider, issuerUrl: new URL(url) }))
    .get("/expire", (_, response) => response.json(delete tokens.access_token))
    .all("/", requireBearerAuth({ verifier: provider, resourceMetadataUrl }), streamable);
}

const handler = { http: () => streamable, sse, oauth }[process.argv[2]];
if (handler) {
  const site = createServer().listen(0, "127.0.0.1");
  await once(site, "listening");
  const url = `http://127.0.0.1:${site.address().port}`;
  site.on("request", handler(url));
  console.log(url);
  process.stdin.on("end", () => process.exit()).resume();
} else {
  await greeter(process.env.GREETING).connect(new StdioServerTransport());
}
