// Shows what came back from a package or the log.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { copyButton } from "./layout.js";

const SHOWN_AT_FIRST = 50_000;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** Indents JSON without parsing it, which would round large integers. */
function indented(source) {
  const tokens = source.match(TOKEN) ?? [];
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, 40)))}`;
  return tokens.map((token, index) => {
    if (token === "{" || token === "[") return (depth++, token + line());
    if (token === "}" || token === "]") return (depth--, line() + token);
    if (token === ",") return token + line();
    if (token === ":") return ": ";
    if (source.length > SHOWN_AT_FIRST) return token;
    const kind = tokens[index + 1] === ":" ? "key" : token[0] === '"' ? "string" : "literal";
    return h(`span.${kind}`, token);
  });
}

function output(whole, content) {
  const pre = h("pre", { tabindex: 0 }, content ?? whole.slice(0, SHOWN_AT_FIRST));
  const onclick = () => {
    fill(pre, whole).focus();
    more.remove();
  };
  const more = h(".more", h("button", { onclick }, `Show all ${count(whole.length, "character")}`));
  const cut = !content && whole.length > SHOWN_AT_FIRST;
  return h(".output", copyButton(whole, "this text"), pre, cut && more);
}

export const plainText = (text) => output(text);

export function json(source) {
  const parts = indented(source);
  return source.length > SHOWN_AT_FIRST ? output(parts.join("")) : output(source, parts);
}

export function save(blob, name) {
  // Under its own type, a file opened from this URL would run on the host's origin.
  const url = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function download(blob, name) {
  return h("div", h("button", { onclick: () => save(blob, name) }, `Download ${name}`));
}

function binary(data, mimeType = "", name) {
  const src = `data:${mimeType};base64,${data}`;
  if (mimeType.startsWith("image/")) return h("img.picture", { src, alt: "The returned image" });
  if (mimeType.startsWith("audio/")) return h("audio", { src, controls: true });
  return download(
    Uint8Array.from(atob(data), (each) => each.charCodeAt(0)),
    name,
  );
}

/** One of MCP's resource contents. */
export function contents({ uri, mimeType, text, blob }) {
  if (text === undefined) return binary(blob, mimeType, uri.split("/").at(-1) || "result");
  return mimeType === "application/json" ? json(text) : plainText(text);
}

/** One of MCP's content blocks. */
export function block(content) {
  if (content.type === "text") return plainText(content.text);
  if (content.type === "resource") return contents(content.resource);
  if (content.type === "resource_link") return plainText(content.uri);
  return binary(content.data, content.mimeType, "result");
}
