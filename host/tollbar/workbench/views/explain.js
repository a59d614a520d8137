import { get } from "../api.js";
import { fill, h, icon } from "../parts/dom.js";
import { shortId } from "../parts/format.js";
import { badge, copyable, field, newId, page, section, select } from "../parts/layout.js";
import { empty, growing, notice, pageOf, region, sentence } from "../parts/states.js";
import { remember } from "../routes.js";

/** Where the catalog's name for a section is not its kind with an `s`. */
const KINDS = { dock: "dock", team: "team" };

export default function explainView(context) {
  return page(
    "Explain",
    "Why someone does or does not get a surface: each of the gate's checks, and what would change it.",
    null,
    region(() => explainer(context)),
  );
}

async function explainer({ catalog, query, may }) {
  const [members, agents, packages] = await Promise.all([
    get("v1/admin/members"),
    may("project.agents", "project.members") ? get("v1/admin/agents") : [],
    get("v1/admin/packages"),
  ]);
  const holders = [
    ...members.map(({ user, role }) => [`user:${user}`, `${user} (${role})`]),
    ...agents.map(({ name, user }) => [`agent:${name}`, `${name} (agent of ${user})`]),
  ];
  const surfaces = [
    ...Object.entries(catalog).flatMap(([key, entries]) =>
      entries.map(({ name }) => `${KINDS[key] ?? key.slice(0, -1)}:${name}`),
    ),
    ...packages
      .filter(({ state }) => ["quarantined", "dormant"].includes(state))
      .map(({ id }) => `package:${id}`),
  ];
  const list = h(
    "datalist",
    { id: newId() },
    surfaces.map((value) => h("option", { value })),
  );
  const who = select({ required: true }, [["", "Choose…"], ...holders], query.who);
  const surface = h("input.mono", {
    list: list.id,
    required: true,
    autocomplete: "off",
    placeholder: "Type to search",
    value: query.surface,
  });
  const answer = h(
    "div",
    h(
      ".card",
      empty(
        "question",
        "Pick a member and a surface",
        "You will see the verdict for their role, and for each of their sessions.",
      ),
    ),
  );

  function explain(event) {
    event?.preventDefault();
    const [, kind, name] = /^(\w+):(.*)/s.exec(who.value);
    const asked = surface.value.trim();
    remember("explain", { who: who.value, surface: asked });
    fill(
      answer,
      region(async () =>
        explanation(await get("v1/admin/explain", { surface: asked, [kind]: name })),
      ),
    );
  }

  if (who.value && surface.value) explain();
  const submit = h("button.primary", { type: "submit" }, "Explain");
  return [
    h(
      "form.card.inquiry",
      { onsubmit: explain },
      field("Member or agent", who),
      field("Surface", surface),
      list,
      submit,
    ),
    answer,
  ];
}

const outcome = ({ allowed, visible }) =>
  allowed
    ? badge("Allowed", "good")
    : visible
      ? badge("Out of budget", "warn")
      : badge("Hidden", "bad");

function checks(verdict) {
  const item = ({ rule, passed, sentence: text, command }) =>
    h(
      passed ? "li.passed" : "li.refused",
      h(
        "span.verdict",
        { role: "img", "aria-label": passed ? "Passed" : "Failed" },
        icon(passed ? "check" : "close"),
      ),
      h("span.rule", rule),
      h(".stack.tight", h("p", sentence(text)), command && copyable(command)),
    );
  return h("ul.checks", verdict.checks.map(item));
}

function explanation({ kind, name, user, agent, role, sessions }) {
  const session = (verdict) =>
    h(
      "li.card.flush",
      h(
        "details.verdicts",
        { open: verdict.allowed !== role.allowed },
        h(
          "summary",
          h("span", "In ", h("strong", verdict.episode)),
          shortId(verdict.credentialId),
          outcome(verdict),
        ),
        checks(verdict),
      ),
    );
  const list = h("ul.stack.tight");
  const title = [
    h("bdi", agent ?? user),
    role.visible ? " gets the " : " does not get the ",
    `${kind} `,
    h("span.mono", name),
  ];
  return [
    section(
      "By role",
      null,
      h(".card.flush", h("header.verdicts", h("h3", title), outcome(role)), checks(role)),
    ),
    section(
      "By session",
      null,
      sessions === null
        ? notice("warn", "Their role is stronger than yours, so their sessions are not shown.")
        : sessions.length
          ? [list, growing(list, pageOf(sessions.toReversed(), 20), session)]
          : h(
              ".card",
              empty("key", "No sessions", "They can use nothing until an operator mints one."),
            ),
    ),
  ];
}
