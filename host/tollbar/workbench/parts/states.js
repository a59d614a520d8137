// Loading, empty and failed, and the containers that pass through those states.

import { fill, h, icon } from "./dom.js";

export const loading = () =>
  h(".loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"), h("i"));

export const empty = (mark, title, text, action) =>
  h(".empty", h(".mark", icon(mark)), h("h2", title), text && h("p", sentence(text)), action);

export const noMatch = () =>
  empty("search", "Nothing matches", "Try other words, or fewer filters.");

export function failure(error, retry) {
  const isFinal = ["BudgetExhausted", "Forbidden", "NotFound"].includes(error.kind);
  const again = retry && !isFinal && h("button", { onclick: retry }, "Try again");
  const node = empty("alert", "This could not be loaded", error.message, again);
  node.classList.add("failed");
  node.role = "alert";
  return node;
}

/** The host quotes commands in backticks. */
export const sentence = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const notice = (tone, ...content) =>
  h(
    `.notice.${tone}`,
    { role: tone === "bad" ? "alert" : null },
    icon(tone === "good" ? "check" : "alert"),
    h("div", content),
  );

/**
 * Holds what `load` resolves to. `reload()` keeps the old content, and the focus, meanwhile.
 *
 * With `draw`, `load` gives plain data for it, and the region is live: when the person returns to
 * the window it loads again, and is drawn again only if the data has changed.
 */
export function region(load, draw) {
  const node = h(".region", { tabindex: -1 }, loading());
  let latest = 0;
  let drawn;

  async function update(quietly) {
    if (quietly && node.ariaBusy) return;
    const turn = ++latest;
    if (!quietly) node.ariaBusy = "true";
    try {
      const data = await Promise.resolve().then(load);
      const signature = draw && JSON.stringify(data);
      if (turn !== latest || (quietly && signature === drawn)) return;
      drawn = signature;
      replace(node, draw ? draw(data) : data);
    } catch (error) {
      if (turn !== latest || quietly) return;
      drawn = undefined;
      replace(node, failure(error, node.reload));
    }
    node.ariaBusy = null;
  }

  node.reload = () => update(false);
  if (draw) node.freshen = () => update(true);
  node.reload();
  return node;
}

export const freshen = (parent) =>
  Promise.all([...parent.querySelectorAll(".region")].map((each) => each.freshen?.()));

/** Like `fill`, but the focus and a grid's scrolling stay where they were. */
export function replace(node, content) {
  const nameOf = (element) => element.ariaLabel ?? element.textContent;
  const { scrollTop = 0, scrollLeft = 0 } = node.querySelector(".scroll") ?? {};
  const focused = node.contains(document.activeElement) && nameOf(document.activeElement);
  fill(node, content);
  node.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  if (focused === false) return;
  const controls = [...node.querySelectorAll("a, button, input, select")];
  (controls.find((each) => nameOf(each) === focused) ?? node).focus({ preventScroll: true });
}

/** A page is `{ items, next }`, where `next` fetches the following one. This cuts up a list. */
export function pageOf(items, size = 50, start = 0) {
  const end = start + size;
  return {
    items: items.slice(start, end),
    next: end < items.length && (() => pageOf(items, size, end)),
  };
}

/** The first page of one of the host's listings. `fetchAt` takes the host's cursor. */
export async function fetchPage(key, fetchAt, cursor) {
  const reply = await fetchAt(cursor);
  return {
    items: reply[key],
    next: reply.next !== null && (() => fetchPage(key, fetchAt, reply.next)),
  };
}

/** Draws a page into `parent`, and returns the control that adds the next. */
export function growing(parent, page, drawItem) {
  const problem = h("div");
  const button = h("button", { onclick: more }, "Show more");
  const footer = h(".more", problem, button);
  let busy = false;

  function add() {
    const nodes = page.items.map(drawItem);
    parent.append(...nodes);
    footer.hidden = !page.next;
    return nodes[0];
  }

  async function more() {
    if (busy) return;
    busy = true;
    try {
      page = await page.next();
      fill(problem);
      add()?.querySelector("a, button, input, select")?.focus({ preventScroll: true });
    } catch (error) {
      fill(problem, notice("bad", error.message));
    } finally {
      busy = false;
    }
  }

  add();
  return footer;
}
