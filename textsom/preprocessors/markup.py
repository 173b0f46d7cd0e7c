"""Markup removal: HTML, Markdown, Jira's wiki markup and Jira's rich-text JSON.

The result is plain text that keeps its structure: paragraphs are separated by blank lines, a
heading is a line that starts with `#` signs, and a quoted line starts with `>`.
"""

import html
import re
from collections.abc import Callable

lazy from selectolax.lexbor import LexborHTMLParser

from textsom.preprocessors.rules import AnchoredPattern, RulePreprocessor
from textsom.protocols import MaskedSpan, TextEdit
from textsom.sources.rich_text import parse_rich_text

# Unicode noncharacters delimit code and quotations while a text is being rewritten.
_SENTINELS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_CODE_START, _CODE_END, _QUOTE_START, _QUOTE_END, _PLACEHOLDER = tuple(_SENTINELS)

_PARAGRAPH_TAGS = (
    "p|ul|ol|dl|table|hr|pre|blockquote|section|article|aside|header|footer|nav|main|figure|details"
)
_LINE_TAGS = "div|li|dt|dd|tr|caption|figcaption|address|summary|center|option"
_INLINE_TAGS = (
    "html|head|body|meta|title|style|script|tbody|thead|tfoot|colgroup|col|td|th|span|font|strong|"
    "em|b|i|u|s|a|img|code|kbd|samp|tt|sub|sup|small|big|del|ins|mark|abbr|cite|label|wbr|[ovw]:[a-z]+"
)
_TAG_NAMES = f"br|h[1-6]|{_PARAGRAPH_TAGS}|{_LINE_TAGS}|{_INLINE_TAGS}"
_TAG = re.compile(
    rf"<(/?)({_TAG_NAMES})(?:\s+[\w:-]+\s*=[^<>]*+|\s+(?:open|nowrap))?\s*+/?>", re.IGNORECASE
)
# An opening tag alone is not evidence of HTML: "How do I centre a <div>?" is plain text.
_HTML_EVIDENCE = re.compile(
    rf"<(?:/(?!script)(?:{_TAG_NAMES})>|br ?/?>(?! tag)|img [^<>]*src=.?(?:http|cid:|data:))",
    re.IGNORECASE,
)
_FIRST_PARAGRAPH_TAG = re.compile(r"\s*+<[pP][ >]")
_LATER_PARAGRAPH_TAG = re.compile(r"\n[^\S\n]*+<[pP]>")
_HTML_START = re.compile(rf"\s*<(?:!doctype|\?xml|{_TAG_NAMES})[\s/>]", re.IGNORECASE)
_ESCAPED_HTML_START = re.compile(rf"\s*&lt;(?:!doctype|{_TAG_NAMES})(?:[\s/]|&gt;)", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[A-Za-z]{2,8}|#\d{2,7}|#[xX][0-9A-Fa-f]{2,6});")
_QUOTATION = re.compile(f"{_QUOTE_START}([^{_QUOTE_START}{_QUOTE_END}]*+){_QUOTE_END}")
_MAX_QUOTE_DEPTH = 4

_CODE_OR_COMMENT = AnchoredPattern(
    r"""(?P<invisible><!--(?:[^<-]++|(?!<!--|-->).)*+-->|<style[\s>](?:(?!<style).)*?</style>)
      | (?P<fence>`{3,20}+|^~{3,20}+)(?:[\w+#.-]{0,20}+[ \t]*+\n)?
        (?P<fenced>(?:[^`~]++|(?!(?P=fence)).)*+)(?P=fence)?
      | \{(?P<macro>code|noformat)(?::[^{}\n]{0,200})?\}
        (?P<jira>(?:[^{]++|(?!\{(?P=macro)\}).)*+)(?:\{(?P=macro)\})?
      | (?<!\\)`(?P<inline>[^`'\n][^`\n]{0,300}+)`(?!\w)
      | \{\{(?P<monospaced>[^{}\n]{1,300}+)\}\}""",
    ["<(?=!--|style)", "`", "~(?=~~)", r"\{(?=[{cn])"],
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_URL = r"(?:https?://|mailto:|/|\#|\.\.?/)"
# A lookbehind follows the first literal, because `re` scans quickly for a leading literal.
_TEXT_RULES: tuple[tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]], ...] = tuple(
    (literal, re.compile(pattern, re.MULTILINE), replacement)
    for literal, pattern, replacement in (
        # Markdown: images, links, emphasis, task lists, emoji names and table rules.
        ("![", r"!\[[^\[\]\n]{0,300}+\]\([^()\s]++(?: \"[^\"\n]{0,200}\")?\)", ""),
        (
            "](",
            rf"\[([^\[\]\n]{{0,300}}+)\]\(({_URL}[^()\s]*+)\)",
            rf"\1 {_CODE_START}\2{_CODE_END}",
        ),
        ("**", r"\*(?<![\w*{]\*)\*+(?=[^\s*])([^\n]{1,1000}?)(?<=[^\s*])\*\*+(?!\w)", r"\1"),
        ("~~", r"~~(?<!\S~~)(?=\w)([^\n~]{1,500}+)~~", r"\1"),
        ("- [", r"^([ \t]*+- )\[[ xX]\] ", r"\1"),
        ("_", r":(?<!\S:)[a-z]++(?:_[a-z]++)++:(?![\w:])", rf"{_CODE_START}\g<0>{_CODE_END}"),
        ("--", r"^[ \t]*+\|[ \t:|-]++\n", ""),
        # Jira: headings, macros, links, attachments, mentions and tables.
        (". ", r"h(?<!.h)([1-6])\. ", lambda match: "#" * int(match[1]) + " "),
        ("{quote}", r"\{quote\}((?s:.*?))(?:\{quote\}|\Z)", rf"{_QUOTE_START}\1{_QUOTE_END}"),
        ("bq. ", r"^bq\. ", "> "),
        ("{", r"\{(?:color|panel)(?::[^{}\n]{0,200})?\}|\{[*_]\}", ""),
        (
            "|",
            rf"\[([^\[\]|\n]{{1,300}}+)\|({_URL}[^\[\]\s]*+)\]",
            rf"\1 {_CODE_START}\2{_CODE_END}",
        ),
        ("!", r"!(?<!\w!)[^!\n|]{1,200}?\.(?i:png|jpe?g|gif)(?:\|[^!\n]{0,200})?!", ""),
        ("[~", r"\[~([\w.:@-]{1,100})\]", rf"{_CODE_START}\1{_CODE_END}"),
        ("[^", r"\[\^(\w[\w .-]{0,100}\.\w{2,5})\]", rf"{_CODE_START}\1{_CODE_END}"),
        ("||", r"^\|\|.*", lambda match: match[0].replace("||", "|")),
        ("*", r"\*(?<![^\s(]\*)(?=\w)([^*\n]{1,200}+)(?<=[\w.:?!])\*(?![\w*])", r"\1"),
    )
)


