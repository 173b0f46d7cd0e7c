"""Phrase extraction: kernels that convert a set's top terms to words and phrases of its texts.

A keyword record has `FIELD_COUNT` integers: up to three word ids padded with -1, the single word
to fall back on if the phrase is rejected, and two documents that contain the keyword.
"""

from typing import NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.labels.parameters import KeywordParameters

MAX_PHRASE_LENGTH = 3
FALLBACK_WORD, FIRST_DOCUMENT, LAST_DOCUMENT, FIELD_COUNT = range(
    MAX_PHRASE_LENGTH, MAX_PHRASE_LENGTH + 4
)
FIRST_LETTER_BYTE = ord("A")
"""Lower UTF-8 bytes are digits and punctuation."""
_MAX_OCCURRENCES = 32
"""The size of the sample of a term's occurrences that determines its phrase and surface form."""
_SHINGLE_LENGTH = 7
"""A repeated run of this many words, or one fewer at a field boundary, is a quotation."""
_PLURAL_SUFFIX = ord("s")
_PHRASE_WINDOWS = ((-1, 0), (0, 1), (-2, 0), (-1, 1), (0, 2))
"""The offsets of a candidate phrase's first and last token from the term."""
_POSITION, _FIELD_START, _FIELD_STOP, _DOCUMENT = range(4)
"""The columns of an occurrence: its token index, the bounds of its title or body, its document."""


class StreamArrays(NamedTuple):
    """A token stream and its word attributes, in a form that kernels accept.

    `negations` is a mask over words. `truecased` and `term_words` are `SurfaceForms.by_word` and
    `SurfaceForms.by_term`. `term_data` and `term_starts` are the terms' UTF-8 bytes and offsets.
    """

    tokens: np.ndarray
    starts: np.ndarray
    title_lengths: np.ndarray
    word_terms: np.ndarray
    word_stops: np.ndarray
    negations: np.ndarray
    truecased: np.ndarray
    term_words: np.ndarray
    term_data: np.ndarray
    term_starts: np.ndarray


@kernel
def extract_phrases(
    stream: StreamArrays,
    set_starts: np.ndarray,
    documents: np.ndarray,
    terms: np.ndarray,
    support: np.ndarray,
    token_budget: int,
    parameters: KeywordParameters,
    out: np.ndarray,
) -> None:
    """Convert each set's candidate terms to keyword records, in rank order.

    The first pass skips terms that occur in only one document or only in a quotation. A second
    pass accepts them while the set has fewer than `parameters.min_keywords`.

    Parameters
    ----------
    stream : StreamArrays
    set_starts, documents : ndarray
        A ragged array of each set's documents.
    terms : ndarray of shape (set_count, candidate_count)
        Candidate term ids, best first, padded with -1.
    support : ndarray of shape (set_count, candidate_count)
        The number of the set's documents that contain each candidate.
    token_budget : int
        The approximate maximum number of tokens to scan per set.
    parameters : KeywordParameters
    out : ndarray of shape (set_count, max_keywords, FIELD_COUNT)
        Receives the records. It must be filled with -1.
    """
    term_ranks = np.full(len(stream.term_words), -1, np.int8)
    samples = np.empty((terms.shape[1], _MAX_OCCURRENCES, 4), np.int64)
    sample_sizes, keys = np.empty(terms.shape[1], np.int64), np.empty(_MAX_OCCURRENCES, np.int64)
    shingles = np.empty((_MAX_OCCURRENCES, 3), np.int64)
    slot_support, keyword = np.empty(out.shape[1], np.int64), np.empty(FIELD_COUNT, np.int32)
    for set_id in range(len(out)):
        set_documents = documents[set_starts[set_id] : set_starts[set_id + 1]]
        _sample_occurrences(
            stream,
            set_documents,
            terms[set_id],
            token_budget,
            parameters.occurrences_per_document,
            term_ranks,
            samples,
            sample_sizes,
        )
        term_count = np.int64(0)
        while term_count < terms.shape[1] and terms[set_id, term_count] >= 0:
            term_count += 1
        keyword_count = np.int64(0)
        for step in range(2 * term_count):
            rank, is_fallback = step % term_count, step >= term_count
            if keyword_count == out.shape[1] or (
                is_fallback and keyword_count >= parameters.min_keywords
            ):
                break
            term, term_support = terms[set_id, rank], support[set_id, rank]
            if _find_keyword_with_term(stream, out[set_id], keyword_count, term) >= 0:
                continue
            sampled_count = sample_sizes[rank]
            sample_sizes[rank] = _drop_quotations(stream, samples[rank, :sampled_count], shingles)
            occurrences = samples[rank, : sample_sizes[rank]]
            is_quote = (
                sampled_count > len(occurrences)
                and occurrences[0, _DOCUMENT] == occurrences[-1, _DOCUMENT]
            )
            is_unsupported = term_support < 2 <= len(set_documents) or (
                is_quote and 2 * term_support <= len(set_documents)
            )
            if is_unsupported and not is_fallback:
                continue
            proportion = _select_phrase(
                stream, occurrences, len(set_documents), parameters, keys, keyword
            )
            slot = (
                _find_phrase_slot(stream, out[set_id], keyword_count, keyword)
                if proportion > 0
                else -1
            )
            # A phrase replaces a selected word only if it has a quarter of that word's support.
            if 0 <= slot < keyword_count and 4 * proportion * term_support < slot_support[slot]:
                slot = -1
            word = _select_word(stream, occurrences, term, keys)
            keyword[FALLBACK_WORD] = out[set_id, slot, 0] if 0 <= slot < keyword_count else word
            if slot < 0:
                if stream.negations[word] and not is_fallback:
                    continue
                slot, keyword[0], keyword[1], keyword[2] = keyword_count, word, -1, -1
                _record_documents(set_documents[0], occurrences, keyword)
            for i in range(FIELD_COUNT):
                out[set_id, slot, i] = keyword[i]
            if slot == keyword_count:
                slot_support[slot] = term_support
                keyword_count += 1


