import { account, root } from "../api.js";
import { budgetBar } from "../parts/charts.js";
import { fill, h, monogram } from "../parts/dom.js";
import { when } from "../parts/format.js";
import { badge, copyable, facts, page, person, section } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { href } from "../routes.js";
import { runWidget } from "../widgets/bridge.js";

export default function workspace(context) {
  if (context.query.widget) return opened(context);
  const { session } = context;
  const [dock, own, budgets] = [h("div"), h("div"), h(".card.stack")];
  let drawn;
  context.onRefresh = () => {
    const entries = entriesOf(context.catalog);
    if (drawn === (drawn = JSON.stringify([entries, context.session]))) return;
    fill(dock, tiles(entries, context));
    fill(own, ownSession(context.session));
    fill(budgets, [...context.session.grants, ...(context.session.allowance ?? [])].map(budgetBar));
  };
  context.onRefresh();
  return page(
    "Workspace",
    ["Your apps and your session in the project ", h("strong", session.projectId), "."],
    null,
    section("Apps", null, dock),
    h(".columns", section("Your session", null, own), section("Your budgets", null, budgets)),
    section(
      "Connect an agent",
      null,
      h(
        ".card.stack.tight",
        h(
          "p.quiet",
          session.attended
            ? "Give an MCP client this URL, and press Allow when it asks."
            : "Give an MCP client this URL, and a token as its bearer header.",
        ),
        copyable(new URL("mcp", root).href, "the URL"),
      ),
    ),
  );
}

/** The dock's entries, then the widgets that have none. */
function entriesOf({ dock, widgets, packages }) {
  const undocked = widgets.filter(({ name }) => !dock.some((entry) => entry.widget === name));
  return [...dock, ...undocked.map(({ name }) => ({ widget: name }))].map((entry) => {
    const widget = widgets.find(({ name }) => name === entry.widget);
    const from = packages.find(({ name }) => name === widget.package);
    return {
      widget,
      label: entry.label || widget.title || widget.name,
      about: entry.description || widget.description || from?.description,
      from: from?.title || widget.package,
    };
  });
}

function tiles(entries, { session, may }) {
  if (!entries.length && may("project.roles") && !session.features.includes("*")) {
    const why = `Your role, ${session.role}, holds a package's features only once an owner grants them.`;
    const roles = h("a.button", { href: href("roles") }, "See the roles");
    return h(".card", empty("grid", "No apps yet", why, roles));
  }
  if (!entries.length) {
    const browse = h("a.button", { href: href("catalog") }, "Browse the catalog");
    return h(
      ".card",
      empty(
        "grid",
        "No apps yet",
        "The widgets of the packages that you can use appear here.",
        browse,
      ),
    );
  }
  const tile = ({ widget, label, about, from }) =>
    h(
      "a.card.tile",
      { href: href("workspace", { widget: widget.name }) },
      monogram(label),
      h("div", h("strong", label), from !== label && h("small", from)),
      about && h("p", about),
    );
  return h(".tiles", entries.map(tile));
}

function ownSession(session) {
  const features = session.features.map((id) =>
    id === "*" ? badge("All features") : h("code", id),
  );
  return h(
    ".card",
    facts({
      "Signed in as": person(session),
      Role: `${session.role}, priority ${session.priority}`,
      Episode: h("a", { href: href("episodes", { id: session.episode }) }, session.episode),
      Expires: session.expiresAt && !account ? when(session.expiresAt) : "With your sign-in",
      Features: features.length ? h(".chips", features) : "None",
    }),
  );
}

function opened({ catalog, query, onLeave }) {
  const entry = entriesOf(catalog).find(({ widget }) => widget.name === query.widget);
  if (!entry) {
    const back = h("a.button", { href: href("workspace") }, "Go to the workspace");
    return h(".page", empty("grid", "There is no such widget", "Check the address.", back));
  }
  const { node, close } = runWidget(entry.widget);
  onLeave(close);
  return h(
    ".stage",
    h(
      "header",
      monogram(entry.label),
      h("h1", entry.label),
      h("small", "Runs in a sandbox, as you, with only the tools of ", h("bdi", entry.from)),
    ),
    node,
  );
}
