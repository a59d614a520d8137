// Who used what, with a way from each row to its receipts.

import { get, getBlob } from "../api.js";
import { spendChart } from "../parts/charts.js";
import { oneAtATime } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { filtersOf } from "../parts/filters.js";
import { number } from "../parts/format.js";
import { choices, page, section, table } from "../parts/layout.js";
import { save } from "../parts/output.js";
import { empty, pageOf, region } from "../parts/states.js";
import { href } from "../routes.js";
import receipts from "./receipts.js";

const DAY = 86_400_000;
const GROUPS = { user: "User", agent: "Agent", client: "Client", package: "Package", tool: "Tool" };

export default function usage(context) {
  const { query, may } = context;
  if (query.since) {
    const back = h(
      "a.button",
      { href: href("usage", { days: query.days, by: query.by }) },
      "Back to usage",
    );
    return page(
      "Receipts",
      `Since ${query.since.slice(0, 10)}, in UTC.`,
      back,
      receipts(null, context),
    );
  }
  const days = () => Math.min(Math.max(Math.round(query.days) || 7, 1), 366);
  const by = () => (Object.hasOwn(GROUPS, query.by) ? query.by : "user");
  const since = () => new Date((Math.floor(Date.now() / DAY) - days() + 1) * DAY).toJSON();
  const load = (group) => get("v1/usage", { since: since(), by: group });
  const report = region(() => Promise.all([load("day"), load(by()), load("tool")]), draw);
  const filters = filtersOf(context, report.reload);

  function draw([daily, rows, tools]) {
    const called = new Set(tools.map(({ tool }) => tool));
    const unused = context.catalog.tools.filter(({ name }) => !called.has(name));
    const named = (row) => {
      const only = { [by() === "tool" ? "surface" : by()]: row[by()] };
      const to = href("usage", { days: query.days, by: query.by, since: since(), ...only });
      return row[by()] ? h("a", { href: to }, h("bdi", row[by()])) : h("span.quiet", "None");
    };
    const columns = {
      [GROUPS[by()]]: named,
      "#Calls": (row) => number(row.calls),
      "#Cost": (row) => number(row.cost),
      "#Failures": (row) => number(row.failures),
      "#Denials": (row) => number(row.denials),
    };
    const buckets = Array.from({ length: days() }, (_, index) => {
      const at = new Date(Date.parse(since()) + index * DAY).toJSON();
      const {
        cost = 0,
        calls = 0,
        denials = 0,
      } = daily.find(({ day }) => at.startsWith(day)) ?? {};
      return { at, spend: cost, calls, denied: denials };
    });
    return h(
      ".stack",
      rows.length
        ? [
            h(".card", spendChart({ bucketSeconds: 86_400, buckets })),
            table("Usage", columns, pageOf(rows)),
          ]
        : h(".card", empty("chart", "No calls in this period", "Try a longer one.")),
      unused.length > 0 &&
        section(
          may("project.audit") ? "Tools that nobody called" : "Tools that you did not call",
          null,
          table("Unused tools", { Tool: ({ name }) => h("span.mono", name) }, pageOf(unused, 10)),
        ),
    );
  }

  const exporting = (label, place, name) => {
    const fetched = async () => save(await getBlob(place, { format: "csv", since: since() }), name);
    return h("button", { onclick: oneAtATime(fetched) }, label);
  };
  const periods = ["7", "30", "90"].map((each) => [each, `${each} days`]);
  return page(
    "Usage",
    may("project.audit") ? "The whole project's calls, the heaviest first." : "Your own calls.",
    [
      exporting("Export receipts", "v1/export/receipts", "receipts.csv"),
      may("project.audit") && exporting("Export audit trail", "v1/admin/export/audit", "audit.csv"),
    ],
    h(
      ".toolbar",
      choices("Period", periods, String(days()), (chosen) => filters.set("days", chosen)),
      choices("Group by", Object.entries(GROUPS), by(), (chosen) => filters.set("by", chosen)),
    ),
    report,
  );
}
