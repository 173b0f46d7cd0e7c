"""Runs preprocessors in sequence, validates their output, and merges their edits."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from textsom.errors import PluginError
from textsom.kernels.literal_search import match_literals
from textsom.kernels.string_arrays import StringArray
from textsom.kernels.threads import map_blocks
from textsom.protocols import MASK_KINDS, MaskedSpan, Preprocessor, TextEdit

_HINT = "Test it with textsom.testing.check_preprocessor."
_ALPHANUMERIC = re.compile(r"[^\W_]")
_DEPTH_BITS = 32
_DEPTH_UNITS = {kind: 1 << _DEPTH_BITS * index for index, kind in enumerate(MASK_KINDS)}
"""One integer counts the open spans of all kinds. Its highest bit gives the kind that applies."""
NO_EDIT = TextEdit()


class PreprocessorChain:
    """Preprocessors in order of application. Each receives the text that the previous one left.

    Parameters
    ----------
    preprocessors : mapping of str to Preprocessor
        By registered name.

    Attributes
    ----------
    sample_edits : dict of str to TextEdit
        The edits that `fit` computed, by text: those of all preprocessors but the last.
        `transform` does not compute them again.
    """

    def __init__(self, preprocessors: Mapping[str, Preprocessor]) -> None:
        self.preprocessors = dict(preprocessors)
        self.sample_edits: dict[str, TextEdit] = {}

    def fit(self, sample: Sequence[str]) -> None:
        """Fit each preprocessor on the distinct texts that its predecessors leave of `sample`."""
        edits: dict[int, TextEdit] = {}
        rows = _find_candidates(sample, self.preprocessors.values())
        for index, (name, preprocessor) in enumerate(self.preprocessors.items(), 1):
            inputs = _EditedTexts(sample, edits, preprocessor, range(len(sample)))
            preprocessor.fit(list(dict.fromkeys(inputs)))
            if index < len(self.preprocessors):
                _update_edits(edits, name, preprocessor, sample, rows)
        self.sample_edits = {sample[row]: edits.get(row, NO_EDIT) for row in rows}

    def transform(self, texts: Sequence[str], jobs: int | None = 1) -> dict[int, TextEdit]:
        """Return the combined edit of each affected row, with sorted and disjoint spans."""
        edits: dict[int, TextEdit] = {}
        rows = _find_candidates(texts, self.preprocessors.values(), jobs)
        lookups = ((row, self.sample_edits.get(texts[row])) for row in rows)
        known = {row: edit for row, edit in lookups if edit} if self.sample_edits else {}
        new_rows, steps = [row for row in rows if row not in known], [*self.preprocessors.items()]
        for name, preprocessor in steps[:-1]:
            _update_edits(edits, name, preprocessor, texts, new_rows)
        edits = {row: edit for row, edit in (edits | known).items() if edit is not NO_EDIT}
        for name, preprocessor in steps[-1:]:
            _update_edits(edits, name, preprocessor, texts, rows, jobs)
        return edits

    def mask_titles(self, titles: StringArray) -> dict[int, list[MaskedSpan]]:
        """Return the sorted and disjoint spans of each affected title."""
        spans: dict[int, list[MaskedSpan]] = {}
        for name, preprocessor in self.preprocessors.items() if len(titles.data) else ():
            if transform := getattr(preprocessor, "transform_titles", None):
                for row, edit in check_edits(name, transform, titles).items():
                    spans.setdefault(row, []).extend(edit.spans if edit.text is None else ())
        return {row: merge_spans(row_spans, titles[row]) for row, row_spans in spans.items()}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fitted state of all preprocessors, as arrays named `NAME/KEY`."""
        arrays = {
            f"{name}/{key}": np.asarray(array)
            for name, preprocessor in self.preprocessors.items()
            for key, array in preprocessor.arrays().items()
        }
        for key, array in arrays.items():
            if array.dtype.kind not in "biuf":
                raise PluginError(f"The preprocessor array {key!r} is not numeric. {_HINT}")
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, preprocessor in self.preprocessors.items():
            prefix = f"{name}/"
            preprocessor.restore(
                {key[len(prefix) :]: arrays[key] for key in arrays if key.startswith(prefix)}
            )


