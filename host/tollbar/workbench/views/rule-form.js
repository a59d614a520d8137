// A new rule. Its dry run is shown before it is saved.

import { get, send } from "../api.js";
import { ask, toast } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { count, number, spelled, when } from "../parts/format.js";
import { facts, field, newId, person, select, table } from "../parts/layout.js";
import { notice, pageOf, sentence } from "../parts/states.js";

const NAMES_SHOWN = 12;
const DEMANDS = [
  ["approval", "The approval of someone who holds the feature"],
  ["other", "The approval of someone else who holds the feature"],
  ["requires", "The caller to hold the feature"],
];
const WINDOWS = [
  ["", "At any time"],
  ["600", "In the last 10 minutes"],
  ["3600", "In the last hour"],
  ["86400", "In the last day"],
];

export const toolNames = (names) =>
  h(
    ".chips",
    names.slice(0, NAMES_SHOWN).map((name) => h("code", name)),
    names.length > NAMES_SHOWN && h("span.quiet", `and ${number(names.length - NAMES_SHOWN)} more`),
  );

/** `mayAudit` is whether the person may read the calls on record. */
export async function addRule(mayAudit) {
  const features = new Set((await get("v1/admin/features")).map(({ id }) => id));
  const known = h(
    "datalist",
    { id: newId() },
    [...features].map((value) => h("option", { value })),
  );
  const text = (name, more) => h("input.mono", { name, autocomplete: "off", ...more });
  return ask({
    title: "Add a rule",
    text: !mayAudit && "It holds at once. Trying it on past calls first takes project.audit.",
    fields: [
      field("Name", text("name", { required: true, placeholder: "big-refunds" })),
      field(
        "Tools",
        text("tools", { required: true }),
        sentence("Names with spaces between them. `billing_*` covers a package."),
      ),
      field("When", text("when"), sentence("Optional, in CEL, such as `args.amount > 100`.")),
      field("After", text("after"), "Optional. Only once the episode has run one of these tools."),
      field("That earlier call ran", select({ name: "window" }, WINDOWS)),
      field("Such a call needs", select({ name: "demand" }, DEMANDS)),
      field("Feature", text("feature", { required: true, list: known.id })),
      known,
      field("Message", h("input", { name: "message" }), "Optional. What to do instead."),
    ],
    verb: mayAudit ? "Try it" : "Save",
    act: (values) => (mayAudit ? tryThenSave : save)(ruleOf(values)),
  });
}

function ruleOf({ name, tools, when: condition, after, window, demand, feature, message }) {
  const names = (typed) => typed.split(/[\s,]+/).filter(Boolean);
  return {
    name: name.trim(),
    tools: names(tools),
    when: condition.trim() || null,
    after: names(after),
    forSeconds: Number(window) || null,
    [demand === "requires" ? "requires" : "approval"]: feature.trim(),
    selfApproval: demand !== "other",
    message: message.trim() || null,
  };
}

/** Cancelling leaves the form as it was typed. */
async function tryThenSave(rule) {
  const trial = await send("POST", "v1/admin/dry-runs", rule);
  return ask({
    title: `Save the rule ${rule.name}?`,
    text: spelled(trial.rule.sentence),
    fields: dryRun(trial),
    verb: "Save",
    act: () => save(rule),
  });
}

async function save(rule) {
  await send("POST", "v1/admin/rules", rule);
  toast(`Added ${rule.name}.`);
}

function dryRun({ rule, judged, unjudgedBecause, stopped, calls }) {
  const columns = {
    Call: (each) => [
      h("span.mono", each.surface),
      each.arguments && h("p.hint.mono", spelled(each.arguments)),
    ],
    Caller: (each) => person(each),
    When: (each) => when(each.startedAt),
  };
  const share = `It would have stopped ${number(stopped)} of ${count(judged, "call")} in the last week.`;
  return [
    rule.matches.length
      ? facts({ Tools: toolNames(rule.matches) })
      : notice("warn", "No tool matches it now."),
    h("p", judged ? share : "It judged no call of the last week."),
    Object.entries(unjudgedBecause).map(([cause, calls]) =>
      notice("warn", `It could not judge ${count(calls, "call")}, because ${cause}.`),
    ),
    calls.length > 0 && table("Calls that it would have stopped", columns, pageOf(calls, 5)),
  ];
}
