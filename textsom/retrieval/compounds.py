"""Query-time compound matching with the index's terms as the dictionary.

*Drucker* matches *Farbdrucker* and *Druckertreiber*, and *Druckertreiber* matches its two parts.
A Finnish lemmatizer splits compounds itself, so only hyphenated words are extended there.
The index stores nothing for this, so added documents need no retraining.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from textsom.index.lexicon import Lexicon
from textsom.text.analyzer import Analyzer

_LINKING_ELEMENTS = ("", "s", "e", "n", "en", "er", "es")
_MAX_CACHED_WORDS = 10_000


@dataclass(frozen=True)
class CompoundParameters:
    """Set by hand; no benchmark tunes them.

    Attributes
    ----------
    min_part_length : int
        The length of the shortest part of a compound.
    distinctive_length : int
        A query term of this length also matches compounds whose other part is not a known term.
        A shorter one, such as *mat*, would match *format*.
    max_compound_count : int
        The compounds with the highest document frequencies are kept.
    max_word_length : int
        Longer words are not split.
    weight : float
        The query weight of a compound or a part, reduced if it is rarer than the query term.
    """

    min_part_length: int = 3
    distinctive_length: int = 5
    max_compound_count: int = 50
    max_word_length: int = 60
    weight: float = 0.5


_PARAMETERS = CompoundParameters()


class CompoundMatcher:
    """Finds the compounds and the parts of a query word in one language's `analyzer`."""

    def __init__(self, lexicon: Lexicon, analyzer: Analyzer) -> None:
        self._lexicon, self._analyzer = lexicon, analyzer
        self.match_word = lru_cache(_MAX_CACHED_WORDS)(self._match_word)

    def _match_word(self, word: str) -> tuple[dict[int, float], dict[int, float]]:
        """Return the query weights by term id of the compounds of `word`, and of its parts."""
        is_finnish = self._analyzer.language == "fi"
        term = "" if is_finnish and "-" not in word else self._stem_word(word)
        length = len(term)
        if not (
            term.isalpha() and _PARAMETERS.min_part_length <= length <= _PARAMETERS.max_word_length
        ):
            return {}, {}
        lexicon = self._lexicon
        frequencies = lexicon.index.document_frequencies
        matches = self._find_derivations(term) if is_finnish else self._find_compounds(term)
        compounds = sorted(set(matches), key=lambda t: (-frequencies[t], t))
        term_id = lexicon.get_term_id(term)

        def compute_weights(terms: list[int]) -> dict[int, float]:
            max_idf = lexicon.idf[term_id] if term_id >= 0 else np.inf
            weights = np.minimum(1, max_idf / lexicon.idf[terms]) * _PARAMETERS.weight
            return dict(zip(terms, weights.tolist(), strict=True))

        return (
            compute_weights(compounds[: _PARAMETERS.max_compound_count]),
            {} if is_finnish else compute_weights(self._split_word(word)),
        )

    def _find_derivations(self, term: str) -> Iterator[int]:
        """Yield the terms that continue `term`, as tasa-arvoinen continues tasa-arvo."""
        if len(term) > _PARAMETERS.distinctive_length:
            matches = self._lexicon.find_prefix_terms(term).tolist()
            yield from (match for match in matches if self._lexicon.index.terms[match].isalpha())

    def _find_compounds(self, term: str) -> Iterator[int]:
        """Yield the live terms that have `term` as their first or last part."""
        terms = self._lexicon.index.terms
        for match in self._lexicon.find_prefix_terms(term).tolist():
            rest = terms[match][len(term) :]
            heads = [rest[len(link) :] for link in _LINKING_ELEMENTS if rest.startswith(link)]
            if self._is_other_part(term, rest, heads):
                yield match
        for match in self._find_suffix_terms(term):
            rest = terms[match][: -len(term)]
            modifiers = [rest.removesuffix(link) for link in _LINKING_ELEMENTS]
            if self._is_other_part(term, rest, modifiers):
                yield match

    def _is_other_part(self, term: str, rest: str, readings: list[str]) -> bool:
        """Return whether `rest`, which is one of `readings` plus a link, is a word and no affix."""
        if not rest.isalpha() or rest in self._analyzer.stop_words:
            return False
        if len(term) >= _PARAMETERS.distinctive_length and len(rest) > _PARAMETERS.min_part_length:
            return True
        return any(self._find_part(reading) >= 0 for reading in readings)

    def _find_suffix_terms(self, suffix: str) -> Iterator[int]:
        index, key, offset = self._lexicon.index, suffix.encode(), -1
        while (offset := self._term_bytes.find(key, offset + 1)) >= 0:
            term = int(index.terms.starts.searchsorted(offset, "right")) - 1
            is_suffix = index.terms.starts[term + 1] == offset + len(key)
            if is_suffix and index.document_frequencies[term]:
                yield term

    @cached_property
    def _term_bytes(self) -> bytes:
        return self._lexicon.index.terms.data.tobytes()

    def _split_word(self, word: str) -> list[int]:
        """Split `word` into the two terms with the highest product of frequencies, if any.

        This is the frequency-based method of Koehn and Knight (2003), restricted to two parts.
        """
        frequencies = self._lexicon.index.document_frequencies
        splits = [
            (int(frequencies[modifier]) * int(frequencies[head]), modifier, head)
            for offset in range(_PARAMETERS.min_part_length, len(word))
            if (head := self._find_part(word[offset:])) >= 0
            for link in _LINKING_ELEMENTS
            if (modifier := self._find_part(word[:offset].removesuffix(link))) >= 0
        ]
        if not splits:
            return []
        product, *parts = max(splits)
        term = self._lexicon.get_term_id(self._stem_word(word))
        return parts if term < 0 or product >= int(frequencies[term]) ** 2 else []

    def _find_part(self, part: str) -> int:
        """Return the term id of a possible part of a compound, or -1."""
        if len(part) < _PARAMETERS.min_part_length or part in self._analyzer.stop_words:
            return -1
        term = self._stem_word(part)
        return self._lexicon.get_term_id(term) if len(term) >= _PARAMETERS.min_part_length else -1

    def _stem_word(self, word: str) -> str:
        words = self._analyzer.analyze_words(word)
        return words[0].term if len(words) == 1 else word
