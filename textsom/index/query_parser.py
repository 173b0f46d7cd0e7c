"""A strict recursive-descent parser for Whoosh's query language.

Whoosh's parser is not used because it silently repairs malformed queries, reports no error
positions, and fails on some valid queries, such as `NOT NOT a`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textsom.errors import InputError

FIELDS = ("text", "title", "id")
MAX_DEPTH = 50
MAX_EDITS = 3

_OPERATORS = ("REQUIRE", "ANDMAYBE", "ANDNOT", "OR", "AND")
"""In ascending precedence. The implicit AND between adjacent clauses has the lowest of all."""
_TOKEN = re.compile(
    r"""(?P<open>\() | (?P<close>\))
      | (?P<every>\*:\*)
      | (?P<operator>(?:ANDNOT|ANDMAYBE|AND|OR|NOT|REQUIRE)(?![^\s()"“”]))
      | (?P<field>[^\W\d]\w*+):
      | ["“”](?P<phrase>[^"“”]*+)(?P<closing_quote>["“”])?(?:~(?P<slop>[^\s()^]*+))?
      | (?P<range>[\[{](?:[^\s\[\]{}]++\s++)?TO[\s\]}])
      | \^(?P<boost>[^\s()]*+)
      | (?P<word>[^\s()"“”^]++)""",
    re.VERBOSE,
)
_FUZZY = re.compile(r"([^~*?]++)~([0-9])?(?:/([0-9]{1,3}))?")
_MINUS = re.compile(r'-(?:[^\W\d]|[("“])')
_BOOST = re.compile(r"[0-9]{1,6}(\.[0-9]{1,9})?|\.[0-9]{1,9}")


class QuerySyntaxError(InputError):
    """A malformed query. `position` is the zero-based character offset of the error."""

    def __init__(self, query: str, position: int, problem: str) -> None:
        start = max(0, position - 40)
        excerpt = "".join(c if c.isprintable() else " " for c in query[start : position + 30])
        pointer = " " * (position - start) + "^"
        super().__init__(
            f"At character {position + 1} of the query: {problem}\n  {excerpt}\n  {pointer}"
        )
        self.position = position
        self._arguments = query, position, problem

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return QuerySyntaxError, self._arguments


@dataclass
class Node:
    """A tree node. `kind` is an operator, `word`, `phrase`, `pattern`, `fuzzy` or `every`."""

    kind: str
    position: int
    text: str = ""
    children: Sequence[Node] = ()
    field: str = "text"
    boost: float = 1.0
    distance: int = 1
    """The slop of a phrase, or the maximum edit distance of a fuzzy word."""
    prefix: int = 0
    """The number of leading characters of a fuzzy word that must match exactly."""


def parse_query(query: str) -> Node:
    """Parse `query` into a syntax tree. An empty query is an AND without children."""
    parser = _Parser(query)
    tree = parser.parse_sequence("text", 0)
    if token := parser.peek_token():
        raise parser.build_error(
            token, "unmatched closing bracket. Remove it, or add an opening one."
        )
    return tree


class _Parser:
    def __init__(self, query: str) -> None:
        self.query = query
        self.tokens = list(_TOKEN.finditer(query))[::-1]

    def peek_token(self) -> re.Match[str] | None:
        return self.tokens[-1] if self.tokens else None

    def build_error(self, token: re.Match[str], problem: str) -> QuerySyntaxError:
        return QuerySyntaxError(self.query, token.start(), problem)

    def parse_sequence(self, field: str, depth: int) -> Node:
        children = []
        while (token := self.peek_token()) and not token["close"]:
            children.append(self.parse_operator(0, field, depth))
        return Node("AND", children[0].position if children else 0, children=children)

    def parse_operator(self, level: int, field: str, depth: int) -> Node:
        if level == len(_OPERATORS):
            return self.parse_operand(field, depth)
        children = [self.parse_operator(level + 1, field, depth)]
        while (token := self.peek_token()) and token["operator"] == _OPERATORS[level]:
            self.require_operand(self.tokens.pop())
            children.append(self.parse_operator(level + 1, field, depth))
        if len(children) == 1:
            return children[0]
        return Node(_OPERATORS[level], children[0].position, children=children)

    def require_operand(self, token: re.Match[str]) -> None:
        following = self.peek_token()
        if not following or following["close"] or following["operator"] in _OPERATORS:
            raise self.build_error(
                token, f"{token[0]} needs a word, a phrase or a bracket after it."
            )

    def parse_operand(self, field: str, depth: int) -> Node:
        token = self.tokens.pop()
        if depth > MAX_DEPTH:
            raise self.build_error(
                token, f"brackets, fields and NOT may nest {MAX_DEPTH} deep at most."
            )
        if token["operator"] == "NOT":
            self.require_operand(token)
            return Node("NOT", token.start(), children=[self.parse_operand(field, depth + 1)])
        if token["field"]:
            return self.parse_field(token, depth)
        node = (
            self.parse_group(token, field, depth)
            if token["open"]
            else self.parse_leaf(token, field)
        )
        if (following := self.peek_token()) and following["boost"] is not None:
            if not _BOOST.fullmatch(self.tokens.pop()["boost"]):
                raise self.build_error(following, "^ needs a number after it, as in printer^2.")
            node.boost = float(following["boost"])
        return node

    def parse_field(self, token: re.Match[str], depth: int) -> Node:
        if token["field"].lower() not in FIELDS:
            raise self.build_error(
                token,
                f"there is no field named {token['field'][:40]!r}, only text, title and id. Filter "
                "on other columns with --where, and put a word with a colon in double quotes.",
            )
        self.require_operand(token)
        return self.parse_operand(token["field"].lower(), depth + 1)

    def parse_group(self, token: re.Match[str], field: str, depth: int) -> Node:
        node = self.parse_sequence(field, depth + 1)
        if not self.tokens:
            raise self.build_error(token, "this bracket is never closed.")
        if not node.children:
            raise self.build_error(token, "these brackets are empty.")
        self.tokens.pop()
        return node

    def parse_leaf(self, token: re.Match[str], field: str) -> Node:
        if token["operator"] or token["boost"] is not None:
            name = token["operator"] or "^"
            raise self.build_error(token, f"{name} needs a word, a phrase or a bracket before it.")
        if token["range"]:
            raise self.build_error(token, "ranges apply to columns: use --where COLUMN=LOW..HIGH.")
        if token["every"]:
            return Node("every", token.start())
        return self.parse_word(token, field) if token["word"] else self.parse_phrase(token, field)

    def parse_phrase(self, token: re.Match[str], field: str) -> Node:
        if not token["closing_quote"]:
            raise self.build_error(token, "this quotation mark is never closed.")
        slop = "1" if token["slop"] is None else token["slop"]
        if not re.fullmatch("[1-9][0-9]{0,5}", slop):
            problem = '~ after a phrase needs an integer >= 1, as in "paper jam"~3.'
            raise QuerySyntaxError(self.query, token.start("slop") - 1, problem)
        return Node("phrase", token.start(), token["phrase"], field=field, distance=int(slop))

    def parse_word(self, token: re.Match[str], field: str) -> Node:
        text, start = token["word"], token.start()
        if field != "id" and _MINUS.match(self.query, start):
            raise self.build_error(
                token,
                "a leading minus is not an operator. Write NOT to exclude a word, or put the word "
                "in double quotes to search for it.",
            )
        if field == "id" or "~" not in text:
            kind = "pattern" if "*" in text or "?" in text else "word"
            return Node(kind, start, text, field=field)
        fuzzy = _FUZZY.fullmatch(text)
        if not fuzzy or int(fuzzy[2] or 1) > MAX_EDITS:
            problem = f"~ follows a plain word and allows up to {MAX_EDITS} edits, as in pritner~2."
            raise QuerySyntaxError(self.query, start + text.index("~"), problem)
        edits, prefix = int(fuzzy[2] or 1), int(fuzzy[3] or 0)
        return Node("fuzzy", start, fuzzy[1], field=field, distance=edits, prefix=prefix)
