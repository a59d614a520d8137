import { get, path, send } from "../api.js";
import { ask } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { field, page, person, primary, rowAction, select, table } from "../parts/layout.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";

export default function agentsView({ session, catalog, may }) {
  const templates = may("project.agents")
    ? catalog.team.filter((each) => each.priority >= session.priority)
    : [];
  const columns = {
    Agent: ({ name }) => person({ agent: name }),
    "Belongs to": (each) => h("bdi", each.user),
    "Team member": (each) => each.teamMember && h("span.mono", each.teamMember),
    Role: (each) => h("bdi", each.role),
    "#Priority": (each) => each.priority,
    Actions: (each) =>
      each.mayRemove &&
      rowAction("Remove", each.name, async () => (await remove(each)) && agents.reload()),
  };
  const how = templates.length
    ? "Provision one from a package's team member."
    : "An agent is provisioned from a package's team member, and you have none to use.";
  const agents = listing({
    label: "Search agents",
    load: () => get("v1/admin/agents"),
    textsOf: ({ name, user, role }) => [name, user, role],
    none: () => empty("agent", "No agents yet", how),
    draw: (first) => table("Agents", columns, first),
  });
  return page(
    "Agents",
    "An agent acts for one member, and holds only the features that both of their roles hold.",
    templates.length > 0 &&
      primary(
        "plus",
        "Provision an agent",
        async () => (await provision(templates)) && agents.reload(),
      ),
    agents.node,
  );
}

function provision(templates) {
  const options = templates.map(({ name, title, role }) => [
    name,
    `${title ? `${title} (${name})` : name}, as ${role}`,
  ]);
  return ask({
    title: "Provision an agent",
    text: "It will belong to you. An operator then mints its sessions.",
    fields: [
      field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
      field("Team member", select({ name: "teamMember" }, options)),
    ],
    verb: "Provision",
    act: ({ name, teamMember }) =>
      send("POST", "v1/admin/agents", { name: name.trim(), teamMember }),
  });
}

const remove = ({ name }) =>
  ask({
    title: `Remove ${name}?`,
    text: "Its sessions end at once.",
    verb: "Remove",
    danger: true,
    act: () => send("DELETE", path`v1/admin/agents/${name}`),
  });
