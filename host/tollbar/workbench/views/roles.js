import { get, path, send } from "../api.js";
import { ask, drawer, toast } from "../parts/dialogs.js";
import { fill, h, icon, iconButton } from "../parts/dom.js";
import { count, matches } from "../parts/format.js";
import { badge, breakable, field, page, primary, searchBox, table } from "../parts/layout.js";
import { growing, noMatch, pageOf, region } from "../parts/states.js";
import { href } from "../routes.js";

const EVERYTHING = {
  id: "*",
  title: "Everything",
  description: "Every feature, now and later.",
  consumers: [],
};

export default function rolesView(context) {
  let search = "";
  let draw = () => {};
  const load = () =>
    Promise.all(["roles", "features", "packages"].map((name) => get(`v1/admin/${name}`)));
  const body = region(load, ([roles, features, packages]) => {
    const groups = grouped(roles, features, packages);
    const holder = h("div");
    draw = () => fill(holder, matrix(roles, searched(groups, search), context, changed));
    draw();
    return holder;
  });
  async function changed() {
    // The change may have taken this view away. If the host cannot say, the reload shows why.
    await context.refresh().catch(() => {});
    if (context.may("project.roles")) await body.reload();
  }
  async function add() {
    const name = await create(context.session);
    if (!name) return;
    await changed();
    const headings = [...body.querySelectorAll("thead bdi")];
    const heading = headings.find((each) => each.textContent === name)?.closest("th");
    heading?.scrollIntoView({ block: "nearest", inline: "nearest" });
    toast(`Created ${name}. Tick its features in its column.`);
  }
  function onsearch(text) {
    search = text;
    draw();
  }
  return page(
    "Roles",
    "The features that each role holds. A lower priority is stronger.",
    primary("plus", "New role", add),
    h(".toolbar", searchBox("Search features", onsearch)),
    body,
  );
}

/** The host's features, each package's, and then any that roles hold but the catalog lacks. */
function grouped(roles, features, packages) {
  const titles = new Map(packages.map(({ id, title }) => [id, title || id]));
  const byPackage = Map.groupBy(
    [{ ...EVERYTHING, package: null }, ...features],
    (each) => each.package,
  );
  const groups = [...byPackage].map(([id, rows]) => ({
    title: id ? (titles.get(id) ?? id) : "Host",
    id,
    rows,
  }));
  const known = new Set(["*", ...features.map(({ id }) => id)]);
  const stray = [...new Set(roles.flatMap((role) => role.features))].filter((id) => !known.has(id));
  const rows = stray.sort().map((id) => ({ id, title: id, description: "", consumers: [] }));
  return [...groups, { title: "Not in the catalog", rows }];
}

function searched(groups, search) {
  const found = (group) => (row) =>
    matches(search, group.title, row.id, row.title, row.description);
  return groups
    .map((group) => ({ ...group, rows: group.rows.filter(found(group)) }))
    .filter((group) => group.rows.length);
}

function matrix(roles, groups, context, changed) {
  if (!groups.length) return h(".card", noMatch());
  const { session } = context;
  const own = roles.find(({ name }) => name === session.role);
  const names = (ids, id) => ids.includes("*") || ids.includes(id);
  // The session's own list leaves out the features of packages that are hidden from it.
  const holds = (id) =>
    names(session.features, id) ||
    (!session.agent &&
      names(own?.features ?? [], id) &&
      names(
        session.grants.map((each) => each.effect),
        id,
      ));
  const editable = (role) => role.priority >= session.priority && role.name !== "owner";

  function heading(role) {
    const onclick = async () => (await edit(role, session)) && changed();
    return h(
      "th",
      { scope: "col" },
      breakable(role.name),
      h(
        "small",
        `Priority ${role.priority}`,
        !role.builtIn && editable(role) && iconButton("edit", `Edit ${role.name}`, onclick),
      ),
    );
  }

  /** The box shows as pending until the host has answered. */
  async function toggle(role, id, box) {
    const granting = box.checked;
    box.ariaBusy = "true";
    const act = async () => {
      const change = { [granting ? "grant" : "revoke"]: [id] };
      await send("PATCH", path`v1/admin/roles/${role.name}`, change);
      // Not the reply's list, which may be older than that of another tick.
      role.features = role.features.filter((each) => each !== id).concat(granting ? [id] : []);
      toast(granting ? `Granted ${id} to ${role.name}.` : `Revoked ${id} from ${role.name}.`);
    };
    // A tick can be put back, unless the person lacks the feature or is about to lose it.
    const final = !granting && (role === own || !holds(id));
    try {
      if (final) await askRevoke(role, id, act);
      else if (granting && id === "*") await askEverything(role, act);
      else await act();
      if (final || id === "*") await changed();
    } catch (error) {
      toast(error.message, "bad");
      // The change may have been made though its reply was lost.
      return changed();
    }
    box.ariaBusy = null;
    for (const each of grid.querySelectorAll("input")) {
      if (each.ariaLabel === box.ariaLabel) each.checked = role.features.includes(id);
    }
  }

  function cell(role, { id }) {
    const held = role.features.includes(id);
    const implied = id !== "*" && role.features.includes("*");
    const label = `${id} for ${role.name}`;
    if (editable(role) && !implied && (held || holds(id))) {
      const onchange = ({ target }) => toggle(role, id, target);
      const onclick = (event) => event.target.ariaBusy && event.preventDefault();
      const attributes = {
        type: "checkbox",
        checked: held,
        "aria-label": label,
        onchange,
        onclick,
      };
      return h("td", h("label", h("input", attributes)));
    }
    if (held || implied)
      return h(
        "td",
        h("span.held", { role: "img", "aria-label": `${role.name} holds ${id}` }, icon("check")),
      );
    const why = editable(role)
      ? `You can grant only what you hold, and you do not hold ${id}. An owner can grant it.`
      : `The role ${role.name} is stronger than yours.`;
    return h(
      "td",
      iconButton("lock", why, () => toast(why, "warn")),
    );
  }

  const group = ({ title, id, rows }) =>
    h(
      "tbody",
      h(
        "tr.group",
        h(
          "th",
          { scope: "rowgroup", colspan: roles.length + 1 },
          h("span", h("bdi", title), id && h("code.id", id)),
        ),
      ),
      rows.map((row) =>
        h(
          "tr",
          featureHeading(row),
          roles.map((role) => cell(role, row)),
        ),
      ),
    );
  const grid = h(
    "table.matrix",
    { "aria-label": "Features by role" },
    h("thead", h("tr", h("th", { scope: "col" }, "Feature"), roles.map(heading))),
  );
  return h(".card.flush", h(".scroll.pinned", grid, growing(grid, pageOf(groups, 25), group)));
}

