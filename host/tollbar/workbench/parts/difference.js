// How one JSON value differs from another: only the places that changed.

import { h, isObject } from "./dom.js";
import { spelled } from "./format.js";

const hasKeys = (value) => isObject(value) && Object.keys(value).length > 0;

function places(before, after, path = []) {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const sides = [before, after].filter((each) => each !== undefined);
  if (!(sides.every(isObject) && sides.some(hasKeys))) return [{ path, before, after }];
  const own = (value, key) => (value && Object.hasOwn(value, key) ? value[key] : undefined);
  return [...new Set(sides.flatMap(Object.keys))].flatMap((key) =>
    places(own(before, key), own(after, key), [...path, key]),
  );
}

/** The words that both texts begin and end with are left unmarked. */
function marked(before, after) {
  const [old, now] = [before, after].map((text) => spelled(text).split(/\b/));
  let start = 0;
  while (start < Math.min(old.length, now.length) && old[start] === now[start]) start++;
  let end = 0;
  const room = Math.min(old.length, now.length) - start;
  while (end < room && old.at(-1 - end) === now.at(-1 - end)) end++;
  const middle = (tag, words) =>
    words.length - end > start && h(tag, words.slice(start, words.length - end).join(""));
  const [head, tail] = [now.slice(0, start), now.slice(now.length - end)];
  return [head.join(""), middle("del", old), middle("ins", now), tail.join("")];
}

/** `undefined` stands for a side that does not exist. */
export function difference(before, after) {
  const row = ({ path, before, after }) => {
    // A text is shown bare only if that cannot hide a change of type.
    const bare = [before, after].every((each) => each === undefined || typeof each === "string");
    const text = (value) =>
      value === undefined ? "" : bare && value ? value : JSON.stringify(value);
    return h(
      "div",
      h("dt.mono", spelled(path.join(" › "))),
      h("dd", h("pre.argument", marked(text(before), text(after)))),
    );
  };
  return h("dl.difference", places(before, after).map(row));
}