def apply_rewrites(texts: StringArray, edits: Mapping[int, TextEdit]) -> StringArray:
    """Return `texts` with the replacement texts of `edits`; the same object if there are none."""
    new_texts = {row: edit.text for row, edit in edits.items() if edit.text is not None}
    if not new_texts:
        return texts
    return texts.replace_rows(list(new_texts), StringArray.from_strings(new_texts.values()))


def merge_spans(spans: Sequence[MaskedSpan], text: str) -> list[MaskedSpan]:
    """Make `spans` disjoint. In an overlap, the kind that is last in `MASK_KINDS` applies.

    Spans of one kind are joined if no letter or digit separates them.
    """
    merged: list[MaskedSpan] = []
    end, kind = 0, ""
    for span in spans if len(spans) < 2 else _resolve_overlaps(sorted(spans)):
        if span.start == span.end:
            continue
        if span.kind == kind and not _ALPHANUMERIC.search(text, end, span.start):
            span = MaskedSpan(merged.pop().start, span.end, kind)
        merged.append(span)
        _, end, kind = span
    return merged


def _resolve_overlaps(spans: list[MaskedSpan]) -> list[MaskedSpan]:
    """Make sorted `spans` disjoint. Only a run of overlapping ones needs a sweep."""
    disjoint: list[MaskedSpan] = []
    run: list[MaskedSpan] = []
    run_end = last_unit = 0
    for span in spans:
        start, end, kind = span
        if start >= run_end:
            disjoint += run if len(run) < 2 else _sweep_spans(run)
            run = []
        elif end <= run_end and _DEPTH_UNITS[kind] <= last_unit:
            continue  # the span that ends last contains this one, and takes precedence
        run.append(span)
        if end >= run_end:
            run_end, last_unit = end, _DEPTH_UNITS[kind]
    return disjoint + (run if len(run) < 2 else _sweep_spans(run))


