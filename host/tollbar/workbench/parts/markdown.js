// The Markdown that skills are written in, as elements. HTML in it stays text, and no image loads.

import { h } from "./dom.js";

const DEEPEST = 12;
const FENCE = /^\s*(`{3,}|~{3,})/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const QUOTE = /^ {0,3}> ?/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
// Every span is bounded, so that a file of unclosed brackets takes linear time.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,1000}?)\k<ticks>/,
    /!?\[(?<label>[^[\]]{0,500})\]\((?<target>[^\s()]{1,2000})(?: "[^"]{0,200}")?\)/,
    /<(?<address>https?:\/\/[^\s<>]{1,2000})>/,
    /(?<pair>\*\*|\b__)(?<strong>\S.{0,1000}?)\k<pair>/,
    /\*(?<starred>[^\s*][^*]{0,1000})\*/,
    /\b_(?<underlined>[^\s_][^_]{0,1000})_\b/,
    /~~(?<struck>[^~]{1,1000})~~/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gs",
);

/** `local(target, label)` may return an element for a link that is not a web address. */
export function markdown(text, local = () => null) {
  const body = text.replace(/^---\r?\n.*?\n---[ \t]*(\r?\n|$)/s, "");
  return h(".prose", blocks(body.split(/\r?\n/), 0));

  function link(target, label) {
    if (!/^(https?:\/\/|mailto:)/i.test(target)) return local(target, label) ?? label;
    return h("a", { href: target, target: "_blank", rel: "noopener noreferrer" }, label);
  }

  function spans(source, depth = 0) {
    if (depth > DEEPEST) return source;
    const nodes = [];
    const inner = (part) => spans(part, depth + 1);
    let end = 0;
    for (const { groups: found, index, 0: whole } of source.matchAll(SPAN)) {
      nodes.push(source.slice(end, index));
      end = index + whole.length;
      if (found.escaped) nodes.push(found.escaped);
      else if (found.code) nodes.push(h("code", found.code));
      else if (found.target) nodes.push(link(found.target, inner(found.label || found.target)));
      else if (found.address) nodes.push(link(found.address, found.address));
      else if (found.strong) nodes.push(h("strong", inner(found.strong)));
      else if (found.struck) nodes.push(h("s", inner(found.struck)));
      else nodes.push(h("em", inner(found.starred ?? found.underlined)));
    }
    return [nodes, source.slice(end)];
  }

  function blocks(lines, depth) {
    if (depth > DEEPEST) return h("p", lines.join("\n"));
    const nodes = [];
    let at = 0;
    const take = (belongs) => {
      const start = at;
      while (at < lines.length && belongs(lines[at])) at++;
      return lines.slice(start, at);
    };
    const startsTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
    const continues = (line) =>
      line.trim() &&
      ![FENCE, HEADING, RULE, ITEM, QUOTE].some((it) => it.test(line)) &&
      !startsTable();

    function list([, indent, marker]) {
      const ordered = (mark) => mark.length > 1;
      const items = [];
      for (let item; (item = ITEM.exec(lines[at] ?? "")) && ordered(item[2]) === ordered(marker);) {
        const margin = new RegExp(`^ {0,${item[0].length}}`);
        const first = lines[at++].slice(item[0].length);
        const rest = [
          ...take(continues),
          ...take((line) => !line.trim() || line.startsWith(`${indent} `)),
        ];
        items.push(
          h("li", blocks([first, ...rest.map((line) => line.replace(margin, ""))], depth + 1)),
        );
      }
      return ordered(marker) ? h("ol", { start: parseInt(marker) }, items) : h("ul", items);
    }

    function table() {
      const row = (tag, line) =>
        h(
          "tr",
          line
            .trim()
            .replace(/^\||\|$/g, "")
            .split(/(?<!\\)\|/)
            .map((cell) => h(tag, spans(cell.trim()))),
        );
      const [head, , ...rows] = [lines[at++], lines[at++], ...take((line) => line.includes("|"))];
      return h(
        ".scroll",
        h(
          "table",
          row("th", head),
          rows.map((line) => row("td", line)),
        ),
      );
    }

    while (at < lines.length) {
      const line = lines[at];
      let found;
      if (!line.trim()) {
        at++;
      } else if ((found = FENCE.exec(line))) {
        at++;
        nodes.push(h("pre", take((each) => !each.trim().startsWith(found[1])).join("\n")));
        at++;
      } else if ((found = HEADING.exec(line))) {
        at++;
        nodes.push(h(`h${Math.min(found[1].length + 2, 6)}`, spans(found[2])));
      } else if (RULE.test(line)) {
        at++;
        nodes.push(h("hr"));
      } else if (QUOTE.test(line)) {
        const quoted = take((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
        nodes.push(h("blockquote", blocks(quoted, depth + 1)));
      } else if ((found = ITEM.exec(line))) {
        nodes.push(list(found));
      } else if (startsTable()) {
        nodes.push(table());
      } else {
        nodes.push(h("p", spans([lines[at++], ...take(continues)].join("\n"))));
      }
    }
    return nodes;
  }
}