class MarkupPreprocessor(RulePreprocessor):
    """Removes markup, and masks code blocks and link targets."""

    triggers = (
        *["</", "<br", "<BR", "<img ", "<p>", "<p ", "<P>", "<!--", "&#", "&lt;", "&gt;", "&amp;"],
        *["&quot;", "&apos;", "&nbsp;", "uml;", "acute;", "ring;", "quo;", "dash;"],
        *[
            "```",
            "\n~~~",
            "` ",
            "`.",
            "`,",
            "`\n",
            " **",
            "\n*",
            "](http",
            "](/",
            "](#",
            "![",
            "--|",
        ],
        *["- [ ]", "- [x]", "{code", "{noformat", "{quote}", "{color", "{panel", " {{", "\n{{"],
        *["|http", ".png!", ".png|", ".jpg!", ".jpg|", "[~", "[^", "\n||", "\nbq. ", '"doc"'],
        *[f"\nh{level}. " for level in range(1, 7)],
    )

    def edit_text(self, text: str) -> TextEdit:
        edit = _extract_code_spans(_remove_markup(_remove_sentinels(text)))
        # Text without markup keeps its exact line ends.
        if not edit.spans and edit.text == _normalize_line_ends(text):
            return TextEdit()
        return edit


def _normalize_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _remove_markup(text: str) -> str:
    """Return `text` without markup, with sentinels around its code."""
    text = _normalize_line_ends(text)
    if (rich_text := parse_rich_text(text)) is not None:
        text = _remove_sentinels(rich_text)
    if _ESCAPED_HTML_START.match(text):
        text = html.unescape(text)
    if _HTML_START.match(text) and _contains_html(text) and not _is_markdown(text):
        return _prefix_quotations(_convert_html_document(text))
    code: list[str] = []

    def hide_code(match: re.Match[str]) -> str:
        if match["invisible"]:
            return ""
        inline = match["inline"] or match["monospaced"]
        block = (match["fenced"] or match["jira"] or "").strip("\n")
        code.append(inline or f"{_CODE_START}{block}{_CODE_END}")
        return f"{_PLACEHOLDER}{len(code) - 1}{_PLACEHOLDER}"

    text = _CODE_OR_COMMENT.sub(hide_code, text)
    if _contains_html(text):
        text = _TAG.sub(_replace_tag, text)
    text = _ENTITY.sub(lambda match: _remove_sentinels(html.unescape(match[0])), text)
    for literal, pattern, replacement in _TEXT_RULES:
        if literal in text:
            text = pattern.sub(replacement, text)
    text = re.sub(f"{_PLACEHOLDER}(\\d+){_PLACEHOLDER}", lambda match: code[int(match[1])], text)
    return _prefix_quotations(text)


