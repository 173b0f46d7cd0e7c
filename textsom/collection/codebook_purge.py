"""Erasure of purged documents from codebooks: their ids, and the words that only they had."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from textsom.analysis.codebook import Code
from textsom.analysis.codebook_store import edit_codebooks, read_codebooks
from textsom.collection.snapshot import Snapshot
from textsom.index.query_parser import Node, QuerySyntaxError, parse_query

_EVERY_DOCUMENT = "*:*"

type _ClausePredicate = Callable[[str], bool]


def purge_codebooks(directory: Path, old: Snapshot, new: Snapshot, ids: Sequence[str]) -> None:
    """Erase `ids`, and the clauses and names that match a document in `old` but none in `new`."""
    if not read_codebooks(directory):
        return
    # A purge also erases the documents that were deleted earlier.
    stored = old.with_segments(entry.with_files(deletions=None) for entry in old.manifest.segments)
    id_clauses = {clause for id_ in ids for clause in (f"id:{id_}", f'id:"{id_}"')}

    def is_stale(clause: str) -> bool:
        return clause in id_clauses or (not _has_match(new, clause) and _has_match(stored, clause))

    with edit_codebooks(directory) as codebooks:
        for key, codebook in codebooks.items():
            codes: dict[str, Code] = {}
            for number, (name, code) in enumerate(codebook.codes.items(), start=1):
                words = name.replace('"', " ").split()
                if name in ids or any(is_stale(f'"{word}"') for word in words):
                    name = f"code {number}"
                    while name in codebook.codes:
                        name += "_"
                codes[name] = _purge_code(code, {*ids}, is_stale)
            codebooks[key] = replace(codebook, codes=codes)


def _has_match(snapshot: Snapshot, query: str) -> bool:
    try:
        return bool(snapshot.searcher.match_documents(query, syntax=True).any())
    except QuerySyntaxError:  # A wildcard that exceeds the term limit is not specific.
        return True


def _purge_code(code: Code, ids: set[str], is_stale: _ClausePredicate) -> Code:
    tree = parse_query(code.query)
    query = _format_query(tree, is_stale)
    return replace(
        code,
        query=code.query if query == _format_query(tree, lambda clause: False) else query,
        include=tuple(id_ for id_ in code.include if id_ not in ids),
        exclude=tuple(id_ for id_ in code.exclude if id_ not in ids),
        manual_ids=tuple(id_ for id_ in code.manual_ids if id_ not in ids),
    )


def _format_query(node: Node, is_stale: _ClausePredicate) -> str:
    """Format `node` with its stale clauses evaluated as false. The empty query is false."""
    if not node.kind.isupper():
        clause = _format_clause(node)
        return "" if is_stale(clause) else clause
    operands = [_format_query(child, is_stale) for child in node.children]
    if len(operands) == 1 and node.kind != "NOT":
        return operands[0]
    operands = [
        f"({operand})" if operand and child.kind.isupper() else operand
        for operand, child in zip(operands, node.children, strict=True)
    ]
    if node.kind == "NOT":
        return f"NOT {operands[0]}" if operands[0] else _EVERY_DOCUMENT
    required = {"OR": [], "ANDNOT": operands[:1], "ANDMAYBE": operands[:1]}.get(node.kind, operands)
    return f" {node.kind} ".join(filter(None, operands)) if all(required) else ""


def _format_clause(node: Node) -> str:
    if node.kind == "every":
        return _EVERY_DOCUMENT
    text = node.text
    if node.kind == "phrase":
        text = f'"{text}"' + f"~{node.distance}" * (node.distance != 1)
    elif node.kind == "fuzzy":
        text = f"{text}~{node.distance}/{node.prefix}"
    return text if node.field == "text" else f"{node.field}:{text}"
