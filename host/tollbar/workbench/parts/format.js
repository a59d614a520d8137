// Numbers, times and ids, for people to read.

import { h } from "./dom.js";

const NUMBER = new Intl.NumberFormat();
const RELATIVE = new Intl.RelativeTimeFormat("en");
const EXACT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const UNITS = [
  ["year", 31_536_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export const number = (value) => NUMBER.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const exact = (moment) => EXACT.format(new Date(moment));

function inUnits(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS.at(-1);
  return [Math.round(seconds / size), unit];
}

export const span = (seconds) => count(...inUnits(seconds));

export function when(moment) {
  const seconds = (new Date(moment) - Date.now()) / 1000;
  const text = seconds <= 1 && seconds > -10 ? "just now" : RELATIVE.format(...inUnits(seconds));
  return h("time", { datetime: moment, title: exact(moment) }, text);
}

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
