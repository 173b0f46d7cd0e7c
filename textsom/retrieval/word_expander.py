"""Query expansion with each query term's neighbours on the word map."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from textsom.errors import InputError
from textsom.protocols import Corpus, Expansion, Query
from textsom.retrieval.context import SearchContext

NO_WORD_MAP_MESSAGE = (
    "This collection has no word map: it was built without one, or has fewer than two words. "
    "Create the maps with `textsom refit DIR`."
)


@dataclass(frozen=True)
class WordExpansionParameters:
    """Set by hand; the retrieval benchmark does not tune them.

    Attributes
    ----------
    max_query_terms : int
        Only the query terms with the lowest document frequencies are expanded.
    candidate_count : int
        The number of neighbours examined per query term.
    hit_count, min_matching_hits, min_lift : int
        On a context map, a neighbour must occur in at least `min_matching_hits` of the top
        `hit_count` hits, and in `min_lift` times as many as expected by chance.
    min_spelling_cosine : float
        On a spelling map, a neighbour must have at least this cosine similarity.
    """

    max_query_terms: int = 16
    candidate_count: int = 40
    hit_count: int = 10
    min_matching_hits: int = 2
    min_lift: int = 3
    min_spelling_cosine: float = 0.98


_PARAMETERS = WordExpansionParameters()


class WordExpander:
    """Adds each query term's nearest neighbours on the word map.

    Similar contexts also make *Monday* a neighbour of *Tuesday*, so on a context map a neighbour
    must be over-represented in the top hits. On a spelling map it must be nearly identical.

    Parameters
    ----------
    neighbours : int
        The maximum number of neighbours added per query term.
    weight : float
        From 0 to 1. A neighbour's query weight is `weight` times its cosine similarity.
    """

    needs_hits = True

    def __init__(self, neighbours: int = 3, weight: float = 0.3) -> None:
        if not (isinstance(neighbours, int) and neighbours >= 1 and 0 <= weight <= 1):
            raise InputError(
                "neighbours must be an integer >= 1 and weight a number from 0 to 1, "
                f"not {neighbours!r} and {weight!r}."
            )
        self.neighbours, self.weight = neighbours, weight

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        word_map, index = corpus.word_map, corpus.index
        if word_map is None:
            raise InputError(NO_WORD_MAP_MESSAGE)
        lexicon = SearchContext.from_corpus(corpus).lexicon
        hits = query.documents[: _PARAMETERS.hit_count]

        def accept_neighbour(term: str, cosine: float) -> bool:
            term_id = lexicon.get_term_id(term)
            if term_id < 0 or term in query.terms:
                return False
            if word_map.coding_name == "spelling":
                return cosine >= _PARAMETERS.min_spelling_cosine
            expected_count = len(hits) * index.document_frequencies[term_id] / index.count
            min_count = max(_PARAMETERS.min_matching_hits, _PARAMETERS.min_lift * expected_count)
            return bool(np.isin(hits, lexicon.get_postings(term_id)[0]).sum() >= min_count)

        terms = sorted(
            query.terms, key=lambda t: (index.document_frequencies[lexicon.get_term_id(t)], t)
        )
        added: dict[str, float] = {}
        for term in terms[: _PARAMETERS.max_query_terms]:
            neighbours = word_map.find_neighbors(term, _PARAMETERS.candidate_count)
            candidates = ((word_map.terms[row], cosine) for row, cosine in neighbours)
            accepted = (pair for pair in candidates if pair[1] > 0 and accept_neighbour(*pair))
            for neighbour, cosine in islice(accepted, self.neighbours):
                weight = self.weight * cosine * min(1.0, query.terms[term])
                added[neighbour] = max(added.get(neighbour, 0.0), weight)
        return Expansion(terms=added)
