import { get } from "../api.js";
import { h } from "../parts/dom.js";
import { shortId, when } from "../parts/format.js";
import { page, person, table } from "../parts/layout.js";
import { empty, fetchPage, region } from "../parts/states.js";

const ID = /^[0-9a-f]{64}$/;
const value = (it) =>
  typeof it === "object"
    ? [it]
        .flat()
        .map((each) => (typeof each === "string" ? each : JSON.stringify(each)))
        .join(", ")
    : String(it);
const named = (text) => (ID.test(text) ? shortId(text) : h("bdi", text));

function actor(entry) {
  const [, kind, name] = /^(user|agent):(.*)/s.exec(entry.actor ?? "") ?? [];
  return kind ? person({ [kind]: name }) : h("span.quiet", entry.actor ?? "System");
}

const COLUMNS = {
  Action: (entry) => h("span.mono.strong", entry.action),
  Subject: (entry) => named(entry.subject),
  Details: ({ detail }) =>
    h(
      ".chips.details-of",
      Object.entries(detail)
        .filter(([, it]) => it !== null && value(it))
        .map(([key, it]) => h("span", h("small", key), " ", named(value(it)))),
    ),
  By: actor,
  When: (entry) => when(entry.at),
};

export default function audit() {
  const trail = region(async () => {
    const first = await fetchPage("entries", (cursor) =>
      get("v1/admin/audit", { cursor, limit: 50 }),
    );
    if (first.items.length) return table("Audit trail", COLUMNS, first);
    return h(
      ".card",
      empty("list", "Nothing has changed yet", "Every change of access is recorded here."),
    );
  });
  return page("Audit trail", "Every change of access in this project, newest first.", null, trail);
}
