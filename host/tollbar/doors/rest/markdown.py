"""CommonMark as a tree, from which the workbench builds elements without ever parsing HTML."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tollbar.errors import TooLarge
from tollbar.settings import MIB

MOST_BYTES = MIB
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\r?\n.*?\n---[ \t]*(\r?\n|\Z)", re.S)


def tree_of(data: bytes) -> list[Any]:
    """Each node is text, or `[tag, attributes, children]`. Raw HTML stays text."""
    if len(data) > MOST_BYTES:
        raise TooLarge(f"Only a file of up to {MOST_BYTES} bytes is parsed: read it as it is.")
    text = _FRONT_MATTER.sub("", data.decode("utf-8-sig", "replace"))
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    try:
        return _children(SyntaxTreeNode(parser.parse(text)), 0)
    except RecursionError:
        return [["pre", {}, [text]]]


def _children(parent: SyntaxTreeNode, depth: int) -> list[Any]:
    if depth > 100:
        raise RecursionError
    nodes: list[Any] = []
    for node in parent.children:
        if node.type in ("text", "softbreak"):
            nodes.append(node.content or "\n" * (node.type == "softbreak"))
        elif node.type in ("fence", "code_block", "code_inline"):
            nodes.append(["code" if node.type == "code_inline" else "pre", {}, [node.content]])
        elif node.type == "inline" or node.hidden:
            nodes += _children(node, depth + 1)
        else:
            nodes.append([node.tag, node.attrs, _children(node, depth + 1)])
    return nodes
