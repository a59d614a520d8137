// A list that the host sends whole, with a search over it.

import { fill, h } from "./dom.js";
import { matches } from "./format.js";
import { searchBox } from "./layout.js";
import { noMatch, pageOf, region } from "./states.js";

/**
 * `load` resolves to the items, `textsOf` gives what a search reads in one, `draw` takes the first
 * page of those found, and `none()` stands in when there are no items. An item is also found by
 * the first six or more characters of its `idOf`. Returns `{ node, reload }`.
 */
export function listing({ label, load, textsOf, idOf, draw, none }) {
  let search = "";
  let redraw = () => {};
  const toolbar = h(
    ".toolbar",
    searchBox(label, (text) => {
      search = text;
      redraw();
    }),
  );
  const body = region(load, (items) => {
    toolbar.hidden = !items.length;
    if (!items.length) return h(".card", none());
    const holder = h("div");
    redraw = () => {
      const hasId = (item) => search.length >= 6 && idOf?.(item).startsWith(search);
      const found = items.filter((item) => hasId(item) || matches(search, ...textsOf(item)));
      fill(holder, found.length ? draw(pageOf(found)) : h(".card", noMatch()));
    };
    redraw();
    return holder;
  });
  return { node: h(".stack", toolbar, body), reload: body.reload };
}
