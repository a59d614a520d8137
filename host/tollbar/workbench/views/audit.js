import { get } from "../api.js";
import { h } from "../parts/dom.js";
import { filtersOf, period } from "../parts/filters.js";
import { stamp } from "../parts/format.js";
import { page, person, table } from "../parts/layout.js";
import { empty, fetchPage, noMatch, region } from "../parts/states.js";

const KINDS =
  "agent allowance approval call invitation member package role server session sign-in source";

function actor(entry) {
  const [, kind, name] = /^(user|agent):(.*)/s.exec(entry.actor ?? "") ?? [];
  const through = entry.client && h("small", "through ", h("bdi", entry.client));
  return kind ? person({ [kind]: name }, through) : h("span.quiet", "System");
}

const COLUMNS = {
  Change: (entry) => h("bdi", entry.sentence),
  Action: (entry) => h("code.id.whole", entry.action),
  By: actor,
  When: (entry) => stamp(entry.at),
};

export default function audit(context) {
  const { query } = context;
  const trail = region(
    () => {
      const { actor, action, subject } = query;
      const asked = { actor, action, subject, ...period(query), limit: 50 };
      return fetchPage("entries", (cursor) => get("v1/admin/audit", { ...asked, cursor }));
    },
    (first) => {
      if (first.items.length) return table("Audit trail", COLUMNS, first);
      const none = empty(
        "list",
        "Nothing has changed yet",
        "Every change of access is recorded here.",
      );
      return h(".card", Object.values(query).some(Boolean) ? noMatch() : none);
    },
  );
  const filters = filtersOf(context, trail.reload);
  return page(
    "Audit trail",
    "Every change of access in this project, newest first.",
    null,
    h(
      ".toolbar",
      filters.search("subject", "Member, role or package"),
      filters.search("actor", "Changed by"),
      filters.choice("action", "Action", KINDS.split(" ")),
      filters.day("from", "From"),
      filters.day("to", "To"),
    ),
    trail,
  );
}
