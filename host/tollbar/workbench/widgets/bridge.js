// Runs a widget as an MCP App: the host's half of the protocol, spoken with one sandboxed frame.

import { ApiError, getText, path } from "../api.js";
import { ask } from "../parts/dialogs.js";
import { fill, h } from "../parts/dom.js";
import { failure, loading } from "../parts/states.js";
import * as theme from "../theme.js";
import { relayFor } from "./relay.js";

const PROTOCOL = "2026-01-26";
const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
const TALLEST = 640;
const START_MILLISECONDS = 15_000;
const TEARDOWN_MILLISECONDS = 250;
const TEARDOWN_ID = "teardown";
/** MCP Apps' style variables, and the workbench's own that fill them. */
const STYLES = {
  "--color-background-primary": "--surface",
  "--color-background-secondary": "--sunken",
  "--color-background-tertiary": "--hover",
  "--color-background-info": "--accent-wash",
  "--color-background-danger": "--bad-wash",
  "--color-background-success": "--good-wash",
  "--color-background-warning": "--warn-wash",
  "--color-text-primary": "--text",
  "--color-text-secondary": "--quiet",
  "--color-text-tertiary": "--quiet",
  "--color-text-info": "--accent",
  "--color-text-danger": "--bad",
  "--color-text-success": "--good",
  "--color-text-warning": "--warn",
  "--color-border-primary": "--line",
  "--color-border-secondary": "--line",
  "--color-ring-primary": "--accent",
  "--font-sans": "--sans",
  "--font-mono": "--mono",
};

function appearance() {
  const own = getComputedStyle(document.documentElement);
  const side = theme.current() === "dark" ? "$2" : "$1";
  const valueOf = (name) => own.getPropertyValue(name).replace(/light-dark\((.+), (.+)\)/, side);
  const variables = Object.entries(STYLES).map(([theirs, ours]) => [theirs, valueOf(ours)]);
  return { theme: theme.current(), styles: { variables: Object.fromEntries(variables) } };
}

/**
 * Returns `{ node, close, restart }`. With `call`, a tool's `{ arguments, result }`, the widget shows that
 * call and chooses its own height; without, it fills its place.
 */
export function runWidget(widget, call) {
  const node = h(call ? ".widget.fitted" : ".widget");
  const title = widget.title || widget.name;
  let running;
  function start() {
    running?.close();
    running = connect(node, widget, title, call, start);
  }
  start();
  return { node, close: () => running.close(), restart: start };
}

function connect(node, widget, title, call, restart) {
  const frame = h("iframe", {
    title,
    sandbox: "allow-scripts allow-forms",
    src: new URL("sandbox.html", import.meta.url),
  });
  const listening = new AbortController();
  const waiting = loading();
  const late = setTimeout(() => stop(new Error("The widget did not start.")), START_MILLISECONDS);
  let initialized = false;
  let tornDown;

  function post(message) {
    // A large number that was parsed exactly cannot be posted as it is.
    const plain = JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...message }));
    // An opaque origin has no name to address it by.
    frame.contentWindow?.postMessage(plain, "*");
  }
  const notify = (what, params) => post({ method: `ui/notifications/${what}`, params });
  const dimensions = () => ({
    width: node.clientWidth,
    ...(call ? { maxHeight: TALLEST } : { height: node.clientHeight }),
  });
  const changed = (params) => initialized && notify("host-context-changed", params);
  const sizes = new ResizeObserver(() => changed({ containerDimensions: dimensions() }));

  const requests = {
    ...relayFor(widget.package),
    ping: () => ({}),
    "ui/initialize": () => ({
      protocolVersion: PROTOCOL,
      hostInfo: { name: "tollbar-workbench", version: "1" },
      hostCapabilities: { serverTools: {}, serverResources: {}, openLinks: {} },
      hostContext: {
        ...appearance(),
        displayMode: "inline",
        availableDisplayModes: ["inline"],
        containerDimensions: dimensions(),
        locale: navigator.language,
        timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        platform: "web",
        ...(call && { toolInfo: { tool: call.tool } }),
      },
    }),
    "ui/request-display-mode": () => ({ mode: "inline" }),
    "ui/open-link": async ({ url }) => ({ isError: !(await openLink(title, url)) }),
  };

  const notifications = {
    async "sandbox-proxy-ready"() {
      notify("sandbox-resource-ready", {
        title,
        html: await getText(path`v1/widgets/${widget.name}`),
      });
    },
    "sandbox-loaded"() {
      clearTimeout(late);
      waiting.remove();
    },
    "sandbox-left"() {
      throw new Error("The widget tried to leave its page, so it was stopped.");
    },
    initialized() {
      initialized = true;
      if (!call) return;
      notify("tool-input", { arguments: call.arguments });
      notify("tool-result", call.result);
    },
    "size-changed"({ height }) {
      if (call && Number.isFinite(height)) frame.style.height = `${Math.min(height, TALLEST)}px`;
    },
  };

  async function answer({ id, method, params }) {
    try {
      if (!Object.hasOwn(requests, method))
        throw new ApiError("Method not found", { code: METHOD_NOT_FOUND });
      post({ id, result: await requests[method](params ?? {}) });
    } catch (error) {
      post({ id, error: { code: error.code ?? INTERNAL_ERROR, message: error.message } });
    }
  }

  async function receive({ source, data }) {
    if (!source || source !== frame.contentWindow || data?.jsonrpc !== "2.0") return;
    if (typeof data.method !== "string") return data.id === TEARDOWN_ID && tornDown?.();
    if (data.id !== undefined) return answer(data);
    const what = data.method.replace("ui/notifications/", "");
    try {
      if (Object.hasOwn(notifications, what)) await notifications[what](data.params ?? {});
    } catch (error) {
      stop(error);
    }
  }

  function stop(error) {
    clearTimeout(late);
    listening.abort();
    sizes.disconnect();
    if (error) fill(node, failure(error, restart));
  }

  /** Gives the widget a moment to save what it must. */
  async function close() {
    if (initialized && !listening.signal.aborted) {
      post({ id: TEARDOWN_ID, method: "ui/resource-teardown", params: {} });
      await new Promise((resolve) => setTimeout((tornDown = resolve), TEARDOWN_MILLISECONDS));
    }
    stop();
  }

  const { signal } = listening;
  addEventListener("message", receive, { signal });
  theme.changes.addEventListener("change", () => changed(appearance()), { signal });
  sizes.observe(node);
  fill(node, waiting, frame);
  return { close };
}

/** A link can carry data out, so the person sees it first. */
function openLink(title, address) {
  const url = URL.canParse(address) && new URL(address);
  const isWeb = url && ["http:", "https:"].includes(url.protocol);
  // A link to the workbench could sign the person in as someone else.
  if (!isWeb || url.origin === location.origin || document.querySelector("dialog")) return false;
  return ask({
    title: "Open this link?",
    text: ["The widget ", h("bdi", title), " wants to open a page in a new tab."],
    fields: h(".copyable", h("code", url.href)),
    verb: "Open link",
    act: () => open(url, "_blank", "noopener,noreferrer"),
  });
}
