// Numbers, times and ids, for people to read.

import { h } from "./dom.js";

const NUMBER = new Intl.NumberFormat();
const EXACT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "long" });
const TICK_MILLISECONDS = 5000;
const UNITS = [
  ["year", 31_536_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export const number = (value) => NUMBER.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const isTime = (moment) => Boolean(moment) && !Number.isNaN(new Date(moment).getTime());
export const exact = (moment) =>
  isTime(moment) ? EXACT.format(new Date(moment)) : "No valid time";
export const stamp = (moment) => h("time", { datetime: moment }, exact(moment));

/** It never rounds up. A few hours or days get a second unit, since one would say too little. */
export function span(seconds) {
  const at = Math.min(UNITS.findLastIndex(([, size]) => size > seconds) + 1, UNITS.length - 1);
  const [[unit, size], [smaller, part] = []] = UNITS.slice(at);
  const whole = Math.floor(seconds / size);
  const rest = size >= 3600 && whole < 6 && Math.floor((seconds % size) / part);
  return count(whole, unit) + (rest ? ` ${count(rest, smaller)}` : "");
}

function relative(moment) {
  const seconds = (new Date(moment) - Date.now()) / 1000;
  if (seconds <= 1 && seconds > -10) return "just now";
  return seconds > 0 ? `in ${span(seconds)}` : `${span(-seconds)} ago`;
}

/** How long ago or how soon, kept up to date. */
export const when = (moment) =>
  isTime(moment)
    ? h("time.relative", { datetime: moment, title: exact(moment) }, relative(moment))
    : h("span.quiet", exact(moment));

function tick() {
  for (const node of document.querySelectorAll("time.relative")) {
    const text = relative(node.dateTime);
    if (text !== node.textContent) node.textContent = text;
  }
}
setInterval(tick, TICK_MILLISECONDS);
addEventListener("focus", tick);

export function took(start, end) {
  const milliseconds = new Date(end) - new Date(start);
  if (milliseconds < 1) return "<1 ms";
  return milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

export const shortId = (id) => h("code.id", { title: id }, id.replace("sha256:", "").slice(0, 10));

/** Whether every word of a search is somewhere in the texts. */
export function matches(search, ...texts) {
  const haystack = texts.join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => haystack.includes(word));
}

/** Shows each character that could hide or reorder text as its code. Line breaks stay. */
export const spelled = (text) =>
  text.replace(
    /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu,
    (found) => `⟨U+${found.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
  );
