import { get, path, send } from "../api.js";
import { ask, toast } from "../parts/dialogs.js";
import { h, monogram } from "../parts/dom.js";
import { badge, copyable, facts, field, newId, page, rowAction, select } from "../parts/layout.js";
import { listing } from "../parts/listing.js";
import { empty, growing, notice, sentence } from "../parts/states.js";
import { review } from "./server-changes.js";
import { checkNow, healthBadge, healthNotices, lastAnswer } from "./server-health.js";

const TONES = { active: "good", disabled: "plain", dormant: "warn", quarantined: "bad" };

export default function packagesView(context) {
  const then = (action) => async () => {
    try {
      if (await action()) await Promise.all([packages.reload(), context.refresh()]);
    } catch (error) {
      toast(error.message, "bad");
    }
  };
  const actions = (each) => [
    each.origin === "server" && [
      rowAction(
        "Check now",
        each.id,
        then(() => checkNow(each.id)),
      ),
      rowAction(
        "Review changes",
        each.id,
        then(() => review(each.id, context.session).then(() => true)),
      ),
    ],
    each.state !== "quarantined" && [
      rowAction(
        "Scope",
        each.id,
        then(() => scope(each, context)),
      ),
      rowAction(
        "Restrict",
        each.id,
        then(() => restrict(each)),
      ),
    ],
    each.enabled
      ? rowAction(
          "Disable",
          each.id,
          then(() => disable(each)),
        )
      : rowAction(
          "Enable",
          each.id,
          then(() => change(each, { enabled: true })),
        ),
  ];
  const packages = listing({
    label: "Search packages",
    load: () => loadPackages(context),
    textsOf: ({ id, title, description, state }) => [id, title, description, state],
    none: () => empty("box", "No packages", "An operator installs them beside the host."),
    draw(first) {
      const list = h("ul.stack");
      return [
        list,
        growing(list, first, (each) =>
          card(each, context.may("project.packages") && actions(each)),
        ),
      ];
    },
  });
  return page(
    "Packages",
    "What is installed for this project, and who can reach it.",
    null,
    packages.node,
  );
}

const needsAttention = ({ state, server }) =>
  state === "quarantined" || server?.state === "down" || server?.changes.length > 0;

/** Each with its `server`, if it is one. Those that need attention come first. */
async function loadPackages({ may }) {
  const [packages, servers] = await Promise.all([
    get("v1/admin/packages"),
    may("project.packages") ? get("v1/admin/servers") : [],
  ]);
  return packages
    .map((each) => ({ ...each, server: servers.find(({ id }) => id === each.id) }))
    .sort((one, other) => needsAttention(other) - needsAttention(one));
}

function card(each, actions) {
  const feature = (id) => id && h("code", id);
  const fault = ({ file, line, cause, fix, level }) =>
    notice(
      level === "error" ? "bad" : "warn",
      h(
        "p",
        h(
          "strong",
          level === "left out" ? "Left out: " : "",
          sentence(cause.replace(/^./, (first) => first.toUpperCase())),
        ),
      ),
      h("p", "Fix: ", sentence(fix), "."),
      h("p.mono", line ? `${file}:${line}` : file),
    );
  return h(
    "li.card.stack.package",
    { "aria-label": each.id },
    h(
      "header",
      monogram(each.title || each.id),
      h(
        "div",
        h(
          ".chips",
          h("h2", each.title || each.id),
          h("code.id", each.id),
          each.server && each.state === "active"
            ? healthBadge(each.server)
            : badge(each.state, TONES[each.state]),
        ),
        each.description && h("p.quiet", each.description),
      ),
      h(".actions", actions),
    ),
    facts({
      From: [
        each.origin === "built-in" ? "Built in" : each.provider,
        each.version && ` ${each.version}`,
      ],
      "Last answered": each.server && lastAnswer(each.server),
      Scope: each.scope,
      "Access feature": feature(each.accessFeature) ?? "None",
      Override: feature(each.override) ?? "None",
    }),
    each.server && healthNotices(each.server, each.faults),
    each.faults.map(fault),
    each.notice &&
      notice(
        "warn",
        h("p", sentence(each.notice)),
        each.lastBoot.map((line) => h("p.mono", line)),
      ),
    each.grantCommand &&
      h(
        "details",
        h("summary", `The role admin lacks ${each.adminLacks.join(", ")}`),
        h(
          ".stack.tight",
          h(
            "p.quiet",
            "An admin holds a package's feature only once an owner grants it, under Roles or with:",
          ),
          copyable(each.grantCommand),
        ),
      ),
  );
}

async function change({ id }, changes) {
  const changed = await send("PATCH", path`v1/admin/packages/${id}`, changes);
  toast(changed.notice ?? `Saved ${id}.`, changed.notice ? "warn" : "good");
  return true;
}

const disable = (each) =>
  ask({
    title: `Disable ${each.id}?`,
    text: "It disappears for everyone in this project from their next request. Its data and grants are kept.",
    verb: "Disable",
    danger: true,
    act: () => change(each, { enabled: false }),
  });

async function restrict(each) {
  const features = new Map((await get("v1/admin/features")).map(({ id, title }) => [id, title]));
  const options = [...features].map(([id, title]) => [id, title === id ? id : `${id} (${title})`]);
  return ask({
    title: `Restrict ${each.id}`,
    text: "Callers will need this feature as well as what the package asks for. An override can only tighten.",
    fields: field(
      "Override",
      select({ name: "override" }, [["", "No override"], ...options], each.override),
    ),
    verb: "Save",
    act: ({ override }) => change(each, { override: override || null }),
  });
}

async function scope(each, { may, session }) {
  const where = session.projectId === "default" ? "" : ` --project ${session.projectId}`;
  const [members, agents] = await Promise.all([
    may("project.members", "project.roles") ? get("v1/admin/members") : [],
    may("project.members", "project.agents") ? get("v1/admin/agents") : [],
  ]);
  const scopes = [
    ...members.map(({ user }) => `user:${user}`),
    ...agents.map(({ name }) => `agent:${name}`),
  ];
  const list = h(
    "datalist",
    { id: newId() },
    scopes.map((value) => h("option", { value })),
  );
  const input = h("input", { name: "scope", required: true, autocomplete: "off", list: list.id });
  return ask({
    title: `Scope ${each.id} to one holder`,
    fields: [
      field(
        "Scope",
        input,
        sentence("`user:NAME` is a member and their agents; `agent:NAME` is one agent."),
      ),
      list,
      notice(
        "warn",
        sentence(
          `It will leave this list, for owners too. Only the command line brings it back: \`tollbar package scope ${each.id} project${where}\`.`,
        ),
      ),
    ],
    verb: "Change scope",
    danger: true,
    act: (values) => change(each, { scope: values.scope.trim() }),
  });
}
