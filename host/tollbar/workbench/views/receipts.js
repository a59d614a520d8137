// An episode's receipts, a page at a time.

import { get, getText, parseExact, path } from "../api.js";
import { drawer } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { exact, number, took, when } from "../parts/format.js";
import { badge, copyable, facts, person, select, table } from "../parts/layout.js";
import { json } from "../parts/output.js";
import { empty, fetchPage, noMatch, notice, region } from "../parts/states.js";

const TONES = {
  completed: "good",
  failed: "bad",
  denied: "warn",
  indeterminate: "warn",
  running: "accent",
};
const DOORS = [
  ["mcp", "MCP"],
  ["a2a", "A2A"],
  ["rest", "REST"],
];
const status = (receipt) => badge(receipt.status, TONES[receipt.status]);
const door = (receipt) => new Map(DOORS).get(receipt.door) ?? receipt.door;
const duration = ({ startedAt, finishedAt }) => finishedAt && took(startedAt, finishedAt);

const COLUMNS = {
  Surface: (each) =>
    h("button.link.mono", { onclick: () => details(each.invocationId) }, each.surface),
  Status: status,
  Caller: (each) => person(each),
  Door: door,
  "#Cost": (each) => number(each.cost),
  "#Took": duration,
  When: (each) => when(each.startedAt),
};

export default function receipts(episode) {
  if (!episode.calls)
    return h(".card", empty("list", "No receipts yet", "Every call in this episode leaves one."));
  const filters = { episode: episode.id, limit: 25 };
  const list = region(async () => {
    const query = { ...filters };
    const first = await fetchPage("receipts", (cursor) => get("v1/receipts", { ...query, cursor }));
    return first.items.length ? table("Receipts", COLUMNS, first) : h(".card", noMatch());
  });
  function filter(key, label, options) {
    const onchange = ({ target }) => {
      filters[key] = target.value;
      list.reload();
    };
    return select({ "aria-label": label, onchange }, [["", `Any ${key}`], ...options]);
  }
  return h(
    ".stack",
    h(
      ".toolbar",
      filter("status", "Status", Object.keys(TONES)),
      filter("surface", "Surface", [...new Set(episode.surfaces.map(({ name }) => name))].sort()),
      filter("door", "Door", DOORS),
    ),
    list,
  );
}

function details(id) {
  const content = region(async () => {
    const receipt = parseExact(await getText(path`v1/receipts/${id}`));
    const { error } = receipt;
    return [
      copyable(id, "the invocation id"),
      error && notice("bad", h("strong", error.class), error.message && h("p", error.message)),
      facts({
        Status: status(receipt),
        Surface: h("span.mono", `${receipt.kind}:${receipt.surface}`),
        Caller: person(receipt),
        Door: door(receipt),
        Cost: number(receipt.cost),
        Started: exact(receipt.startedAt),
        Took: duration(receipt),
        Credential: h("code.id", receipt.credentialId),
        "Arguments' digest": h("code.id", receipt.argumentsDigest),
      }),
      "result" in receipt
        ? h(".stack.tight", h("h3", "Result"), json(JSON.stringify(receipt.result)))
        : h("p.hint", "A result is kept only for its caller, and only if they chose the task id."),
    ];
  });
  drawer("Receipt", content);
}
