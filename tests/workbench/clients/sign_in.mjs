import { once } from "node:events";
import { createServer } from "node:http";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const server = createServer((request, response) => response.end("Done.")).listen(0, "127.0.0.1");
await once(server, "listening");
const redirectUrl = `http://127.0.0.1:${server.address().port}/callback`;
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "Test client", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  redirectToAuthorization: (url) => console.log(String(url)),
};
const transport = () =>
  new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const client = () => new Client({ name: "test", version: "1" });

const first = transport();
await client()
  .connect(first)
  .catch((error) => console.error(String(error)));
const [request] = await once(server, "request");
await first.finishAuth(new URL(request.url, redirectUrl).searchParams.get("code"));
// A spoilt access token makes it refresh.
kept.tokens.access_token = "0".repeat(64);
const second = client();
await second.connect(transport());
console.log((await second.listTools()).tools.map(({ name }) => name).join(" "));
process.exit();
