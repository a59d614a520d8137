import { get } from "../api.js";
import { h } from "../parts/dom.js";
import { number, when } from "../parts/format.js";
import { badge, page, searchBox, table } from "../parts/layout.js";
import { fetchPage, noMatch, region } from "../parts/states.js";
import { href } from "../routes.js";
import episode from "./episode.js";

export default function episodes(context) {
  const { session, query, may } = context;
  // Only an auditor has more than one.
  if (query.id || !may("project.audit")) return episode(query.id ?? session.episode, context);
  let search = "";
  const columns = {
    Episode: ({ id }) =>
      h(
        ".chips",
        h("a.strong", { href: href("episodes", { id }) }, id),
        id === session.episode && badge("Yours", "accent"),
      ),
    "#Calls": (each) => number(each.calls),
    "#Spend": (each) => number(each.spend),
    "#Log entries": (each) => number(each.logLength),
    "Last call": (each) => (each.lastCallAt ? when(each.lastCallAt) : h("span.quiet", "None")),
    Started: (each) => when(each.createdAt),
  };
  const list = region(async () => {
    const query = { search, limit: 50 };
    const first = await fetchPage("episodes", (cursor) => get("v1/episodes", { ...query, cursor }));
    return first.items.length ? table("Episodes", columns, first) : h(".card", noMatch());
  });
  function onsearch(text) {
    search = text;
    list.reload();
  }
  return page(
    "Episodes",
    "Each is a unit of work, with its own budgets, receipts and log.",
    null,
    h(".toolbar", searchBox("Search episodes", onsearch, { delay: 200 })),
    list,
  );
}
