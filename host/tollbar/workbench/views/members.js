import { get, path, send } from "../api.js";
import { ask, toast } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { when } from "../parts/format.js";
import {
  badge,
  field,
  page,
  person,
  primary,
  rowAction,
  section,
  select,
  table,
} from "../parts/layout.js";
import { listing } from "../parts/listing.js";
import { empty, pageOf, region } from "../parts/states.js";

export default function membersView({ session, may }) {
  const manages = may("project.members");
  const changeable = (member) =>
    manages && member.user !== session.user && member.priority >= session.priority;
  const members = listing({
    label: "Search members",
    load: async () =>
      (await get("v1/admin/members")).sort((one, other) => one.priority - other.priority),
    textsOf: ({ user, role }) => [user, role],
    none: () => empty("people", "No members", "Invite the first."),
    draw: (first) => table("Members", columns, first),
  });
  const invitations = manages && region(() => invitationTable(then));
  const then = (action) => async () => {
    try {
      if (await action()) await Promise.all([members.reload(), invitations.reload()]);
    } catch (error) {
      toast(error.message, "bad");
    }
  };
  const columns = {
    Member: (each) => person(each, each.user === session.user && badge("You", "accent")),
    Role: (each) => h("bdi", each.role),
    "#Priority": (each) => each.priority,
    Actions: (each) =>
      changeable(each) && [
        rowAction(
          "Change role",
          `of ${each.user}`,
          then(() => changeRole(each)),
        ),
        rowAction(
          "Remove",
          each.user,
          then(() => remove(each)),
        ),
      ],
  };
  return page(
    "Members",
    manages
      ? "You can manage those whose role is no stronger than yours."
      : "The people in this project.",
    manages && primary("plus", "Invite", then(invite)),
    members.node,
    manages && section("Invitations", null, invitations),
  );
}

async function roleField(chosen) {
  const roles = await get("v1/admin/assignable-roles");
  const options = roles.includes(chosen) || !chosen ? roles : [...roles, chosen];
  return field("Role", select({ name: "role", required: true }, options, chosen ?? roles.at(-1)));
}

const invite = async () =>
  ask({
    title: "Invite someone",
    text: "They become a member when an operator mints their first session. An invitation lasts a week.",
    fields: [
      field(
        "User",
        h("input", {
          name: "user",
          required: true,
          autocomplete: "off",
          placeholder: "name@example.com",
        }),
      ),
      await roleField(),
    ],
    verb: "Create invitation",
    act: ({ user, role }) => send("POST", "v1/admin/invitations", { user: user.trim(), role }),
  });

const changeRole = async ({ user, role }) =>
  ask({
    title: `Change the role of ${user}`,
    text: "It applies to their next request, and to their agents'.",
    fields: await roleField(role),
    verb: "Change role",
    act: (change) => send("PATCH", path`v1/admin/members/${user}`, change),
  });

const remove = ({ user }) =>
  ask({
    title: `Remove ${user}?`,
    text: "Their sessions, agents and invitations end at once. Adding the name again brings none of them back.",
    verb: "Remove",
    danger: true,
    act: () => send("DELETE", path`v1/admin/members/${user}`),
  });

const withdraw = ({ user }) =>
  ask({
    title: `Withdraw the invitation of ${user}?`,
    verb: "Withdraw",
    danger: true,
    act: () => send("DELETE", path`v1/admin/invitations/${user}`),
  });

async function invitationTable(then) {
  const [invitations, roles] = await Promise.all([
    get("v1/admin/invitations"),
    get("v1/admin/assignable-roles"),
  ]);
  if (!invitations.length)
    return h(
      ".card",
      empty(
        "people",
        "No open invitations",
        "Those whom you invite wait here until their first session.",
      ),
    );
  const columns = {
    User: (each) => person(each),
    Role: (each) => h("bdi", each.role),
    "Invited by": (each) => h("bdi", each.invitedBy.replace(/^user:/, "")),
    Expires: (each) => when(each.expiresAt),
    Actions: (each) =>
      roles.includes(each.role) &&
      rowAction(
        "Withdraw",
        each.user,
        then(() => withdraw(each)),
      ),
  };
  return table("Invitations", columns, pageOf(invitations));
}
