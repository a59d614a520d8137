// What surrounds every view: the navigation, with the dock, and who is signed in.

import { account, get, hasToken } from "./api.js";
import { expiryWarning } from "./expiry.js";
import { avatar, fill, h, icon, iconButton, logo, monogram } from "./parts/dom.js";
import { select } from "./parts/layout.js";
import { href, viewsOf } from "./routes.js";
import * as theme from "./theme.js";

export function createShell(signOut, signInAgain, switchTo) {
  const expiry = expiryWarning(signInAgain);
  const main = h("main", { tabindex: -1 });
  const nav = h("nav", { "aria-label": "Main" });
  const project = h("span.project");
  const who = h(".who");
  const menu = iconButton("menu", "Menu", () => setOpen(menu.ariaExpanded !== "true"));
  const setOpen = (open) => (menu.ariaExpanded = String(open));
  menu.classList.add("menu");
  setOpen(false);
  const sidebar = h(
    "header.sidebar",
    { onkeydown: ({ key }) => key === "Escape" && setOpen(false) },
    h(".brand", logo(), h("div", h("strong", "Tollbar"), project), menu),
    nav,
    h(
      ".account",
      who,
      iconButton("contrast", "Switch between light and dark", theme.toggle),
      iconButton("exit", "Sign out", signOut),
    ),
  );
  nav.onclick = ({ target }) => target.closest("a") && setOpen(false);
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to content");
  let drawn;
  let attended = false;
  const waiting = h("span.badge.accent", { hidden: true });

  async function count() {
    if (!attended || document.hidden || !hasToken()) return;
    const all = await get("v1/approvals").catch(() => null);
    if (!all) return;
    waiting.textContent = all.filter((each) => each.mayDecide).length;
    waiting.hidden = waiting.textContent === "0";
  }
  const counting = setInterval(() => (nav.isConnected ? count() : clearInterval(counting)), 15_000);

  function update({ session, catalog, id, query }) {
    expiry.watch(account ? null : session.expiresAt);
    // Drawing the same links again would swallow a click, or the keyboard's place.
    const { projectId, user, agent, role } = session;
    const wanted = JSON.stringify([projectId, user, agent, role, viewsOf(session), catalog.dock]);
    if (wanted !== drawn) {
      drawn = wanted;
      const others = account?.accounts.map((each) => each.project) ?? [];
      const onchange = ({ target }) => switchTo(target.value);
      fill(
        project,
        others.length > 1
          ? select({ "aria-label": "Project", onchange }, others, projectId)
          : projectId,
      );
      fill(nav, groups(session, catalog.dock));
      fill(who, avatar(agent ?? user), h("div", h("bdi", agent ?? user), h("small", role)));
      who.title = agent ? `${agent}, acting for ${user}` : user;
    }
    const links = [...nav.querySelectorAll("a")];
    const to = (address) => links.find((link) => link.getAttribute("href") === address);
    to(href("approvals"))?.append(waiting);
    attended = session.attended;
    count();
    const here = to(href(id, { widget: query.widget })) ?? to(href(id));
    for (const link of links) link.ariaCurrent = link === here ? "page" : null;
  }

  function show(content) {
    const first = !main.hasChildNodes();
    fill(main, content);
    scrollTo(0, 0);
    if (!first) main.focus({ preventScroll: true });
  }

  const node = h(".shell", skip, sidebar, h(".content", expiry.node, main));
  // What views keep between visits. It goes when someone else signs in.
  return { node, main, expiry, update, show, kept: new Map() };
}

function groups(session, dock) {
  const link = (address, mark, label) => h("li", h("a", { href: address }, mark, h("bdi", label)));
  const toView = (view) => link(href(view.id), icon(view.icon), view.label);
  const toWidget = ({ widget, label }) =>
    link(href("workspace", { widget }), monogram(label), label);
  const group = (label, links) =>
    links.length > 0 && [
      h("p", { "aria-hidden": true }, label),
      h("ul", { "aria-label": label }, links),
    ];
  const views = viewsOf(session).filter((view) => view.icon);
  return [
    h("ul", views.filter((view) => !view.features).map(toView)),
    group("Dock", dock.map(toWidget)),
    group("Admin", views.filter((view) => view.features).map(toView)),
  ];
}
