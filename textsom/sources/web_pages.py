"""HTML, Markdown and reStructuredText to text."""

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Any

lazy from markdown_it import MarkdownIt
lazy from selectolax.lexbor import LexborHTMLParser

from textsom.sources.conversion import Block, ConvertedDocument, format_blocks, select_title

_HEADING_MARK = "\ufdd0"
"""A Unicode noncharacter, repeated once per level before a heading's text."""
_QUOTE_START, _QUOTE_END = "\ufdd1", "\ufdd2"
_MARKS = re.compile("[\ufdd0-\ufdd2]")
_BLOCK_SEPARATOR = "\u2029"
_BLOCK_SELECTOR = (
    "p, div, br, hr, li, dt, dd, tr, td, th, caption, h1, h2, h3, h4, h5, h6, pre, blockquote, "
    "section, article, aside, header, footer, nav, main, figure, figcaption, address, summary, "
    "option, button, label"
)
_SITE_CHROME_SELECTOR = (
    "nav, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    "[role=dialog]"
)
_SELF_CLOSING_TAG = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")
_INLINE_TAG = re.compile(
    r"<!--|</?(a|abbr|b|br|code|del|em|font|i|img|ins|kbd|mark|s|small|span|strong|su[bp]|u)[\s/>]"
)
_RST_HEADING = re.compile(
    r"(?:\A|(?<=\n\n))(?P<overline>([!-/:-@\[-`{-~])\2{2,}+ *\n *)?(?P<title>\S.*+)\n"
    r"(?P<underline>([!-/:-@\[-`{-~])\5{2,}+) *$",
    re.MULTILINE,
)


def convert_web_page(html: str, is_xml: bool = False) -> ConvertedDocument:
    """Extract a page's title and main content."""
    is_xml = is_xml or html.startswith("<?xml")
    return convert_html(_convert_xhtml(html) if is_xml else html, is_web_page=True)


def convert_markdown(text: str) -> ConvertedDocument:
    """Extract the text, and the title of the front matter or else of the first top heading."""
    front_matter = re.match(r"---\n(\w[\w-]*:.*?)\n---\n", text, re.DOTALL)
    html = _get_markdown_parser().render(text[front_matter.end() :] if front_matter else text)
    if front_matter and (match := re.search(r"^title: *(.+)", front_matter[1], re.MULTILINE)):
        html = f"<title>{escape(match[1].strip(' "\''))}</title>{html}"
    return convert_html(html)


def convert_rst(text: str) -> ConvertedDocument:
    """Mark the section titles, whose levels follow the order in which their adornments appear."""
    levels: dict[tuple[str, bool], int] = {}
    blocks, offset = [], 0
    for match in _RST_HEADING.finditer(text):
        style = match["underline"][0], bool(match["overline"])
        level = levels.setdefault(style, len(levels) + 1)
        blocks += [Block(text[offset : match.start()]), Block(match["title"], level)]
        offset = match.end()
    blocks.append(Block(text[offset:]))
    return ConvertedDocument(select_title("", blocks), format_blocks(blocks))


def convert_html(
    html: str, is_web_page: bool = False, is_message: bool = False
) -> ConvertedDocument:
    """Extract the title and the visible text, with one line per block element.

    If `is_message`, quoted lines start with `>`. Otherwise a first line that repeats the title is
    omitted, unless it heads one of several top-level sections.
    """
    page = LexborHTMLParser(_MARKS.sub("", html))
    page.strip_tags(["script", "style", "template", "svg"], recursive=True)
    for permalink in page.css("a.headerlink"):  # Sphinx and MkDocs append one to each heading
        permalink.decompose()
    content = _select_page_content(page) if is_web_page else page.body
    for block in page.css("pre"):
        for node in [n for n in block.traverse(include_text=True) if n.is_text_node]:
            node.replace_with(node.text().replace("\n", _BLOCK_SEPARATOR))
    for node in page.css(_BLOCK_SELECTOR):
        node.insert_before(_BLOCK_SEPARATOR)
        node.insert_after(_BLOCK_SEPARATOR)
    headings = [] if content is None else content.css("h1")
    title_nodes = page.css("title")[:1] + (headings or page.css("h1"))[:1]
    title = next(filter(None, (" ".join(node.text().split()) for node in title_nodes)), "")
    for level in range(1, 7):
        for node in page.css(f"h{level}"):
            node.insert_before(_HEADING_MARK * level)
    for node in page.css("blockquote") if is_message else ():
        node.insert_before(_QUOTE_START)
        node.insert_after(_QUOTE_END)
    blocks = list(_iter_html_blocks(content.text() if content is not None else ""))
    if not is_message and blocks and blocks[0].text == title and len(headings) <= 1:
        del blocks[0]
    return ConvertedDocument(title, format_blocks(blocks, "\n"))


def _iter_html_blocks(marked_text: str) -> Iterator[Block]:
    quote_depth = 0
    for part in marked_text.split(_BLOCK_SEPARATOR):
        quote_depth += part.count(_QUOTE_START) - part.count(_QUOTE_END)
        if line := " ".join(_MARKS.sub("", part).split()):
            yield Block(f"> {line}") if quote_depth else Block(line, part.count(_HEADING_MARK))


@cache
def _get_markdown_parser() -> Any:
    def render_inline_html(renderer: Any, tokens: Any, index: int, *unused: Any) -> str:
        """Escape tags other than inline formatting, so that `List<String>` remains text."""
        tag = tokens[index].content
        return tag if _INLINE_TAG.match(tag) else escape(tag)

    markdown = MarkdownIt().enable(["table", "strikethrough"])
    markdown.add_render_rule("html_inline", render_inline_html)
    return markdown


def _convert_xhtml(xhtml: str) -> str:
    """Rewrite the XML syntax that an HTML parser misreads: `<script/>` and CDATA sections."""
    first, *sections = xhtml.split("<![CDATA[")
    pairs = (section.partition("]]>") for section in sections)
    html = first + "".join(escape(data) + rest for data, _, rest in pairs)
    return _SELF_CLOSING_TAG.sub(r"<\1\2></\1>", html)


def _select_page_content(page: Any) -> Any:
    """Return a web page's main element, or its body, without the site's navigation."""
    for node in reversed(page.css(_SITE_CHROME_SELECTOR)):  # descendants first
        if node.css_first("main, [role=main]") is None:
            node.decompose()
    candidates = page.css("main:not([hidden]), [role=main]")
    return next((node for node in candidates if node.text().strip()), page.body)