def _remove_sentinels(text: str, sentinels: str = _SENTINELS) -> str:
    for sentinel in sentinels:
        text = text.replace(sentinel, "")
    return text


def _contains_html(text: str) -> bool:
    return "<" in text and bool(
        _HTML_EVIDENCE.search(text)
        or _FIRST_PARAGRAPH_TAG.match(text)
        or _LATER_PARAGRAPH_TAG.search(text)
    )


def _is_markdown(text: str) -> bool:
    return "```" in text or "\n#" in text or "\n**" in text


def _replace_tag(match: re.Match[str]) -> str:
    is_closing, name = bool(match[1]), match[2].lower()
    return _get_tag_replacements(name)[is_closing]


def _get_tag_replacements(name: str) -> tuple[str, str]:
    """Return the text that replaces an element's opening tag, and its closing tag."""
    if name == "pre":
        return f"\n\n{_CODE_START}", f"{_CODE_END}\n\n"
    if name == "blockquote":
        return f"\n{_QUOTE_START}", f"{_QUOTE_END}\n"
    if re.fullmatch("h[1-6]", name):
        return f"\n\n{'#' * int(name[1])} ", "\n\n"
    if name in _PARAGRAPH_TAGS.split("|"):
        return "\n\n", "\n\n"
    if name in _LINE_TAGS.split("|"):
        return "\n", "\n"
    return {"br": ("\n", ""), "td": (" ", " "), "th": (" ", " ")}.get(name, ("", ""))


def _convert_html_document(text: str) -> str:
    """Extract the visible text. Line breaks in the source are kept, for the line-based rules."""
    page = LexborHTMLParser(text)
    page.strip_tags(["script", "style", "template", "svg", "title"], recursive=True)
    selector = f"br|td|th|h1|h2|h3|h4|h5|h6|{_PARAGRAPH_TAGS}|{_LINE_TAGS}".replace("|", ",")
    for node in page.css(selector):
        before, after = _get_tag_replacements(node.tag or "")
        node.insert_before(before)
        node.insert_after(after)
    visible = page.body.text() if page.body is not None else ""
    lines = (" ".join(line.split()) for line in visible.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _prefix_quotations(text: str) -> str:
    """Replace the quotation sentinels with a `>` at the start of each quoted line."""

    def prefix_lines(match: re.Match[str]) -> str:
        return "\n" + "".join(f"> {line}\n" for line in match[1].split("\n") if line.strip())

    for _ in range(_MAX_QUOTE_DEPTH if _QUOTE_START in text else 0):
        text = _QUOTATION.sub(prefix_lines, text)
    return _remove_sentinels(text, _QUOTE_START + _QUOTE_END)


def _extract_code_spans(text: str) -> TextEdit:
    """Remove the code sentinels from `text`, and return the spans that they delimited."""
    spans, offset = [], 0
    for piece in text.split(_CODE_END)[:-1]:
        start, end = (
            offset + piece.find(_CODE_START),
            offset + len(piece) - piece.count(_CODE_START),
        )
        if start >= offset:
            spans.append(MaskedSpan(start, end, "code"))
        offset = end
    return TextEdit(_remove_sentinels(text, _CODE_START + _CODE_END), spans)
