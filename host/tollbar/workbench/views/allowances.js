import { get, send } from "../api.js";
import { ask, toast } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { field, page, primary, rowAction, select, table } from "../parts/layout.js";
import { pageOf, region } from "../parts/states.js";

const whose = ({ role, user }) => (role ? `the role ${role}` : (user ?? "everyone, by default"));

export default function allowances({ session }) {
  const remove = ({ role, user, line }) =>
    ask({
      title: `Drop ${line} for ${whose({ role, user })}?`,
      text: "The line of their role, or the default, then applies from the next call.",
      verb: "Drop",
      act: () => send("POST", "v1/admin/allowances/unset", { role, user, grants: [line] }),
    });
  const columns = {
    For: (each) => h("bdi", whose(each)),
    Line: ({ line }) => h("code", line),
    Actions: (each) =>
      (each.role || each.user) &&
      rowAction(
        "Drop",
        `${each.line} for ${whose(each)}`,
        async () => (await remove(each)) && list.reload(),
      ),
  };
  const list = region(
    () => get("v1/admin/allowances"),
    (all) =>
      table(
        "Allowances",
        columns,
        pageOf(all.flatMap((each) => each.grants.map((line) => ({ ...each, line })))),
      ),
  );
  return page(
    "Allowances",
    "Caps on all that one member spends through sign-in. A member's line beats their role's.",
    primary("plus", "Set a line", async () => (await set(session)) && list.reload()),
    list,
  );
}

async function set(session) {
  const [roles, members, features] = await Promise.all(
    ["roles", "members", "features"].map((name) => get(`v1/admin/${name}`)),
  );
  const weaker = (each) => each.priority >= session.priority;
  const subjects = [
    ...roles.filter(weaker).map(({ name }) => [`role:${name}`, `The role ${name}`]),
    ...members.filter(weaker).map(({ user }) => [`user:${user}`, user]),
  ];
  const effects = new Set(features.map(({ id }) => id).filter((id) => !id.startsWith("project.")));
  return ask({
    title: "Set a line",
    text: "It replaces the line for the same feature and period, from the next call.",
    fields: [
      field("For", select({ name: "subject", required: true }, [["", "Choose…"], ...subjects])),
      field("Feature", select({ name: "effect" }, [["*", "Every feature"], ...effects])),
      field(
        "Budget",
        h("input", { name: "budget", type: "number", min: 0, step: 1, required: true }),
      ),
      field("Each", select({ name: "period" }, ["minute", "hour", "day", "month"], "day")),
    ],
    verb: "Save",
    async act({ subject, effect, budget, period }) {
      const [, kind, name] = /^(\w+):(.*)/s.exec(subject);
      await send("POST", "v1/admin/allowances", {
        [kind]: name,
        grants: [`${effect}=*:${budget}/${period}`],
      });
      toast("Saved.");
    },
  });
}
