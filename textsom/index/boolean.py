"""Boolean retrieval: evaluates a query in Whoosh's syntax to a document mask."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from textsom.index.fuzzy_matching import FuzzyMatcher, match_wildcard
from textsom.index.lexicon import Lexicon
from textsom.index.query_parser import Node, QuerySyntaxError, parse_query
from textsom.kernels.compilation import kernel
from textsom.text.analyzer import Analyzer, Word
from textsom.text.normalization import fold_case, normalize_word

MAX_MATCHED_TERMS = 5_000
"""Maximum number of terms that the wildcard and fuzzy clauses of one query expand to."""
MAX_SCANS = 200
"""Maximum number of wildcard, fuzzy and phrase clauses; each scans the vocabulary or documents."""
MAX_PATTERN_LENGTH = 200
MAX_PHRASE_WORDS, MAX_PHRASE_PASSES = 300_000_000, 5
"""Phrase matching may scan this many tokens, or the collection this many times if that is more."""
_MAX_BOOST = 1e6
_MAX_HYPHENATED_PHRASE_LENGTH = 8


class BooleanQuery:
    """A parsed and evaluated Boolean query.

    Attributes
    ----------
    mask : ndarray of shape (index.size,), bool
        The live documents that match.
    weights : dict of int to float
        The weights of the term ids that rank the matches.
    words : list of Word
        The words of the scoring word and phrase clauses, which excludes negated ones.

    Raises
    ------
    QuerySyntaxError
        If `query` is malformed or exceeds a limit of this module.
    """

    def __init__(
        self, query: str, lexicon: Lexicon, analyzer: Analyzer, matcher: FuzzyMatcher
    ) -> None:
        self._query, self._lexicon, self._analyzer, self._matcher = (
            query,
            lexicon,
            analyzer,
            matcher,
        )
        self._index = lexicon.index
        self._expanded_term_count = 0
        token_count = sum(len(segment.stream.tokens) for segment in self._index.segments)
        self._token_budget = max(MAX_PHRASE_WORDS, MAX_PHRASE_PASSES * token_count)
        self.weights: dict[int, float] = {}
        self.words: list[Word] = []
        tree = parse_query(query)
        self._check_scan_limits(tree, Counter())
        mask = self._evaluate(tree, 1.0)
        self.mask = np.zeros(self._index.size, bool) if mask is None else mask

    def _check_scan_limits(self, node: Node, clause_counts: Counter[str]) -> None:
        if node.kind in ("pattern", "fuzzy") and len(node.text) > MAX_PATTERN_LENGTH:
            raise self._build_error(
                node, f"a wildcard or fuzzy word is limited to {MAX_PATTERN_LENGTH} characters."
            )
        clause_counts[node.kind] += 1
        if clause_counts["pattern"] + clause_counts["fuzzy"] + clause_counts["phrase"] > MAX_SCANS:
            problem = (
                f"the limit is {MAX_SCANS} wildcard, fuzzy and phrase clauses. Split the query."
            )
            raise self._build_error(node, problem)
        for child in node.children:
            self._check_scan_limits(child, clause_counts)

    def _build_error(self, node: Node, problem: str) -> QuerySyntaxError:
        return QuerySyntaxError(self._query, node.position, problem)

    def _evaluate(self, node: Node, weight: float) -> np.ndarray | None:
        """Return the clause's mask, or None to ignore a clause without words, such as a dash."""
        weight = min(weight * node.boost, _MAX_BOOST)
        if node.kind == "every":
            return self._index.live
        if node.kind == "NOT":
            mask = self._evaluate(node.children[0], 0.0)
            return None if mask is None else self._index.live & ~mask
        if node.kind.isupper():
            return self._evaluate_operator(node, weight)
        if node.field == "id":
            return self._match_ids(node)
        return (
            self._match_words(node, weight)
            if node.kind in ("word", "phrase")
            else self._match_multi_term(node, weight)
        )

    def _evaluate_operator(self, node: Node, weight: float) -> np.ndarray | None:
        combined = None
        for child_index, child in enumerate(node.children):
            is_scoring = child_index == 0 or node.kind not in ("ANDNOT", "REQUIRE")
            mask = self._evaluate(child, weight if is_scoring else 0.0)
            if mask is None:
                continue
            if child_index and node.kind == "ANDNOT":
                mask = self._index.live & ~mask
            if combined is None:
                combined = mask
            elif node.kind != "ANDMAYBE":
                combined = combined | mask if node.kind == "OR" else combined & mask
        return combined

    def _match_ids(self, node: Node) -> np.ndarray:
        index = self._index
        if node.kind == "pattern":
            docs = index.live_docs[match_wildcard(node.text, index.get_ids(index.live_docs))]
        else:
            docs = index.find_documents([node.text])
        mask = np.zeros(index.size, bool)
        mask[docs[docs >= 0]] = True
        return mask

    def _match_words(self, node: Node, weight: float) -> np.ndarray | None:
        words, titles_only = self._analyzer.analyze_words(node.text), node.field == "title"
        if not words:
            return None
        if weight:
            self.words += words
        lexicon = self._lexicon
        term_sets = [lexicon.find_word_terms(word) for word in words]
        if all(term_sets):
            pairs = zip(term_sets, words, strict=True)
            scoring_sets = [terms for terms, word in pairs if not word.is_stop_word] or term_sets
            self._add_scoring_terms([t for terms in scoring_sets for t in sorted(terms)], weight)
        if node.kind == "phrase" and len(words) > 1:
            mask = np.zeros(self._index.size, bool)
            for phrase in self._list_phrase_spellings(node.text):
                mask |= self._match_term_sequence(node, phrase)
            return mask
        mask = self._index.live.copy()
        for terms in set(map(frozenset, term_sets)):
            mask &= lexicon.match_any(terms, titles_only)
        return mask

    def _list_phrase_spellings(self, text: str) -> set[tuple[int, ...]]:
        """Return the term ids of the phrase in each language, also with any words hyphenated."""
        spellings = set()
        for analyzer in self._analyzer.analyzers:
            words = analyzer.analyze_words(text)
            terms = [self._lexicon.get_term_id(word.term) for word in words]
            spellings.add(tuple(terms))
            is_short = len(words) <= _MAX_HYPHENATED_PHRASE_LENGTH
            for first, stop in combinations(range(len(words) + 1 if is_short else 0), 2):
                joined = analyzer.analyze_words("-".join(word.word for word in words[first:stop]))
                if len(joined) == 1 and analyzer.filters:
                    term = self._lexicon.get_term_id(joined[0].term)
                    spellings.add((*terms[:first], term, *terms[stop:]))
        return {terms for terms in spellings if min(terms, default=-1) >= 0}

    def _match_term_sequence(self, node: Node, terms: Sequence[int]) -> np.ndarray:
        lexicon, mask = self._lexicon, self._index.live.copy()
        first, *others = sorted(set(terms), key=self._index.document_frequencies.item)
        if node.field == "title":
            for term in (first, *others):
                mask &= lexicon.match_any([term], titles_only=True)
        else:  # probing spares reading the postings of stop words
            docs = lexicon.get_postings(first)[0]
            for term in others:
                docs = docs[lexicon.get_term_frequencies(np.array([term]), docs)[:, 0] > 0]
            mask[:] = False
            mask[docs] = True
        if len(terms) > 1:
            self._filter_by_phrase(node, mask, list(terms))
        return mask

    def _match_multi_term(self, node: Node, weight: float) -> np.ndarray:
        text = fold_case(normalize_word(node.text))
        terms = (
            self._matcher.find_wildcard_terms(text)
            if node.kind == "pattern"
            else self._find_fuzzy_terms(node, text)
        )
        self._expanded_term_count += len(terms)
        if self._expanded_term_count > MAX_MATCHED_TERMS:
            raise self._build_error(
                node,
                f"this clause matches {len(terms):,} terms, and the limit per query is "
                f"{MAX_MATCHED_TERMS:,}. Use a more specific pattern.",
            )
        self._add_scoring_terms(sorted(terms), weight)
        return self._lexicon.match_any(terms, node.field == "title")

    def _find_fuzzy_terms(self, node: Node, text: str) -> set[int]:
        words = self._analyzer.analyze_words(text)
        term = words[0].term if len(words) == 1 else text
        matches = [
            *self._matcher.find_similar_words(text, node.distance),
            *self._matcher.find_similar_terms(term, node.distance),
        ]
        prefixes = text[: node.prefix], term[: node.prefix]
        return {match.term for match in matches if match.spelling.startswith(prefixes)}

    def _add_scoring_terms(self, terms: Sequence[int], weight: float) -> None:
        for term in terms if weight else ():
            self.weights[term] = self.weights.get(term, 0.0) + weight

    def _filter_by_phrase(self, node: Node, mask: np.ndarray, terms: list[int]) -> None:
        """Clear the documents of `mask` in which `terms` do not form the phrase."""
        index = self._index
        for segment, offset, to_local in zip(
            index.segments, index.offsets, index.to_local, strict=False
        ):
            stream, docs = segment.stream, np.flatnonzero(mask[offset : offset + len(segment)])
            self._token_budget -= int((stream.starts[docs + 1] - stream.starts[docs]).sum())
            if self._token_budget < 0:
                raise self._build_error(
                    node, "phrases of frequent words exceed the token scan limit. Split the query."
                )
            if len(docs):
                is_phrase_term, is_match = (
                    np.zeros(len(stream.terms), bool),
                    np.zeros(len(docs), bool),
                )
                is_phrase_term[to_local[terms]] = True
                stream_arrays = (
                    stream.decode_documents(docs),
                    stream.starts,
                    stream.title_lengths,
                    stream.word_terms,
                )
                field_count = 1 if node.field == "title" else 2
                _match_phrase(
                    stream_arrays,
                    docs,
                    to_local[terms],
                    is_phrase_term,
                    node.distance,
                    field_count,
                    is_match,
                )
                mask[offset + docs] = is_match


@kernel
def _match_phrase(
    stream_arrays: tuple,
    docs: np.ndarray,
    terms: np.ndarray,
    is_phrase_term: np.ndarray,
    slop: int,
    field_count: int,
    is_match: np.ndarray,
) -> None:
    """Set `is_match` for the `docs` that contain `terms` in order, at most `slop` positions apart.

    A match lies within the title or, if `field_count` is 2, within the body. `ends[i]` is the last
    position at which the phrase has matched up to term i.
    """
    tokens, starts, title_lengths, word_terms = stream_arrays
    ends = np.empty(len(terms), np.int64)
    for row in range(len(docs)):
        doc = docs[row]
        body_start = starts[doc] + title_lengths[doc]
        for field in range(field_count):
            position, end = (body_start, starts[doc + 1]) if field else (starts[doc], body_start)
            matched = 0
            while position < end and matched < len(terms):
                term = word_terms[np.uint32(tokens[np.uint64(position)])]
                if is_phrase_term[np.uint32(term)]:
                    for i in range(matched, -1, -1):
                        if terms[i] == term and (i == 0 or position - ends[i - 1] <= slop):
                            ends[i], matched = position, max(matched, i + 1)
                position += 1
            if matched == len(terms):
                is_match[row] = True
