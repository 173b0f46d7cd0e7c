"""Users' codebooks in the group store, which builds, refits and reruns preserve."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from pathlib import Path

from textsom.analysis.codebook import Code, Codebook
from textsom.errors import InputError, format_names
from textsom.storage.group_store import edit_group_store, read_group_store
from textsom.storage.schema import from_json, to_json
lazy from textsom.analysis.dataset import Dataset

log = logging.getLogger(__name__)

_STORE_KEY = "codebooks"


def read_codebooks(directory: Path) -> list[Codebook]:
    """Return the codebooks that users have applied or edited."""
    return [from_json(Codebook, r) for r in read_group_store(directory).get(_STORE_KEY, ())]


@contextmanager
def edit_codebooks(directory: Path) -> Iterator[dict[str, Codebook]]:
    """Yield the stored codebooks by name under the store's lock, and save the changes."""
    with edit_group_store(directory) as store:
        codebooks = {r["name"]: from_json(Codebook, r) for r in store.get(_STORE_KEY, ())}
        yield codebooks
        store[_STORE_KEY] = to_json(list(codebooks.values()))


def merge_drafts(stored: Sequence[Codebook], drafts: Iterable[Codebook]) -> list[Codebook]:
    """Return `stored`, and the drafts that share no name or text field with any of them."""
    names, maps = {c.name for c in stored}, {name for c in stored for name in c.maps}
    return [*stored, *(d for d in drafts if d.name not in names and maps.isdisjoint(d.maps))]


def save_codebook(directory: Path, dataset: Dataset, codebook: Codebook, overwrite: bool) -> None:
    """Store `codebook`. Unless `overwrite` is set, retain the rows that were coded manually."""
    with edit_codebooks(directory) as codebooks:
        previous = codebooks.get(codebook.name, replace(codebook, codes={}))
        _check_ids(dataset, codebook, previous)
        if not overwrite:
            codebook = _retain_manual_ids(dataset, codebook, previous)
        codebooks[codebook.name] = replace(codebook, is_draft=False)


def set_manual_code(dataset: Dataset, code: Code, ids: Sequence[str], value: bool | None) -> Code:
    """Return `code` with `ids` included (True), excluded (False) or left to its rule (None)."""
    targets = _canonicalize_ids(dataset, ids)

    def update_ids(stored_ids: Sequence[str], is_added: bool) -> tuple[str, ...]:
        others = {*_canonicalize_ids(dataset, stored_ids)} - {*targets}
        return tuple(sorted(others.union(targets) if is_added else others))

    return replace(
        code,
        include=update_ids(code.include, value is True),
        exclude=update_ids(code.exclude, value is False),
        manual_ids=update_ids(code.manual_ids, value is not None),
    )


def copy_codebooks(codebooks: Sequence[Codebook], directory: Path, dataset: Dataset) -> None:
    """Store `codebooks` in `directory`, without the ids that its `dataset` lacks."""

    def retain_ids(ids: Sequence[str]) -> tuple[str, ...]:
        return tuple(compress(ids, dataset.find_rows(ids) >= 0))

    def restrict_code(code: Code) -> Code:
        include, exclude, manual_ids = map(
            retain_ids, (code.include, code.exclude, code.manual_ids)
        )
        return replace(code, include=include, exclude=exclude, manual_ids=manual_ids)

    with edit_codebooks(directory) as stored:
        for codebook in codebooks:
            codes = {name: restrict_code(code) for name, code in codebook.codes.items()}
            stored[codebook.name] = replace(codebook, codes=codes)


def list_coded_ids(codebooks: Iterable[Codebook]) -> set[str]:
    """Return the ids that any code includes or excludes."""
    codes = (code for codebook in codebooks for code in codebook.codes.values())
    return {id_ for code in codes for id_ in (*code.include, *code.exclude)}


def _canonicalize_ids(dataset: Dataset, ids: Sequence[str]) -> list[str]:
    """Spell `ids` as `dataset` does. A study's ids gain a prefix when a wave is added."""
    rows = dataset.find_rows(ids).tolist()
    return [id_ if row < 0 else dataset.ids[row] for id_, row in zip(ids, rows, strict=True)]


def _check_ids(dataset: Dataset, codebook: Codebook, previous: Codebook) -> None:
    """Reject contradictory ids, and unknown ones unless their rows were coded and then removed."""
    stored_ids = list_coded_ids([previous])
    for name, code in codebook.codes.items():
        new_ids = [id_ for id_ in (*code.include, *code.exclude) if id_ not in stored_ids]
        rows = dataset.find_rows(new_ids)
        if unknown_ids := [id_ for id_, row in zip(new_ids, rows, strict=True) if row < 0]:
            raise InputError(
                f"The code {name!r} lists {format_names(unknown_ids)}, but no {dataset.noun} has "
                f"such an id. Ids are as in exports, such as {dataset.ids[0]!r}."
            )
        included, excluded = (_canonicalize_ids(dataset, i) for i in (code.include, code.exclude))
        if conflicts := sorted({*included} & {*excluded}):
            raise InputError(
                f"The code {name!r} has {format_names(conflicts)} in both `include` and `exclude`."
            )


def _retain_manual_ids(dataset: Dataset, codebook: Codebook, previous: Codebook) -> Codebook:
    """Copy the manual decisions of `previous` about rows that `codebook` does not list."""
    codes = dict(codebook.codes)
    listed_ids = {*_canonicalize_ids(dataset, [*list_coded_ids([codebook])])}
    for name, old in previous.codes.items():
        manual_ids = {*_canonicalize_ids(dataset, old.manual_ids)}
        if name not in codes:
            if manual_ids - listed_ids:
                raise InputError(
                    f"The code {name!r} has rows that were coded manually, and the new codebook "
                    "has neither that code nor those ids. Edit the output of `textsom codebook "
                    "init`, which lists them, or pass --overwrite to discard them."
                )
            continue
        manual_ids -= {*_canonicalize_ids(dataset, codes[name].include + codes[name].exclude)}
        included = manual_ids & {*_canonicalize_ids(dataset, old.include)}
        if manual_ids:
            code = set_manual_code(dataset, codes[name], [*included], True)
            codes[name] = set_manual_code(dataset, code, [*manual_ids - included], False)
            log.warning(
                "The code %r retains the manual coding of %s. --overwrite discards it.",
                name,
                format_names(sorted(manual_ids), 5),
            )
    return replace(codebook, codes=codes)
