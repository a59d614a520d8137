// Signs in, and shows the view that the address names.
//
// A view is views/ID.js. It exports one function, which takes a context and returns its nodes.

import * as api from "./api.js";
import { h } from "./parts/dom.js";
import { empty, failure, loading } from "./parts/states.js";
import { administers, currentPlace, href, viewsOf } from "./routes.js";
import { createShell } from "./shell.js";
import signIn from "./views/sign-in.js";

const app = document.getElementById("app");
let shell = null;
let visit = null;

function leave() {
  const left = visit;
  visit = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return Promise.allSettled(left?.farewells.map((farewell) => farewell()) ?? []);
}

function signOut(refusal) {
  leave();
  api.setToken(null);
  shell = null;
  document.title = "Sign in · Tollbar";
  app.replaceChildren(signIn(refusal, enter));
  app.querySelector("input").focus();
}

function enter(token) {
  // Anything else cannot be put in a header, so the host would never see it.
  if (!/^[!-~]+$/.test(token)) return signOut({ kind: "InvalidSession" });
  api.setToken(token);
  shell = null;
  return show();
}

async function identify(context) {
  const [session, catalog] = await Promise.all([api.get("v1/session"), api.get("v1/catalog")]);
  Object.assign(context, { session, catalog });
}

/** Brings the navigation up to date with a change of access, and leaves the view as it is. */
async function refresh() {
  const context = visit;
  if (!context?.session) return;
  await identify(context);
  if (visit !== context) return;
  shell.update(context);
  if (!viewsOf(context.session).some(({ id }) => id === context.id) && context.found) show();
  else context.onRefresh?.();
}

async function show() {
  const left = leave();
  const context = (visit = {
    ...currentPlace(),
    farewells: [],
    onLeave: (farewell) => context.farewells.push(farewell),
    may: (...features) => administers(context.session, ...features),
    refresh,
  });
  const place = () => shell?.main ?? app;
  if (!shell) app.replaceChildren(loading());
  const slow = setTimeout(() => visit === context && place().replaceChildren(loading()), 350);
  try {
    await Promise.all([identify(context), left]);
    const view = viewsOf(context.session).find(({ id }) => id === context.id);
    const draw = view ? (await import(`./views/${view.id}.js`)).default : missing;
    if (visit !== context) return;
    context.found = Boolean(view);
    if (!shell) app.replaceChildren((shell = createShell(() => signOut())).node);
    shell.update(context);
    shell.show(draw(context));
    document.title = `${view?.label ?? "Not found"} · Tollbar`;
  } catch (error) {
    if (visit !== context) return;
    context.session = null;
    place().replaceChildren(failure(error, show));
  } finally {
    clearTimeout(slow);
  }
}

function missing() {
  const home = h("a.button", { href: href("workspace") }, "Go to the workspace");
  return h(".page", empty("search", "There is no such page", "Check the address.", home));
}

function arrive() {
  const token = window.takeLinkedToken();
  if (token !== null) enter(token);
  else if (api.hasToken()) show();
  else signOut();
}

api.events.addEventListener("refused", ({ detail }) => signOut(detail));
addEventListener("hashchange", arrive);
// Access may have changed while the person was elsewhere. A failure shows at their next step.
addEventListener("focus", () => refresh().catch(() => {}));
arrive();
