import { get } from "../api.js";
import { h } from "../parts/dom.js";
import { number, when } from "../parts/format.js";
import { filtersOf } from "../parts/filters.js";
import { badge, breakable, page, table } from "../parts/layout.js";
import { fetchPage, noMatch, region } from "../parts/states.js";
import { href } from "../routes.js";
import episode from "./episode.js";

export default function episodes(context) {
  const { session, query, may } = context;
  // Only an auditor, or a person with clients, has more than one.
  const hasMany = may("project.audit") || session.attended;
  if (query.id || !hasMany) return episode(query.id ?? session.episode, context);
  const columns = {
    Episode: ({ id }) =>
      h(
        ".chips",
        h("a.strong", { href: href("episodes", { id }) }, breakable(id)),
        id === session.episode && badge("Yours", "accent"),
      ),
    "#Calls": (each) => number(each.calls),
    "#Spend": (each) => number(each.spend),
    "#Log entries": (each) => number(each.logLength),
    "Last call": (each) => (each.lastCallAt ? when(each.lastCallAt) : h("span.quiet", "None")),
    Started: (each) => when(each.createdAt),
  };
  const list = region(
    () => {
      const asked = { search: query.search, limit: 50 };
      return fetchPage("episodes", (cursor) => get("v1/episodes", { ...asked, cursor }));
    },
    (first) => (first.items.length ? table("Episodes", columns, first) : h(".card", noMatch())),
  );
  return page(
    "Episodes",
    "Each is a unit of work, with its own budgets, receipts and log.",
    null,
    h(".toolbar", filtersOf(context, list.reload).search("search", "Search episodes")),
    list,
  );
}
