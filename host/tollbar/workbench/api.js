// The host's public HTTP API. No other module sees the token again once it is set.

import { auth, isSignedIn } from "./browser.js";
import { forPeople } from "./parts/messages.js";

export const root = new URL("../", import.meta.url);
export const events = new EventTarget();

const KEY = `tollbar token ${root.pathname}`;
const ACCOUNT = `tollbar account ${root.pathname}`;
let token = null;
/** Who the token is, if the browser's sign-in gave it and so can renew it. */
export let account = null;
try {
  token = sessionStorage.getItem(KEY);
  account = JSON.parse(sessionStorage.getItem(ACCOUNT));
} catch {
  // Where storage is blocked, the token lasts until the page is reloaded.
}

export const hasToken = () => token !== null;

export function setToken(value, from = null) {
  [token, account] = [value, from];
  try {
    if (from === null) sessionStorage.removeItem(ACCOUNT);
    else sessionStorage.setItem(ACCOUNT, JSON.stringify(from));
    if (value === null) sessionStorage.removeItem(KEY);
    else sessionStorage.setItem(KEY, value);
  } catch {
    // As above.
  }
}

/** Resolves to a token of the browser's sign-in and its account, or `null` if it has none. */
export async function fromBrowser(project) {
  if (!isSignedIn()) return null;
  try {
    const { token: value, ...from } = await auth("session", { project });
    return [value, from];
  } catch (error) {
    if (error.kind === "SessionAbsent" || error.kind === "NotFound") return null;
    throw error;
  }
}

let renewing = null;

const isInUse = (other) =>
  account && account.project === other?.project && account.user === other.user;

/** Never as someone else or in another project, though either may have changed meanwhile. */
async function renew() {
  const fresh = await (renewing ??= fromBrowser(account.project).finally(() => (renewing = null)));
  if (isInUse(fresh?.[1])) setToken(...fresh);
}

export class ApiError extends Error {
  constructor(message, details = {}) {
    super(message);
    Object.assign(this, details);
  }
}

/** A template tag: each value becomes one segment of the path, whatever it holds. */
export function path(parts, ...values) {
  const dots = values.find((value) => value === "." || value === "..");
  if (dots) throw new ApiError(`A browser cannot send the name “${dots}”. Ask an operator.`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

async function request(method, place, asked = {}) {
  const { query = {}, body, headers, sent = token } = asked;
  const sender = account;
  if (sent === null) {
    events.dispatchEvent(new Event("signed-out"));
    throw new ApiError(forPeople("SessionUnknown", ""));
  }
  const url = new URL(place, root);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? ""].flat()) if (each !== "") url.searchParams.append(name, each);
  }
  const options = {
    method,
    body: body === undefined ? undefined : JSON.stringify(body),
    headers: { Authorization: `Bearer ${sent}`, "Content-Type": "application/json", ...headers },
    redirect: "error",
  };
  const response = await fetch(url, options).catch(() => {
    const advice = "Check that it is running, and your connection.";
    throw new ApiError(`The host did not answer. ${advice}`, { unanswered: true });
  });
  if (response.ok) return response;
  if (response.status === 401 && isInUse(sender) && !("sent" in asked)) {
    if (sent === token) await renew();
    if (sent !== token && isInUse(sender)) return request(method, place, { ...asked, sent: token });
  }
  const { error, invocationId } = await response.json().catch(() => ({}));
  // MCP's 401 does not say why, so ask where it is said.
  if (response.status === 401 && place === "mcp") await get("v1/session");
  const message = error?.message ?? `The host answered ${response.status}.`;
  const failure = new ApiError(forPeople(error?.class, message), {
    kind: error?.class,
    status: response.status,
    url: error?.url,
    approvalId: error?.approvalId,
    invocationId,
  });
  if (sent === token && (response.status === 401 || failure.kind === "InvalidSession")) {
    events.dispatchEvent(new CustomEvent("refused", { detail: failure }));
  }
  throw failure;
}

export const get = async (place, query) => (await request("GET", place, { query })).json();
export const getExact = async (place) => parseExact(await getText(place));
export const getText = async (place, query) => (await request("GET", place, { query })).text();
export const getBlob = async (place, query) => (await request("GET", place, { query })).blob();

/** The session of a token that is not in use yet. A refusal leaves the one in use alone. */
export async function sessionOf(candidate) {
  // Anything else cannot be put in a header, so the host would never see it.
  if (!/^[!-~]+$/.test(candidate)) throw new ApiError("Not a token.", { kind: "InvalidSession" });
  return (await request("GET", "v1/session", { sent: candidate })).json();
}

export async function send(method, place, body, headers) {
  const text = await textOf(await request(method, place, { body, headers }));
  return text ? parseExact(text) : null;
}

const postMcp = (message, headers) =>
  request("POST", "mcp", {
    body: { jsonrpc: "2.0", ...message },
    headers: {
      Accept: "application/json, text/event-stream",
      "MCP-Protocol-Version": "2025-11-25",
      ...headers,
    },
  });

const lostReply = () =>
  new ApiError("The connection ended before the result came.", { unanswered: true });

/** The last message of a stream. Those before it are questions, which `put` takes. */
async function lastMessage(response, put) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", read; !(read = await reader.read().catch(() => ({ done: true }))).done;) {
    const lines = (text + read.value).split("\n");
    text = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const message = parseExact(line.slice(5));
      if (!message.method) return message;
      if (message.method === "elicitation/create") put({ ...message.params, id: message.id });
    }
  }
  throw lostReply();
}

const textOf = (response) => response.text().catch(() => Promise.reject(lostReply()));

/** With `put`, the call may ask questions. */
export async function mcp(method, params = {}, put) {
  const asking = put && { "Mcp-Session-Id": `f.${"0".repeat(32)}` };
  const response = await postMcp({ id: 1, method, params }, asking);
  const streams = response.headers.get("Content-Type").startsWith("text/event-stream");
  const message = streams ? lastMessage(response, put) : textOf(response).then(parseExact);
  const { result, error } = await message;
  if (!error) return result;
  const { class: named = "Refused", url } = error.data ?? {};
  // A mounted server's error arrives as it wrote it, so a page elsewhere is not the host's word.
  const isForeign = url && !String(url).startsWith(`${root}workbench#/`);
  const kind = isForeign ? "ToolError" : named;
  throw new ApiError(forPeople(kind, error.message), { code: error.code, kind, url });
}

/** Of a text or a blob, in hex. */
export async function sha256(content) {
  const digest = await crypto.subtle.digest("SHA-256", await new Blob([content]).arrayBuffer());
  return Array.from(new Uint8Array(digest), (each) => each.toString(16).padStart(2, "0")).join("");
}

/** Like JSON.parse, but a number too large for a double keeps its digits when written again. */
export function parseExact(text) {
  return JSON.parse(text, (key, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source
      ? JSON.rawJSON(context.source)
      : value,
  );
}
