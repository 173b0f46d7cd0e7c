"""`CodedCorpus`: methods that draft, apply and edit the codebooks of a collection or a study."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from textsom.collection.base import MappedCorpus
from textsom.collection.corpus_state import PathLike
from textsom.collection.searching import to_string_list
from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.storage.group_store import read_group_store_revision
lazy from textsom.analysis import codebook_file, codebook_store
lazy from textsom.analysis.categories import TOPIC_VARIABLE
lazy from textsom.analysis.code_review import compute_code_agreement
lazy from textsom.analysis.codebook import Code, Codebook, build_codebook_name
lazy from textsom.analysis.codes import (
    CodeSummary,
    attach_codebooks,
    evaluate_codebook,
    summarize_codes,
)
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.analysis.selection import select_by_ids
lazy from textsom.analysis.theme_drafting import draft_codes
lazy from textsom.classifiers.evaluation import AgreementScores


@dataclass
class _CodedDataset:
    """A dataset with its codebooks attached, and the inputs that it was built from."""

    base: Dataset
    store_revision: str
    stored_codebooks: list[Codebook]
    dataset: Dataset


class CodedCorpus(MappedCorpus):
    """Adds codebooks to `MappedCorpus`. Each codebook is a multi-valued variable of `dataset`."""

    _coded_dataset: _CodedDataset | None = None

    def draft_codebook(
        self,
        map: str | Sequence[str] | None = None,
        *,
        fresh: bool = False,
        name: str | None = None,
    ) -> str:
        """Return an editable codebook: the current one, or else themes drafted from the map.

        Parameters
        ----------
        map : str or sequence of str, optional
            A study's open question, or several to pool. Required if the study has several.
        fresh : bool, default False
            Draft from the map even if there is a codebook. Nothing stored changes.
        name : str, optional
            An existing codebook, in place of `map`. Needed only if a question has several.

        Returns
        -------
        str
            TOML for `apply_codebook`, with each code's share and examples as comments.
        """
        dataset = self.dataset
        if name is None:
            codebook = self._find_codebook_of(self._resolve_maps(to_string_list(map or ())))
        else:
            codebook = dataset.get_codebook(name)
        if fresh or not codebook.codes:
            codebook = replace(codebook, codes=_draft_from_maps(dataset, codebook.maps))
        summaries = []
        if codebook.codes:
            assert self._coded_dataset is not None
            preview = attach_codebooks(self._coded_dataset.base, [codebook])
            summaries = summarize_codes(preview, codebook.name)
        return codebook_file.format_codebook(codebook, summaries, dataset.has_respondents)

    def apply_codebook(
        self,
        codebook: PathLike | Mapping[str, Any],
        *,
        map: str | Sequence[str] | None = None,
        overwrite: bool = False,
    ) -> str:
        """Store a codebook. It replaces the one with its name, and any draft for its questions.

        Parameters
        ----------
        codebook : path-like or mapping
            A TOML file, or its content: ``{"codes": {"price": {"query": "price OR cost"}}}``.
        map : str or sequence of str, optional
            A study's open question, or several to pool. It overrides `maps` and `name` in
            `codebook` if it differs from its `maps`.
        overwrite : bool, default False
            Discard the rows coded with `set_code` that `codebook` does not list.

        Returns
        -------
        str
            The name of the codebook's variable.
        """
        if isinstance(codebook, str | os.PathLike):
            codebook = codebook_file.read_codebook_file(Path(codebook))
        parsed, dataset = codebook_file.parse_codebook(codebook), self.dataset
        current = dataset.codebooks.get(parsed.name)
        maps = self._resolve_maps(
            to_string_list(map or parsed.maps or (current.maps if current else ()))
        )
        has_other_maps = map and parsed.maps and {*parsed.maps} != {*maps}
        name = (
            parsed.name if parsed.name and not has_other_maps else self._find_codebook_of(maps).name
        )
        if name not in dataset.codebooks and name in self._list_reserved_names():
            raise InputError(f"There is already a column or a map {name!r}. Change `name`.")
        parsed = replace(parsed, name=name, maps=maps)
        evaluate_codebook(dataset, parsed)  # validates the queries
        codebook_store.save_codebook(self.directory, dataset, parsed, overwrite)
        self._coded_dataset = self._cached_filter = None
        return name

    def codes(self, codebook: str | None = None, *, examples: int = 3) -> list[CodeSummary]:
        """List a codebook's codes by descending share.

        Parameters
        ----------
        codebook : str, optional
            The name of a codebook or of its open question. Required if there are several.
        examples : int, default 3
            The number of example rows per code.

        Returns
        -------
        list of CodeSummary
            Each has `name`, `query`, `count`, `base`, the weighted `share`, and `examples`.
        """
        return summarize_codes(self.dataset, self.dataset.get_codebook(codebook).name, examples)

    def set_code(
        self,
        code: str,
        ids: str | Iterable[str],
        value: bool | None = True,
        *,
        codebook: str | None = None,
    ) -> None:
        """Code rows manually, overriding the code's rule.

        Parameters
        ----------
        code : str
            The name of an existing code.
        ids : str or iterable of str
            The rows' ids.
        value : bool or None, default True
            True includes the rows, False excludes them, and None leaves them to the rule.
        codebook : str, optional
            As in `codes`.
        """
        self._store_decisions(self.dataset.get_codebook(codebook), ids, {code: value})

    def confirm_codes(
        self, ids: str | Iterable[str], codes: str | Iterable[str], *, codebook: str | None = None
    ) -> None:
        """Record that reviewed rows have `codes`, and no other code of the codebook.

        Parameters
        ----------
        ids : str or iterable of str
            The rows' ids.
        codes : str or iterable of str
            The names of existing codes. It may be empty.
        codebook : str, optional
            As in `codes`.
        """
        target = self.dataset.get_codebook(codebook)
        values = dict.fromkeys(target.codes, False) | dict.fromkeys(to_string_list(codes), True)
        self._store_decisions(target, ids, values)

    def compute_code_agreement(self, codebook: str | None = None) -> AgreementScores | None:
        """Measure how well the codes' rules agree with the rows that were coded by id.

        Parameters
        ----------
        codebook : str, optional
            As in `codes`.

        Returns
        -------
        AgreementScores or None
            As from `compute_agreement`, with the coder as the truth and a learned code
            cross-validated. None if no code has both a rule and such rows.
        """
        return compute_code_agreement(self.dataset, self.dataset.get_codebook(codebook).name)

    def delete_codebook(self, name: str) -> None:
        """Delete an applied codebook. In a study, the draft for its question takes its place.

        Parameters
        ----------
        name : str
            The codebook's name.
        """
        with codebook_store.edit_codebooks(self.directory) as codebooks:
            if name not in codebooks:
                raise create_unknown_name_error("applied codebook", name, codebooks)
            del codebooks[name]
        self._coded_dataset = self._cached_filter = None

    def _store_decisions(
        self, target: Codebook, ids: str | Iterable[str], values: Mapping[str, bool | None]
    ) -> None:
        """Set the codes in `values` for the rows `ids`, in one write."""
        dataset, id_list = self.dataset, to_string_list(ids)
        select_by_ids(dataset, id_list)  # rejects unknown ids
        with codebook_store.edit_codebooks(self.directory) as codebooks:
            target = codebooks.get(target.name, target)
            codes = dict(target.codes)
            for name, value in values.items():
                if name not in codes:
                    raise create_unknown_name_error("code", name, codes)
                codes[name] = codebook_store.set_manual_code(dataset, codes[name], id_list, value)
            codebooks[target.name] = replace(target, codes=codes, is_draft=False)
        self._coded_dataset = self._cached_filter = None

    def _attach_codebooks(self, base: Dataset, drafts: Sequence[Codebook] = ()) -> Dataset:
        """Return the cached dataset that has the rows of `base` and the codebooks' variables."""
        cached = self._coded_dataset
        if cached is None or cached.base is not base:
            revision = read_group_store_revision(self.directory)
            stored = codebook_store.read_codebooks(self.directory)
            dataset = attach_codebooks(base, codebook_store.merge_drafts(stored, drafts))
            cached = self._coded_dataset = _CodedDataset(base, revision, stored, dataset)
        return cached.dataset

    def _refresh_codebooks(self) -> bool:
        """Drop the cached dataset if the stored codebooks differ; return whether they do."""
        cached = self._coded_dataset
        if cached is None:
            return False
        if (revision := read_group_store_revision(self.directory)) == cached.store_revision:
            return False
        if codebook_store.read_codebooks(self.directory) == cached.stored_codebooks:
            cached.store_revision = revision
            return False
        self._coded_dataset = self._cached_filter = None
        return True

    def _resolve_maps(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the text fields with these names or columns; by default, those to code."""
        dataset = self.dataset
        if not names and len(dataset.texts) > 1:
            pools = {frozenset(codebook.maps) for codebook in dataset.codebooks.values()}
            if pools != {frozenset(dataset.texts)}:
                raise InputError(
                    "Name the open question with --map, and repeat it to pool several: "
                    f"{format_names(dataset.texts)}."
                )
            return tuple(dataset.texts)
        fields = [dataset.get_text_field(name) for name in names] or [dataset.get_text_field()]
        return tuple(name for name, field in dataset.texts.items() if field in fields)

    def _find_codebook_of(self, maps: tuple[str, ...]) -> Codebook:
        """Return the first codebook of exactly `maps`, or an empty one with the default name."""
        dataset = self.dataset
        for codebook in dataset.codebooks.values():
            if {*codebook.maps} == {*maps}:
                return codebook
        questions = maps if dataset.has_respondents else ()
        return Codebook(build_codebook_name(questions, self._list_reserved_names()), maps)

    def _list_reserved_names(self) -> set[str]:
        dataset = self.dataset
        text_columns = (column for field in dataset.texts.values() for column in field.columns)
        return {"id", "node", TOPIC_VARIABLE, *dataset.maps, *dataset.table.columns, *text_columns}


def _draft_from_maps(dataset: Dataset, names: Sequence[str]) -> dict[str, Code]:
    maps = [dataset.get_map(name) for name in names]
    fields = [dataset.texts[target_map.name] for target_map in maps]
    wordings = [m.title for m in maps] + [column for field in fields for column in field.columns]
    return draft_codes([f.corpus for f in fields], wordings if dataset.has_respondents else ())
