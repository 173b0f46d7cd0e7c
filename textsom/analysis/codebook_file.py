"""The TOML form of a codebook: parsing with validation, and formatting with examples."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from textsom.analysis.codebook import Code, Codebook
from textsom.analysis.codes import CodeSummary
from textsom.analysis.groups import validate_name
from textsom.errors import InputError, LimitError, create_unknown_name_error

MAX_CODES = 500
_FILE_KEYS = ("name", "maps", "codes")
_CODE_KEYS = ("query", "include", "exclude", "learn")
_HEADER = """\
# A codebook. Rename, join, add or delete codes, then run: textsom codebook apply DIR FILE
# A row can have several codes, and rows that are added later are coded too.
#   query    words in any inflection, with OR, AND, NOT, "a phrase" and wildcard*
#   include  ids that have the code whatever the query matches; exclude is the opposite
#   learn    true also codes the rows that resemble the included ones
"""


def read_codebook_file(path: Path) -> dict[str, Any]:
    """Return the content of the TOML file at `path`."""
    try:
        return parse_toml(path.expanduser().read_text(encoding="utf-8-sig"), str(path))
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from None


def parse_toml(text: str, description: str) -> dict[str, Any]:
    """Return the content of the TOML `text`. `description` names it in an error message."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{description} is not valid TOML: {error}. Put a name with spaces or accents in "
            "straight quotes, as in [codes.\"nälkä\"], and a query with phrases in '...'."
        ) from None


def parse_codebook(content: Mapping[str, Any]) -> Codebook:
    """Validate the content of a codebook file. An absent `name` or `maps` is left empty."""
    _check_keys(content, _FILE_KEYS, "codebook key")
    tables, name = content.get("codes"), content.get("name", "")
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("The codebook has no codes. Add a table [codes.NAME] with a `query`.")
    if len(tables) > MAX_CODES:
        raise LimitError(f"A codebook may have {MAX_CODES} codes, not {len(tables):,}.")
    if not isinstance(name, str):
        raise InputError(f"`name` must be a string, not {name!r}.")
    codes = {validate_name(key): _parse_code(key, table) for key, table in tables.items()}
    if len({key.casefold() for key in codes}) < len(tables):
        raise InputError("Two codes' names differ only in case or spacing. Rename one.")
    maps = _parse_strings(content.get("maps", ()), "`maps`")
    return Codebook(name and validate_name(name), maps, codes)


def format_codebook(codebook: Codebook, summaries: Iterable[CodeSummary], has_maps: bool) -> str:
    """Format `codebook` as TOML, with each code's share and examples as comments."""
    header = {"name": codebook.name} | ({"maps": list(codebook.maps)} if has_maps else {})
    parts, summary_by_name = [_HEADER, tomlkit.dumps(header)], {s.name: s for s in summaries}
    for name, code in codebook.codes.items():
        summary = summary_by_name[name]
        lines = [f"[codes.{tomlkit.key(name).as_string()}]"]
        values = {key: getattr(code, key) for key in _CODE_KEYS}
        lines.append(tomlkit.dumps({k: v for k, v in values.items() if v or k == "query"}).strip())
        lines.append(f"# {summary.share:.1%}: {summary.count:,} of {summary.base:,}")
        lines += [_format_comment(f"{e.id}: {e.text}") for e in summary.examples]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def _format_comment(text: str) -> str:
    """Return a one-line comment. TOML forbids control characters in it."""
    return "#   " + "".join(character if character.isprintable() else " " for character in text)


def _parse_code(name: str, table: Any) -> Code:
    if not isinstance(table, Mapping):
        raise InputError(f'The code {name!r} must be a table: [codes.NAME], then query = "...".')
    try:
        _check_keys(table, _CODE_KEYS, "key")
        query, learn = table.get("query", ""), table.get("learn", False)
        if not isinstance(query, str):
            raise InputError(f'`query` must be one string, such as "price OR cost", not {query!r}.')
        if not isinstance(learn, bool):
            raise InputError(f"`learn` must be true or false, not {learn!r}.")
        include, exclude = (
            _parse_strings(table.get(key, ()), f"`{key}`") for key in ("include", "exclude")
        )
        if learn and not (include or query.strip()):
            raise InputError("`learn` needs examples: list ids in `include`, or add a `query`.")
    except InputError as error:
        raise InputError(f"The code {name!r}: {error}") from None
    return Code(query.strip(), include, exclude, learn)


def _parse_strings(value: Any, description: str) -> tuple[str, ...]:
    """Convert a string or an integer, or a list of them, to distinct strings."""
    items = value if isinstance(value, list | tuple) else [value]
    if invalid := [item for item in items if type(item) not in (str, int)]:
        raise InputError(f"{description} must be a list of strings, but it has {invalid[0]!r}.")
    return tuple(dict.fromkeys(map(str, items)))


def _check_keys(table: Mapping[str, Any], keys: tuple[str, ...], kind: str) -> None:
    for key in table:
        if key not in keys:
            raise create_unknown_name_error(kind, key, keys)
