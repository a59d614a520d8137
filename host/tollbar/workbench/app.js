// Signs in, and shows the view that the address names.
//
// A view is views/ID.js. It exports one function, which takes a context and returns its nodes.

import * as api from "./api.js";
import { auth } from "./browser.js";
import { redeem, secretOf } from "./links.js";
import { ask, cover, toast } from "./parts/dialogs.js";
import { h } from "./parts/dom.js";
import { empty, failure, freshen, loading } from "./parts/states.js";
import { administers, currentPlace, href, viewsOf } from "./routes.js";
import { createShell } from "./shell.js";
import signIn from "./views/sign-in.js";

const app = document.getElementById("app");
let shell = null;
let visit = null;
/** The sign-in that lies over the page, so that what was typed there outlives a session. */
let overlay = null;
/** The address that was asked for after the session had ended. */
let wanted = null;

const whose = ({ projectId, user, agent }) => JSON.stringify([projectId, user, agent]);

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
  app.replaceChildren(h("main", signIn(refusal, enter)));
  app.querySelector("input")?.focus();
}

/** With a refusal the session is over. Without, the person is replacing it in good time. */
function signInAgain(refusal) {
  if (!visit?.found) return signOut(refusal);
  if (refusal) api.setToken(null);
  if (overlay?.open) return;
  const onclick = () => {
    wanted = null;
    overlay.close();
  };
  const close = h("button", { onclick }, "Back to the page");
  const note = h("p.quiet", "The page is still there, with all that you typed.");
  overlay = cover("Sign in again", signIn(refusal, enter, h(".stack.tight", note, close)));
  shell.expiry.ended(Boolean(refusal));
}

/** Rejects if the host refuses the token, and then nothing has changed. */
async function enter(token, account) {
  const session = await api.sessionOf(token);
  api.setToken(token, account);
  // The demo's links are attended, and a client's consent page needs the browser's own sign-in.
  if (session.attended && session.signIn && !account) {
    const made = api.send("POST", "v1/access/links");
    made.then(({ link }) => redeem(secretOf(link))).catch(() => {});
  }
  const next = wanted;
  wanted = null;
  if (next) history.pushState(null, "", next);
  if (overlay?.open && visit?.session && whose(visit.session) === whose(session)) {
    overlay.close();
    return next ? show() : refresh();
  }
  shell = null;
  return show();
}

async function switchTo(project) {
  const found = await api.fromBrowser(project);
  return found ? enter(...found) : signOut();
}

/** An address that names a project belongs to the one that is left. */
function pickProject(project) {
  const { id, query } = currentPlace();
  if (query.project) history.replaceState(null, "", href(id));
  return switchTo(project);
}

async function signOutForGood() {
  const question = {
    title: "Sign out?",
    text:
      "This ends this browser's sign-in in every project, and that of any device that it linked. " +
      "To get back in, you need a new link from an owner or an operator.",
    verb: "Sign out",
    danger: true,
  };
  const endsSignIn = api.account || (visit?.session?.signIn && visit.session.attended);
  if (endsSignIn && visit?.session?.signIn !== "provider" && !(await ask(question))) return;
  try {
    if (endsSignIn) await auth("sign-out");
    signOut();
  } catch (error) {
    toast(`You are still signed in. ${error.message}`, "bad");
  }
}

async function identify(context) {
  const [session, catalog] = await Promise.all([api.get("v1/session"), api.getExact("v1/catalog")]);
  Object.assign(context, { session, catalog });
}

/** Brings the navigation and the view's data up to date, and leaves what was typed as it is. */
async function refresh() {
  const context = visit;
  if (!context?.session || !shell) return;
  await identify(context);
  if (visit !== context) return;
  shell.update(context);
  const found = viewsOf(context.session).some(({ id }) => id === context.id);
  if (found !== context.found) return show();
  context.onRefresh?.();
  await freshen(shell.main);
}

async function show() {
  const left = leave();
  const context = (visit = {
    ...currentPlace(),
    farewells: [],
    onLeave: (farewell) => context.farewells.push(farewell),
    may: (...features) => administers(context.session, ...features),
    refresh,
    redraw: show,
  });
  const place = () => shell?.main ?? app;
  if (!shell) app.replaceChildren(loading());
  const slow = setTimeout(() => visit === context && place().replaceChildren(loading()), 350);
  try {
    await Promise.all([identify(context), left]);
    const view = viewsOf(context.session).find(({ id }) => id === context.id);
    const { project = context.session.projectId } = context.query;
    let draw = otherProject;
    if (project === context.session.projectId) {
      draw = view ? (await import(`./views/${view.id}.js`)).default : missing;
    }
    if (visit !== context) return;
    context.found = Boolean(view);
    if (!shell)
      app.replaceChildren((shell = createShell(signOutForGood, signInAgain, pickProject)).node);
    context.kept = shell.kept;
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

function otherProject({ session, query: { project } }) {
  const why = `This tab is signed in to ${session.projectId}. Sign in to ${project}, then open the link again.`;
  const button = h("button", { onclick: () => signInAgain() }, "Sign in there");
  return h(".page", empty("key", `This link is for the project ${project}`, why, button));
}

/** Whether the session has ended. The sign-in then lies over the page, which stays as it is. */
async function hasEnded() {
  if (!api.hasToken()) await onStorage().catch(() => {});
  await api.get("v1/session").catch(() => {});
  return !api.hasToken();
}

/** Whether only the open entry differs between the old address and the new. */
function isBack({ oldURL, newURL }) {
  const rest = (url) => new URL(url).hash.replace(/[?&]open=[^&]*/, "");
  return rest(oldURL) === rest(newURL);
}

async function arrive(event) {
  const token = window.takeLinkedToken();
  const { id, query } = currentPlace();
  // Back, within a view that follows its own address, keeps that view as it is.
  if (token === null && visit?.onMove && visit.id === id && isBack(event))
    return visit.onMove(query);
  // A link to an approval or a secret names its project.
  if (token === null && api.account && query.project && query.project !== api.account.project) {
    const found = await api.fromBrowser(query.project).catch(() => null);
    if (found) return enter(...found).catch(signOut);
  }
  if (token === null && visit?.found && (await hasEnded())) {
    wanted = event.newURL;
    return history.replaceState(null, "", event.oldURL);
  }
  if (token === null) return api.hasToken() ? show() : switchTo(query.project).catch(signOut);
  try {
    await enter(token);
  } catch (error) {
    if (!api.hasToken() && !visit) return signOut(error);
    if (visit) history.replaceState(null, "", event.oldURL);
    else await show();
    const stale = "That link no longer works, so you are still signed in as before.";
    toast(error.unanswered ? error.message : stale, "warn");
  }
}

function onReturn() {
  // Access and spend may have changed meanwhile. A failure shows at the person's next step.
  if (document.hidden) return;
  if (api.hasToken()) refresh().catch(() => {});
}

/** The person may have opened a sign-in link in another tab. */
async function onStorage() {
  const found = !api.hasToken() && (await api.fromBrowser(visit?.session?.projectId));
  if (found) await enter(...found);
}

api.events.addEventListener("refused", ({ detail }) => signInAgain(detail));
api.events.addEventListener("signed-out", () => signInAgain({ kind: "SessionAbsent" }));
addEventListener("hashchange", arrive);
addEventListener("focus", onReturn);
addEventListener("storage", () => onStorage().catch(() => {}));
document.addEventListener("visibilitychange", onReturn);
arrive();