@kernel(inline="always")
def _record_documents(fallback: int, occurrences: np.ndarray, keyword: np.ndarray) -> None:
    """Record a single word's documents; use `fallback` if the sample has no occurrence."""
    keyword[FIRST_DOCUMENT] = occurrences[0, _DOCUMENT] if len(occurrences) else fallback
    keyword[LAST_DOCUMENT] = occurrences[-1, _DOCUMENT] if len(occurrences) else fallback


@kernel
def _sample_occurrences(
    stream: StreamArrays,
    documents: np.ndarray,
    terms: np.ndarray,
    token_budget: int,
    occurrences_per_document: int,
    term_ranks: np.ndarray,
    samples: np.ndarray,
    sample_sizes: np.ndarray,
) -> None:
    """Collect each term's first occurrences in `samples`, scanning about `token_budget` tokens."""
    tokens, word_terms = stream.tokens, stream.word_terms
    for rank in range(len(terms)):
        sample_sizes[rank] = 0
        if terms[rank] >= 0:
            term_ranks[terms[rank]] = rank
    max_tokens = max(token_budget // 8, token_budget // max(1, len(documents)))
    quota = max(occurrences_per_document, _MAX_OCCURRENCES // (2 * max(1, len(documents))))
    for document in documents:
        start, stop = stream.starts[document], stream.starts[document + 1]
        body_start, scan_stop = (
            start + stream.title_lengths[document],
            min(stop, start + max_tokens),
        )
        for token in range(np.uint64(start), np.uint64(scan_stop)):
            rank = term_ranks[np.uint32(word_terms[np.uint32(tokens[token])])]
            if (
                rank < 0
                or sample_sizes[rank] == _MAX_OCCURRENCES
                or stream.word_stops[tokens[token]]
            ):
                continue
            size, position = sample_sizes[rank], np.int64(token)
            if size < quota or samples[rank, size - quota, _DOCUMENT] != document:
                samples[rank, size, _POSITION], samples[rank, size, _DOCUMENT] = position, document
                samples[rank, size, _FIELD_START] = start if position < body_start else body_start
                samples[rank, size, _FIELD_STOP] = body_start if position < body_start else stop
                sample_sizes[rank] += 1
        token_budget -= scan_stop - start
        if token_budget <= 0:
            break
    for term in terms:
        if term >= 0:
            term_ranks[term] = -1


@kernel
def _drop_quotations(stream: StreamArrays, occurrences: np.ndarray, shingles: np.ndarray) -> int:
    """Compact `occurrences` in place to one per repeated passage, and return the new length.

    Occurrences are duplicates if the shingles that start, center or end on them are equal.
    Quotations, signatures and templates are not independent evidence.
    """
    unique_count = 0
    for i in range(len(occurrences)):
        is_new = True
        for alignment in range(3):
            start = occurrences[i, _POSITION] - alignment * (_SHINGLE_LENGTH // 2)
            first, last = (
                max(start, occurrences[i, _FIELD_START]),
                min(start + _SHINGLE_LENGTH, occurrences[i, _FIELD_STOP]) - 1,
            )
            key = _hash_span(stream.tokens, stream.word_terms, first, last)
            shingles[unique_count, alignment] = key
            for j in range(unique_count if last - first >= _SHINGLE_LENGTH - 2 else 0):
                is_new &= shingles[j, alignment] != key
        if is_new:
            for field in range(4):
                occurrences[unique_count, field] = occurrences[i, field]
            unique_count += 1
    return unique_count


@kernel(inline="always")
def _find_mode(keys: np.ndarray, size: int) -> tuple[int, int, int]:
    """Return the first index, last index and count of the mode of the nonzero ``keys[:size]``."""
    first, last, max_count = 0, 0, 0
    for i in range(size):
        if keys[i] != 0 and size - i > max_count:
            count, end = 0, i
            for j in range(i, size):
                if keys[j] == keys[i]:
                    count, end = count + 1, j
            if count > max_count:
                first, last, max_count = i, end, count
    return first, last, max_count


@kernel(inline="always")
def _hash_span(tokens: np.ndarray, word_values: np.ndarray, first: int, last: int) -> int:
    """Hash the `word_values` of the tokens from `first` to `last` inclusive."""
    key = 0
    for position in range(first, last + 1):
        key = (key + word_values[tokens[position]] + 1) * 0x2545F4914F6CDD1D
    return key


@kernel
def _select_phrase(
    stream: StreamArrays,
    occurrences: np.ndarray,
    set_size: int,
    parameters: KeywordParameters,
    keys: np.ndarray,
    keyword: np.ndarray,
) -> float:
    """Write the term's dominant phrase to `keyword`; return its proportion of occurrences, or 0.

    The stream has no punctuation, so a phrase must recur unless it starts with a negation.
    """
    tokens, stops, negations, sample_size = (
        stream.tokens,
        stream.word_stops,
        stream.negations,
        len(occurrences),
    )
    best_score, proportion = 0.0, 0.0
    for first_offset, last_offset in _PHRASE_WINDOWS:
        for i in range(sample_size):
            first, last = (
                occurrences[i, _POSITION] + first_offset,
                occurrences[i, _POSITION] + last_offset,
            )
            is_in_field = (
                first >= occurrences[i, _FIELD_START] and last < occurrences[i, _FIELD_STOP]
            )
            keys[i] = 0
            if is_in_field and not (
                stops[tokens[first]] or stops[tokens[last]] or negations[tokens[last]]
            ):
                is_repetition = stream.word_terms[tokens[first]] == stream.word_terms[tokens[last]]
                keys[i] = 0 if is_repetition else _hash_span(tokens, stream.word_terms, first, last)
        i, j, count = _find_mode(keys, sample_size)
        if count == 0:
            continue
        recurs = occurrences[i, _DOCUMENT] != occurrences[j, _DOCUMENT] or (
            set_size == 1 and count > 1
        )
        start, is_trigram = occurrences[i, _POSITION] + first_offset, last_offset - first_offset > 1
        score = count * (1.0 + parameters.trigram_bonus * is_trigram * recurs)
        if negations[tokens[start]]:
            score *= 2 * (2 * count >= sample_size or (first_offset == 0 and recurs))
        elif is_trigram and stops[tokens[start + 1]]:
            score *= recurs and count >= parameters.min_phrase_proportion * sample_size + 2.5
        else:
            score *= (
                recurs
                and count >= parameters.min_phrase_proportion * sample_size + 1 / 2 + is_trigram
            )
        if score > best_score:
            best_score, proportion = score, count / sample_size
            _write_phrase(stream, occurrences, keys, keys[i], first_offset, last_offset, keyword)
    return proportion


@kernel(inline="always")
def _write_phrase(
    stream: StreamArrays,
    occurrences: np.ndarray,
    keys: np.ndarray,
    key: int,
    first_offset: int,
    last_offset: int,
    keyword: np.ndarray,
) -> None:
    """Write the most frequent surface form of the phrase with hash `key` to `keyword`."""
    for i in range(len(occurrences)):
        position = occurrences[i, _POSITION]
        keys[i] = (
            _hash_span(
                stream.tokens, stream.truecased, position + first_offset, position + last_offset
            )
            if keys[i] == key
            else 0
        )
    first, last, _ = _find_mode(keys, len(occurrences))
    keyword[FIRST_DOCUMENT], keyword[LAST_DOCUMENT] = (
        occurrences[first, _DOCUMENT],
        occurrences[last, _DOCUMENT],
    )
    start = occurrences[first, _POSITION] + first_offset
    for i in range(MAX_PHRASE_LENGTH):
        keyword[i] = stream.tokens[start + i] if i <= last_offset - first_offset else -1


@kernel
def _select_word(
    stream: StreamArrays, occurrences: np.ndarray, term: int, keys: np.ndarray
) -> np.int64:
    """Return the term's global surface form, unless another is twice as frequent in this set."""
    global_form_count = 0
    for i in range(len(occurrences)):
        keys[i] = stream.truecased[stream.tokens[occurrences[i, _POSITION]]] + 1
        global_form_count += keys[i] - 1 == stream.term_words[term]
    i, _, count = _find_mode(keys, len(occurrences))
    return (
        keys[i] - 1 if count >= max(1, 2 * global_form_count) else np.int64(stream.term_words[term])
    )


@kernel
def _find_phrase_slot(
    stream: StreamArrays, keywords: np.ndarray, keyword_count: int, phrase: np.ndarray
) -> int:
    """Return the slot for `phrase`: a new one, that of a single word in it, or -1 if redundant."""
    slot = keyword_count
    for i in range(MAX_PHRASE_LENGTH):
        word = phrase[i]
        if word < 0 or stream.word_stops[word] or stream.negations[word]:
            continue
        match = _find_keyword_with_term(stream, keywords, keyword_count, stream.word_terms[word])
        if match < 0 or (stream.negations[phrase[0]] and not stream.negations[keywords[match, 0]]):
            continue  # "not like" does not duplicate "like"
        if slot < keyword_count or keywords[match, 1] >= 0:
            return -1
        slot = match
    return slot


@kernel
def _find_keyword_with_term(
    stream: StreamArrays, keywords: np.ndarray, keyword_count: int, term: int
) -> int:
    """Return the slot of the keyword that contains `term` or a variant of it, or -1."""
    for slot in range(keyword_count):
        for i in range(MAX_PHRASE_LENGTH):
            word = keywords[slot, i]
            if word < 0 or stream.word_stops[word]:
                continue
            if _are_variants(stream.term_data, stream.term_starts, stream.word_terms[word], term):
                return slot
    return -1


@kernel(inline="always")
def _are_variants(data: np.ndarray, starts: np.ndarray, a: int, b: int) -> bool:
    """Return whether terms `a` and `b` differ only in a suffix, as Israel and Israeli do.

    The common prefix must have at least four letters and 70% of the shorter term's bytes. A plural
    s counts as a letter (GPU, GPUs). A digit or punctuation in the prefix requires equality.
    """
    if starts[a + 1] - starts[a] > starts[b + 1] - starts[b]:
        a, b = b, a
    min_length = starts[a + 1] - starts[a]
    prefix_length, letter_count = 0, 0
    while (
        prefix_length < min_length
        and data[starts[a] + prefix_length] == data[starts[b] + prefix_length]
    ):
        byte = data[starts[a] + prefix_length]
        if byte < FIRST_LETTER_BYTE:
            return a == b
        letter_count += (byte & 0xC0) != 0x80
        prefix_length += 1
    if (
        prefix_length == min_length == starts[b + 1] - starts[b] - 1
        and data[starts[b] + prefix_length] == _PLURAL_SUFFIX
    ):
        letter_count += 1
    return a == b or (letter_count >= 4 and 10 * prefix_length >= 7 * min_length)