def _sweep_spans(spans: list[MaskedSpan]) -> list[MaskedSpan]:
    """Cut a run of overlapping `spans` wherever the kind that applies changes."""
    events = [(start, _DEPTH_UNITS[kind]) for start, _, kind in spans]
    events += [(end, -_DEPTH_UNITS[kind]) for _, end, kind in spans]
    events.sort()
    pieces, depths, piece_start, kind_index = [], 0, 0, -1
    for offset, step in events:
        depths += step
        if (index := (depths.bit_length() - 1) // _DEPTH_BITS) != kind_index:
            if kind_index >= 0 and piece_start < offset:
                pieces.append(MaskedSpan(piece_start, offset, MASK_KINDS[kind_index]))
            piece_start, kind_index = offset, index
    return pieces


class _EditedTexts(Sequence[str]):
    """The input of `preprocessor`: the `rows` of `texts` after `edits`, evaluated lazily.

    If it only masks, earlier spans other than code are overwritten with line breaks.
    """

    def __init__(
        self,
        texts: Sequence[str],
        edits: Mapping[int, TextEdit],
        preprocessor: Preprocessor,
        rows: Sequence[int],
    ) -> None:
        self._texts, self._edits, self._preprocessor, self._rows = texts, edits, preprocessor, rows
        self._hides_spans = not getattr(preprocessor, "rewrites", True)
        self._cache: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _EditedTexts(self._texts, self._edits, self._preprocessor, self._rows[index])
        return self._get_text(self._rows[index])

    def __iter__(self) -> Iterator[str]:
        return map(self._get_text, self._rows)

    def _get_text(self, row: int) -> str:
        if (text := self._cache.get(row)) is None:
            text = self._cache[row] = self._build_text(row)
        return text

    def _build_text(self, row: int) -> str:
        edit = self._edits.get(row, NO_EDIT)
        text, pieces, offset = self._texts[row] if edit.text is None else edit.text, [], 0
        for start, end, kind in edit.spans if self._hides_spans else ():
            if kind != "code":
                pieces += [text[offset:start], "\n" * (end - start)]
                offset = end
        return "".join([*pieces, text[offset:]])


def _update_edits(
    edits: dict[int, TextEdit],
    name: str,
    preprocessor: Preprocessor,
    texts: Sequence[str],
    candidates: list[int],
    jobs: int | None = 1,
) -> None:
    """Run one preprocessor on `texts` after `edits`, and merge its output into `edits`."""
    triggers = getattr(preprocessor, "triggers", ())
    rows: Sequence[int] = sorted({*candidates, *edits}) if triggers else range(len(texts))
    inputs: Sequence[str] = _EditedTexts(texts, edits, preprocessor, rows)
    if triggers:
        inputs = list(inputs)
        is_match = match_literals(inputs, triggers, jobs).tolist()
        rows, inputs = list(compress(rows, is_match)), list(compress(inputs, is_match))

    def edit_block(start: int, stop: int) -> list[tuple[int, TextEdit]]:
        block_edits = check_edits(name, preprocessor.transform, inputs[start:stop])
        return [(rows[start + index], edit) for index, edit in block_edits.items()]

    # Rules hold the GIL. A preprocessor without triggers may run kernels on whole batches.
    for row, edit in chain(*map_blocks(edit_block, len(rows), 1 if triggers else jobs)):
        earlier = edits.get(row, NO_EDIT)
        text = texts[row] if earlier.text is None else earlier.text
        edits[row] = _combine_edits(earlier, edit, text)


def _find_candidates(
    texts: Sequence[str], preprocessors: Iterable[Preprocessor], jobs: int | None = 1
) -> list[int]:
    """Return the rows that contain any trigger. Clean text costs only this one scan."""
    triggers = [literal for item in preprocessors for literal in getattr(item, "triggers", ())]
    return np.flatnonzero(match_literals(texts, triggers, jobs)).tolist() if triggers else []


def _combine_edits(earlier: TextEdit, later: TextEdit, text: str) -> TextEdit:
    """Combine the edit that produced `text` with an edit of `text`.

    After a rewrite, an earlier span moves to the next occurrence of its text. If there is none, it
    is dropped.
    """
    if later.text is None:
        return TextEdit(earlier.text, merge_spans([*earlier.spans, *later.spans], text))
    spans, offset = list(later.spans), 0
    for span in earlier.spans:
        if (start := later.text.find(text[span.start : span.end], offset)) >= 0:
            offset = start + span.end - span.start
            spans.append(MaskedSpan(start, offset, span.kind))
    return TextEdit(later.text, merge_spans(spans, later.text))


def check_edits(name: str, transform: Any, texts: Sequence[str]) -> dict[int, TextEdit]:
    """Call a preprocessor's `transform`, and raise `PluginError` if its output is malformed."""
    edits = transform(texts) if len(texts) else {}
    if not isinstance(edits, Mapping):
        raise _create_error(name, f"a {type(edits).__name__}; expected a mapping from row to edit")
    checked = {}
    for row, edit in edits.items():
        if not (isinstance(row, int | np.integer) and 0 <= row < len(texts)):
            raise _create_error(name, f"the row {row!r} for {len(texts)} texts")
        if not isinstance(edit, TextEdit) or not isinstance(edit.text, str | None):
            raise _create_error(name, f"{edit!r:.60}; expected a TextEdit")
        text = texts[int(row)]
        length = len(text if edit.text is None else edit.text)
        spans = [span if type(span) is MaskedSpan else MaskedSpan(*span) for span in edit.spans]
        for span in spans:
            if not 0 <= span.start <= span.end <= length or span.kind not in MASK_KINDS:
                raise _create_error(name, f"{span} for a text of {length} characters")
        checked[int(row)] = TextEdit(None if edit.text == text else edit.text, spans)
    return checked


def _create_error(name: str, detail: str) -> PluginError:
    return PluginError(f"The preprocessor {name!r} returned {detail}. {_HINT}")
