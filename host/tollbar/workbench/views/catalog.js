import { get } from "../api.js";
import { fill, h, icon } from "../parts/dom.js";
import { count, matches, number } from "../parts/format.js";
import { badge, choices, page, searchBox, select } from "../parts/layout.js";
import { empty, growing, noMatch, pageOf } from "../parts/states.js";
import { href, remember } from "../routes.js";
import { surfaceDetails } from "./surface.js";

/** The catalog's sections, each with the kind of surface that it holds. */
const SECTIONS = {
  tools: "tool",
  workflows: "workflow",
  skills: "skill",
  commands: "command",
  resources: "resource",
  routes: "route",
  widgets: "widget",
  team: "team",
};

export default function catalogView(context) {
  const { catalog, kept } = context;
  const state = { search: "", kind: "", package: "", ...context.query };
  const entriesOf = (listed) =>
    Object.entries(SECTIONS).flatMap(([section, kind]) =>
      listed[section].map((entry) => ({ ...entry, kind, key: `${kind}:${entry.name}` })),
    );
  let all = entriesOf(catalog);
  if (!all.length) context.onRefresh = () => entriesOf(context.catalog).length && context.redraw();
  const about = "Everything that you can use in this project.";
  if (!all.length) {
    const why = "Your role and this session's grants reach no tool or skill. Ask an administrator.";
    return page("Catalog", about, null, h(".card", empty("box", "Nothing to use yet", why)));
  }
  const results = h(".results");
  const total = h("p.total", { role: "status" });
  const details = h("section.details", { "aria-label": "Details", tabindex: -1 });
  const browser = h(".browser.card.flush", h(".finder", total, results), details);
  // What was typed into an entry, and what came back, is there when it is opened again.
  const opened = kept.get("catalog") ?? kept.set("catalog", new Map()).get("catalog");
  let shown = null;
  let ranked = { search: "", keys: [] };
  context.onLeave(() => shown?.close());
  context.onRefresh = () => {
    const before = JSON.stringify(all);
    all = entriesOf(context.catalog);
    if (JSON.stringify(all) !== before) list();
  };
  context.onMove = (query) => open(all.find(({ key }) => key === query.open));

  function change(part) {
    remember("catalog", Object.assign(state, part));
    list();
  }

  // The host's search gives the order, and the results too if no entry holds all that was typed.
  async function rank(search) {
    const query = search.slice(0, 2000);
    const found = await get("v1/search", { query, limit: 50 }).catch(() => []);
    if (search !== state.search) return;
    ranked = { search, keys: found.map(({ kind, name }) => `${kind}:${name}`) };
    list();
  }

  function list() {
    const isRanked = ranked.search === state.search;
    if (!isRanked && state.search.trim()) rank(state.search);
    const typed = all.filter((e) => matches(state.search, e.name, e.title, e.description));
    const best = isRanked ? ranked.keys.map((key) => all.find((each) => each.key === key)) : [];
    const first = typed.length ? best.filter((each) => typed.includes(each)) : best;
    const found = [...new Set([...first, ...typed])].filter(
      (each) =>
        each && ["", each.kind].includes(state.kind) && ["", each.package].includes(state.package),
    );
    const byName = Object.groupBy(found, (each) => matches(state.search, each.name, each.title));
    const ordered = [...(byName.true ?? []), ...(byName.false ?? [])];
    const items = h("ul", { "aria-label": "Results", onkeydown: step });
    total.textContent = count(found.length, "result");
    fill(results, found.length ? [items, growing(items, pageOf(ordered), item)] : noMatch());
    results.scrollTop = 0;
  }

  function item(entry) {
    function onclick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (entry.key === state.open) return details.focus({ preventScroll: true });
      // A step in the history, so that Back returns to the results.
      history.pushState(null, "", href("catalog", { ...state, open: entry.key }));
      open(entry);
      details.focus({ preventScroll: true });
      if (!results.checkVisibility()) scrollTo(0, 0);
    }
    const current = entry.key === state.open && "true";
    return h(
      "li",
      h(
        "a",
        {
          href: href("catalog", { open: entry.key }),
          onclick,
          "aria-current": current,
          "data-key": entry.key,
        },
        h("span.name", entry.name),
        badge(entry.kind, `kind-${entry.kind}`),
        h("span.about", entry.description || entry.title),
      ),
    );
  }

  function open(entry) {
    remember("catalog", Object.assign(state, { open: entry?.key }));
    for (const link of results.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.key === entry?.key ? "true" : null;
    }
    queueMicrotask(() =>
      results.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }),
    );
    shown?.close();
    const signature = JSON.stringify(entry);
    if (entry && !opened.has(signature)) opened.set(signature, surfaceDetails(entry, context));
    shown = entry && opened.get(signature);
    shown?.reopen();
    browser.classList.toggle("open", Boolean(entry));
    const onclick = () => {
      const link = results.querySelector("[aria-current]");
      open(null);
      link?.focus();
    };
    const back = h("button.small.back", { onclick }, icon("back"), "Results");
    const prompt = "Run a tool or a workflow, or read a skill.";
    fill(
      details,
      entry ? [back, shown.node] : empty("play", "Pick something from the list", prompt),
    );
    details.scrollTop = 0;
  }

  const kinds = Object.entries(SECTIONS)
    .filter(([section]) => catalog[section].length)
    .map(([section, kind]) => [
      kind,
      h("span.capital", section),
      h("small", number(catalog[section].length)),
    ]);
  const packages = catalog.packages.map(({ name, title }) => [name, title || name]);
  const onchange = ({ target }) => change({ package: target.value });
  list();
  open(all.find(({ key }) => key === state.open));
  const node = page(
    "Catalog",
    about,
    null,
    h(
      ".toolbar",
      searchBox("Search the catalog", (search) => change({ search }), { value: state.search }),
      select(
        { "aria-label": "Package", onchange },
        [["", "All packages"], ...packages],
        state.package,
      ),
      choices("Kind", [["", "All"], ...kinds], state.kind, (kind) => change({ kind })),
    ),
    browser,
  );
  node.classList.add("catalog");
  return node;
}

function step(event) {
  const row = event.target.closest("li");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[
    event.key
  ];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
}
