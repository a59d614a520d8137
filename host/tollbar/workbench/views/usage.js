// Who used what, with a way from each row to its receipts.

import { get, getBlob } from "../api.js";
import { spendChart } from "../parts/charts.js";
import { oneAtATime } from "../parts/dialogs.js";
import { fill, h } from "../parts/dom.js";
import { filtersOf } from "../parts/filters.js";
import { number } from "../parts/format.js";
import { choices, page, section, table } from "../parts/layout.js";
import { save } from "../parts/output.js";
import { empty, notice, pageOf, region } from "../parts/states.js";
import { href } from "../routes.js";
import receipts from "./receipts.js";

const DAY = 86_400_000;
const MOST_DAYS = 366;
const GROUPS = { user: "User", agent: "Agent", client: "Client", package: "Package", tool: "Tool" };

const FILTERS = ["status", "surface", "door", "user", "agent", "client", "package"];
const dayOf = (time) => new Date(time).toJSON().slice(0, 10);

/** The first and the last day, in UTC, as times. */
function daysOf({ days, first, last }) {
  const today = Math.floor(Date.now() / DAY) * DAY;
  if (days === "last-week") {
    const sunday = today - (new Date(today).getUTCDay() || 7) * DAY;
    return [sunday - 6 * DAY, sunday];
  }
  const end = (days === "chosen" && Date.parse(last)) || today;
  const start =
    (days === "chosen" && Date.parse(first)) || end - ((Math.round(days) || 7) - 1) * DAY;
  return [Math.min(Math.max(start, end - (MOST_DAYS - 1) * DAY), end), end];
}

/** It takes project.audit to see everyone's calls, and project.roles to see every tool. */
function unusedTitle(may) {
  if (!may("project.audit")) return "Tools that you did not call";
  return may("project.roles") ? "Tools that nobody called" : "Tools of yours that nobody called";
}

function exporting(label, place, name, asked) {
  const fetched = async () => save(await getBlob(place, { format: "csv", ...asked() }), name);
  return h("button", { onclick: oneAtATime(fetched) }, label);
}

function receiptsOfRow(context) {
  const { days, first, last, by, since, until } = context.query;
  const asked = () =>
    Object.fromEntries([...FILTERS, "since", "until"].map((key) => [key, context.query[key]]));
  const end = Date.parse(until) ? ` to ${dayOf(Date.parse(until) - 1)}` : "";
  return page(
    "Receipts",
    `From ${since.slice(0, 10)}${end}, in UTC.`,
    [
      exporting("Export these receipts", "v1/export/receipts", "receipts.csv", asked),
      h("a.button", { href: href("usage", { days, first, last, by }) }, "Back to usage"),
    ],
    receipts(null, context),
  );
}

export default function usage(context) {
  const { query, may } = context;
  if (query.since) return receiptsOfRow(context);
  const by = () => (Object.hasOwn(GROUPS, query.by) ? query.by : "user");
  function period() {
    const [first, last] = daysOf(query);
    return { since: new Date(first).toJSON(), until: new Date(last + DAY).toJSON() };
  }
  const load = (group) => get("v1/usage", { ...period(), by: group });
  const report = region(
    () => Promise.all([load("day"), load(by()), get("v1/usage/unused", period())]),
    draw,
  );
  const filters = filtersOf(context, report.reload);

  function draw([daily, rows, unused]) {
    const [first, last] = daysOf(query);
    const named = (row) => {
      const only = { [by() === "tool" ? "surface" : by()]: row[by()] };
      const to = href("usage", { ...query, ...period(), ...only });
      return row[by()] ? h("a", { href: to }, h("bdi", row[by()])) : h("span.quiet", "None");
    };
    const columns = {
      [GROUPS[by()]]: named,
      "#Calls": (row) => number(row.calls),
      "#Cost": (row) => number(row.cost),
      "#Failures": (row) => number(row.failures),
      "#Denials": (row) => number(row.denials),
    };
    const buckets = Array.from({ length: (last - first) / DAY + 1 }, (_, index) => {
      const at = new Date(first + index * DAY).toJSON();
      const {
        cost = 0,
        calls = 0,
        denials = 0,
      } = daily.find(({ day }) => at.startsWith(day)) ?? {};
      return { at, spend: cost, calls, denied: denials };
    });
    const isCut = query.days === "chosen" && query.first && query.first !== dayOf(first);
    const covered = `This report and its exports cover only ${dayOf(first)} to ${dayOf(last)}.`;
    return h(
      ".stack",
      isCut && notice("warn", `${covered} A period is 1 to ${MOST_DAYS} days.`),
      rows.length
        ? [
            h(".card", spendChart({ bucketSeconds: 86_400, buckets })),
            table("Usage", columns, pageOf(rows)),
          ]
        : h(".card", empty("chart", "No calls in this period", "Try a longer one.")),
      unused.length > 0 &&
        section(
          unusedTitle(may),
          null,
          table("Unused tools", { Tool: (name) => h("span.mono", name) }, pageOf(unused, 10)),
        ),
    );
  }

  const periods = [
    ...["7", "30", "90"].map((each) => [each, `${each} days`]),
    ["last-week", "Last week"],
    ["chosen", "Choose days"],
  ];
  const days = h(".toolbar");
  function offerDays() {
    const [first, last] = daysOf(query).map(dayOf);
    days.hidden = query.days !== "chosen";
    Object.assign(query, days.hidden ? { first: "", last: "" } : { first, last });
    fill(days, filters.day("first", "From, in UTC"), filters.day("last", "To"));
  }
  function choose(chosen) {
    query.days = chosen;
    offerDays();
    filters.set("days", chosen);
  }
  offerDays();
  return page(
    "Usage",
    may("project.audit") ? "The whole project's calls, the heaviest first." : "Your own calls.",
    [
      exporting("Export receipts", "v1/export/receipts", "receipts.csv", period),
      may("project.audit") &&
        exporting("Export audit trail", "v1/admin/export/audit", "audit.csv", period),
    ],
    h(
      ".toolbar",
      choices("Period", periods, query.days ?? "7", choose),
      choices("Group by", Object.entries(GROUPS), by(), (chosen) => filters.set("by", chosen)),
    ),
    days,
    report,
  );
}
