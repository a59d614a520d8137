import { get, path, send } from "../api.js";
import { ask, toast } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { count, shortId, when } from "../parts/format.js";
import { badge, breakable, page, person, rowAction, table } from "../parts/layout.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";

export default function credentialsView({ session }) {
  const isOwn = (each) => each.credentialId === session.credentialId;
  const holder = (each) => each.agent ?? each.user;

  async function revoke(each) {
    const done = await ask({
      title: `Revoke this credential of ${holder(each)}?`,
      text: [
        "The token of ",
        shortId(each.credentialId),
        ", and every one delegated from it, fails from its next request.",
        isOwn(each) && h("strong", " It is the one that you are using, so you will be signed out."),
      ],
      verb: "Revoke",
      danger: true,
      async act() {
        const { revoked } = await send("DELETE", path`v1/admin/sessions/${each.credentialId}`);
        toast(`Revoked ${count(revoked, "credential")}.`);
      },
    });
    if (done) credentials.reload();
  }

  const columns = {
    Holder: (each) => person(each),
    Credential: (each) =>
      h(
        ".chips",
        shortId(each.credentialId),
        isOwn(each) && badge("This one", "accent"),
        each.client && badge(h("bdi", each.client)),
        each.parent && h("small", "delegated from ", shortId(each.parent)),
      ),
    Episode: (each) => breakable(each.episode),
    Minted: (each) => when(each.createdAt),
    Grants: (each) =>
      h(
        ".chips",
        each.grants.map((grant) => h("code", grant)),
      ),
    Expires: (each) => (each.expired ? badge("expired", "warn") : when(each.expiresAt)),
    Actions: (each) =>
      rowAction("Revoke", `${each.credentialId.slice(0, 10)} of ${holder(each)}`, () =>
        revoke(each),
      ),
  };
  const credentials = listing({
    label: "Search credentials",
    load: async () => (await get("v1/admin/sessions")).reverse(),
    textsOf: (each) => [each.user, each.agent, each.episode, each.client],
    idOf: (each) => each.credentialId,
    none: () => empty("key", "No credentials", "They appear here once someone signs in."),
    draw: (first) => table("Credentials", columns, first),
  });
  return page(
    "Credentials",
    "The sessions that you could revoke, newest first. The host keeps no token, only its id.",
    null,
    credentials.node,
  );
}
