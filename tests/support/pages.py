"""The README and the pages under docs/, parsed."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from support.helpers import ROOT

_MARKDOWN = MarkdownIt().enable("table")
PAGES = {
    path: _MARKDOWN.parse(path.read_text(encoding="utf-8"))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def blocks(*languages):
    """Each fenced example in these languages, after the name of its page."""
    found = [
        (path.stem, token.content)
        for path, tokens in PAGES.items()
        for token in tokens
        if token.type == "fence" and token.info in languages
    ]
    assert found, f"No page has an example in {languages}."
    return found


def inline(tokens, *kinds):
    return [child for token in tokens for child in token.children or () if child.type in kinds]


def headings(tokens, level=None):
    pairs = pairwise(tokens)
    return [text.content for start, text in pairs if start.type == "heading_open" and level in (None, start.tag)]


def rows(name, heading):
    """The cells of the tables under a heading, less their header rows."""
    found, under = [], None
    for previous, token in pairwise(page(name)):
        if previous.type == "heading_open":
            under = token.content
        elif under == heading and token.type == "tr_open":
            found.append([])
        elif under == heading and previous.type == "td_open":
            found[-1].append(token.content)
    assert found, f"{name}.md has no table under {heading}."
    return list(filter(None, found))


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)
