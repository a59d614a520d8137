// A person's own secrets, as a part of My access.

import { get, path, send } from "../api.js";
import { ask, oneAtATime, toast } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { when } from "../parts/format.js";
import { field, rowAction, section, table } from "../parts/layout.js";
import { pageOf, region } from "../parts/states.js";
import { remember } from "../routes.js";

/** A password field holds one line, so a pasted key of several is kept beside it, whole. */
function secretInput() {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  let lines = null;
  input.onpaste = (event) => {
    const text = event.clipboardData.getData("text").trim();
    if (!text.includes("\n")) return;
    event.preventDefault();
    input.value = lines = text;
  };
  input.onbeforeinput = ({ inputType }) => {
    if (lines && inputType !== "insertLineBreak") input.value = lines = null;
  };
  return { input, read: () => lines ?? input.value.trim() };
}

/** `wanted` is the package and the id that a link named, if one did. */
export function secrets(session, wanted, callback) {
  const signIn = (each) =>
    oneAtATime(async () => {
      const { next } = await send("POST", path`v1/access/servers/${each.package}/start`);
      if (/^https?:/.test(next)) location.assign(next);
    });
  async function finishSignIn() {
    const [server, url] = [wanted[0], callback];
    callback = null;
    remember("access", {});
    await send("POST", path`v1/access/servers/${server}/finish`, { url }).then(
      () => toast(`Signed in to ${server}.`),
      (error) => toast(error.message, "bad"),
    );
  }
  const place = (each) => path`v1/access/secrets/${each.package}/${each.id}`;
  const named = (each) => `${each.title || each.id} for ${each.package}`;
  const change = (each, said, question) => async () => {
    if (!(await ask({ title: `${question.verb} ${named(each)}`, ...question }))) return;
    toast(`${said} ${named(each)}.`);
    list.reload();
  };
  const set = (each) => () => {
    const { input, read } = secretInput();
    return change(each, "Saved", {
      text: `It is used for the calls of ${session.user} in ${session.projectId}, and never shown again.`,
      fields: field("Secret", input, each.description),
      verb: "Save",
      act: () => send("POST", place(each), { value: read() }),
    })();
  };
  const remove = (each) =>
    change(each, "Removed", {
      verb: "Remove",
      danger: true,
      act: () => send("DELETE", place(each)),
    });
  const columns = {
    Secret: (each) => h("bdi.strong", each.title || each.id),
    Package: (each) => each.package,
    Set: (each) => (each.setAt ? when(each.setAt) : each.optional ? "Optional" : "Not set"),
    Actions: (each) => [
      each.signIn
        ? rowAction("Sign in", `to ${each.package}`, signIn(each))
        : rowAction(each.setAt ? "Replace" : "Set", named(each), set(each)),
      each.setAt && rowAction("Remove", named(each), remove(each)),
    ],
  };
  const list = region(
    async () => {
      if (callback) await finishSignIn();
      return get("v1/access/secrets");
    },
    (all) => {
      const linked = all.find((each) => each.package === wanted[0] && each.id === wanted[1]);
      if (linked && !linked.setAt && !linked.signIn) setTimeout(set(linked));
      wanted = [];
      return all.length
        ? section("Your secrets", null, table("Secrets", columns, pageOf(all)))
        : [];
    },
  );
  return list;
}
