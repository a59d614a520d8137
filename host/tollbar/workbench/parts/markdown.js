// Markdown that the host has parsed, as elements. HTML in it stays text, and no image loads.

import { h } from "./dom.js";

const PLAIN = "p pre code em strong s ul li blockquote hr br thead tbody tr th td".split(" ");

/** `local(target, label)` may return an element for a link that is not a web address. */
export function markdown(tree, local) {
  function link(target, label) {
    if (!/^(https?:\/\/|mailto:)/i.test(target)) return local(target, label) ?? label;
    return h("a", { href: target, target: "_blank", rel: "noopener noreferrer" }, label);
  }

  function draw(node) {
    if (typeof node === "string") return node;
    const [tag, attributes, children] = node;
    const content = children.map(draw);
    if (tag === "a") return link(attributes.href, content);
    if (tag === "img") return link(attributes.src, content.length ? content : attributes.src);
    if (tag === "ol") return h("ol", { start: attributes.start }, content);
    if (tag === "table") return h(".scroll", h("table", content));
    if (/^h\d$/.test(tag)) return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, content);
    return PLAIN.includes(tag) ? h(tag, content) : content;
  }

  return h(".prose", tree.map(draw));
}
