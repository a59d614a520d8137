// The inbox of calls that wait for a person's approval.

import { get, getExact, hasToken, path, send } from "../api.js";
import { argumentsOf } from "../parts/arguments.js";
import { ask, oneAtATime, toast } from "../parts/dialogs.js";
import { fill, h } from "../parts/dom.js";
import { spelled, when } from "../parts/format.js";
import { badge, facts, field, page, person } from "../parts/layout.js";
import { empty, notice, region } from "../parts/states.js";
import { href } from "../routes.js";
import pastApprovals, { TONES } from "./past-approvals.js";

const SHOWN = 20;
const POLL_MILLISECONDS = 5000;
const isOpen = ({ status }) => status === "pending" || status === "approved";
const one = (id) => getExact(path`v1/approvals/${id}`);

export default function approvals({ segments: [id], query, refresh, onLeave }) {
  if (query.past) return pastApprovals();
  // A card never moves or leaves while the page is open, so no press can land on another call.
  const cards = new Map();
  const list = h("ul.stack");
  const none = h(
    ".card",
    empty("check", "Nothing waits", "A call that needs approval appears here."),
  );
  const problem = h(".problem");
  const more = h("p.hint", "More follow once these are decided.");

  async function update() {
    const waiting = id ? [{ id }] : await get("v1/approvals");
    const open = [...cards.values()].filter((each) => isOpen(each.state()));
    await Promise.all(open.map((each) => each.update(waiting)));
    const room = SHOWN - open.filter((each) => each.state().status === "pending").length;
    const unseen = waiting.filter((each) => !cards.has(each.id));
    unseen.sort((a, b) => b.mayDecide - a.mayDecide);
    for (const each of await Promise.all(unseen.slice(0, room).map((each) => one(each.id)))) {
      if (cards.has(each.id)) continue;
      cards.set(each.id, card(each, refresh));
      list.append(cards.get(each.id).node);
    }
    fill(problem);
    none.hidden = cards.size > 0;
    more.hidden = unseen.length <= room;
  }

  const inbox = region(() => update().then(() => [none, list, more, problem]));
  const warn = ({ message }) => fill(problem, notice("bad", `This may be out of date. ${message}`));
  inbox.freshen = () => update().catch(warn);
  const poll = () => !document.hidden && hasToken() && inbox.freshen();
  const polling = setInterval(poll, POLL_MILLISECONDS);
  onLeave(() => clearInterval(polling));
  const links = [
    id && h("a.button", { href: href("approvals") }, "Calls that wait"),
    h("a.button", { href: href("approvals", { past: "1" }) }, "Past approvals"),
  ];
  return page("Approvals", "Read every argument before you approve a call.", links, inbox);
}

function standing({ status, decidedBy, reason, features, barred, sessionEnded }) {
  const ended = "The session that asked has ended, so nothing will make this call again.";
  const waits = `It waits for someone else who holds ${features.join(" and ")}.`;
  return {
    pending: sessionEnded ? ended : barred ? `A rule bars self-approval. ${waits}` : waits,
    approved: `Approved by ${decidedBy}. ${sessionEnded ? ended : "It runs once, when the same call is made again."}`,
    used: `Approved by ${decidedBy}, and it has run.`,
    denied: `Denied by ${decidedBy}.${reason ? ` The reason: ${reason}` : ""}`,
    withdrawn: "The approval was withdrawn. If the call is made again, it is asked anew.",
    expired: "It has expired. If the call is made again, it is asked anew.",
  }[status];
}

function card(first, changed) {
  const { id, tool } = first;
  const status = h("span");
  const footer = h(".decision", { tabindex: -1, role: "status" });
  let state;
  let turn = 0;

  async function update(listed = []) {
    const mine = turn;
    const gone = (error) => {
      if (error.kind !== "NotFound") throw error;
      return { ...state, status: "expired" };
    };
    const known = listed.find((each) => each.id === id && each.status === state.status);
    const now = known ?? (await one(id).catch(gone));
    if (mine === turn) draw(now);
  }

  async function decide(verb, body) {
    try {
      const now = await send("POST", `${path`v1/approvals/${id}`}/${verb}`, body);
      turn++;
      draw(now);
    } catch (error) {
      // Someone else may have been first, or only the reply was lost.
      await update().catch(() => {});
      if (error.kind !== "Conflict") throw error;
      toast(error.message, "warn");
    }
    changed().catch(() => {});
  }

  const approve = oneAtATime(() => decide("approve"));
  const withdraw = oneAtATime(() => decide("withdraw"));
  async function deny() {
    const reason = h("input", { name: "reason", maxlength: 500, autocomplete: "off" });
    const denied = await ask({
      title: `Deny ${tool}?`,
      fields: field("Reason", reason, "Optional. The caller is told it."),
      verb: "Deny",
      danger: true,
      act: (values) => decide("deny", values),
    });
    if (denied) footer.focus({ preventScroll: true });
  }

  function draw(now) {
    const shown = (each) => each && JSON.stringify([standing(each), each.mayDecide]);
    if (shown(state) === shown((state = now))) return;
    const decides = now.status === "pending" && now.mayDecide;
    if (footer.contains(document.activeElement)) footer.focus({ preventScroll: true });
    fill(status, badge(now.status, TONES[now.status]));
    fill(
      footer,
      decides && h("button.primary", { onclick: approve }, "Approve"),
      decides && h("button.danger", { onclick: deny }, "Deny"),
      (!decides || now.sessionEnded) && h("p", h("bdi", standing(now))),
      now.status === "approved" && now.mayDecide && h("button", { onclick: withdraw }, "Withdraw"),
    );
  }

  draw(first);
  const node = h(
    "li.card.stack",
    { "aria-label": tool },
    h(".chips", h("h2.mono", tool), status),
    facts({
      For: person(first),
      Through: h("bdi", spelled(first.client ?? "A token")),
      Asked: when(first.createdAt),
      "Held by": first.rules.length > 0 && `The rule ${first.rules.join(" and the rule ")}`,
    }),
    argumentsOf(first.arguments, first.argumentsState),
    footer,
  );
  return { node, update, state: () => state };
}
