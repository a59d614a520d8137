// Controls that narrow a list. Their values live in the address, so a reload or Back keeps them.

import { remember } from "../routes.js";
import { h } from "./dom.js";
import { field, searchBox, select } from "./layout.js";

/** `onchange` runs once `context.query` holds the new value. */
export function filtersOf({ id, query }, onchange) {
  function set(key, value) {
    remember(id, Object.assign(query, { [key]: value }));
    onchange();
  }
  const changes = (key) => (event) => set(key, event.target.value);
  return {
    set,
    search: (key, label) =>
      searchBox(label, (text) => set(key, text), { value: query[key], delay: 250 }),
    choice(key, label, options) {
      const chosen = query[key] ?? "";
      const known = !chosen || options.some((each) => [each].flat()[0] === chosen);
      const all = [["", `Any ${label.toLowerCase()}`], ...options, ...(known ? [] : [chosen])];
      return select({ "aria-label": label, onchange: changes(key) }, all, chosen);
    },
    day: (key, label) =>
      field(label, h("input", { type: "date", value: query[key], onchange: changes(key) })),
  };
}

/** The host's `since` and `until` for the person's own days `from` and `to`, both included. */
export function period({ from, to, since, until }) {
  const start = (day, later) => {
    const moment = new Date(`${day}T00:00`);
    moment.setDate(moment.getDate() + later);
    return moment.toJSON();
  };
  return { since: from ? start(from, 0) : since, until: to ? start(to, 1) : until };
}