function featureHeading(feature) {
  const { id, title, description, tier, consumers } = feature;
  return h(
    "th",
    { scope: "row" },
    h(
      ".chips",
      title !== id && h("bdi.strong", title),
      h("code", id),
      tier && badge(tier, tier === "platform" ? "warn" : "plain"),
      feature.access && badge("access", "accent"),
      feature.override && badge("override", "accent"),
      feature.package &&
        !feature.provided &&
        !feature.access &&
        !feature.override &&
        badge("no package provides it", "warn"),
    ),
    h(
      "p",
      description && h("span.about", description, " "),
      consumers.length > 0 &&
        h(
          "button.link",
          { onclick: () => showConsumers(feature) },
          count(consumers.length, "consumer"),
        ),
    ),
  );
}

function showConsumers({ id, consumers }) {
  const columns = {
    Surface: ({ name }) => h("span.mono", name),
    Kind: ({ kind }) => badge(kind, `kind-${kind}`),
    Actions: ({ kind, name }) =>
      h("a", { href: href("explain", { surface: `${kind}:${name}` }) }, "Explain"),
  };
  drawer(`What needs ${id}`, table("Consumers", columns, pageOf(consumers)));
}

const askRevoke = (role, id, act) =>
  ask({
    title: `Revoke ${id} from ${role.name}?`,
    text: "You can grant only what you hold, so you will not be able to undo this yourself.",
    verb: "Revoke",
    danger: true,
    act,
  });

const askEverything = (role, act) =>
  ask({
    title: `Grant everything to ${role.name}?`,
    text: "The role will hold every feature, including platform features and those of packages installed later.",
    verb: "Grant everything",
    danger: true,
    act,
  });

function priorityField(session, value) {
  const input = h("input", {
    name: "priority",
    type: "number",
    min: session.priority,
    max: 99,
    value,
    required: true,
  });
  return field("Priority", input, `From ${session.priority}, your own, to 99. Lower is stronger.`);
}

/** Resolves to the new role's name, if one was made. */
async function create(session) {
  const name = h("input", { required: true, autocomplete: "off" });
  const made = await ask({
    title: "New role",
    text: "It holds no feature until you grant one.",
    fields: [field("Name", name), priorityField(session, Math.max(25, session.priority))],
    verb: "Create role",
    act: ({ priority }) =>
      send("POST", "v1/admin/roles", { name: name.value.trim(), priority: Number(priority) }),
  });
  return made && name.value.trim();
}

async function edit(role, session) {
  const place = () => path`v1/admin/roles/${role.name}`;
  let deleted = false;
  async function onclick({ target }) {
    deleted = await ask({
      title: `Delete ${role.name}?`,
      text: "The role and its list of features are removed for good.",
      verb: "Delete",
      danger: true,
      act: () => send("DELETE", place()),
    });
    if (deleted) target.closest("dialog").close();
  }
  const saved = await ask({
    title: `Edit ${role.name}`,
    fields: priorityField(session, role.priority),
    extra: h("button.aside", { onclick }, "Delete role"),
    verb: "Save",
    async act({ priority }) {
      const question = {
        title: "Weaken your own role?",
        text: `At priority ${priority} you can no longer manage anything stronger, or undo this.`,
        verb: "Weaken it",
        danger: true,
      };
      const weakens = role.name === session.role && Number(priority) > role.priority;
      if (weakens && !(await ask(question))) return false;
      await send("PATCH", place(), { priority: Number(priority) });
    },
  });
  return saved || deleted;
}
