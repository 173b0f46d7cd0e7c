"""The stored records of codebooks. A code is a rule, so it also applies to rows added later."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from textsom.storage.schema import Key

CODES_VARIABLE = "codes"
"""The default name of a collection's codebook, and the suffix of an open question's."""


@dataclass(frozen=True)
class Code:
    """The rule that assigns one code to rows.

    Attributes
    ----------
    query : str
        In the Boolean syntax. An empty query matches no row.
    include, exclude : tuple of str
        Ids of the rows that have the code, or lack it, whatever `query` and `learn` yield.
    learn : bool
        Also code the rows that a classifier finds similar to the included ones.
    manual_ids : tuple of str
        Those of `include` and `exclude` that `set_code` added, and no applied file has listed.
    """

    query: Annotated[str, Key("query", omit_default=True)] = ""
    include: Annotated[tuple[str, ...], Key("include", omit_default=True)] = ()
    exclude: Annotated[tuple[str, ...], Key("exclude", omit_default=True)] = ()
    learn: Annotated[bool, Key("learn", omit_default=True)] = False
    manual_ids: Annotated[tuple[str, ...], Key("manual", omit_default=True)] = ()


@dataclass(frozen=True)
class Codebook:
    """The codes of one text field, or of several pooled ones. It defines one variable.

    Attributes
    ----------
    name : str
        The name of the multi-valued variable.
    maps : tuple of str
        The text fields. A row has a code if any of them matches.
    codes : dict of str to Code
    is_draft : bool
        True if textsom drafted the codebook and no user has applied or edited it.
    """

    name: Annotated[str, Key("name")]
    maps: Annotated[tuple[str, ...], Key("maps")]
    codes: Annotated[dict[str, Code], Key("codes")] = field(default_factory=dict)
    is_draft: Annotated[bool, Key("draft", omit_default=True)] = False


def build_codebook_name(questions: Sequence[str], columns: Iterable[str]) -> str:
    """Return the default name of the codebook of `questions`, distinct from all `columns`."""
    name, used_names = "_".join([*questions, CODES_VARIABLE]), {c.casefold() for c in columns}
    while name.casefold() in used_names:
        name += "_"
    return name
