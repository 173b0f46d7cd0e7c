"""Learning which repeated passages of a corpus are boilerplate.

A *unit* is a line, a field label, a clause or a shingle (a fixed number of consecutive words). A
unit that several texts share is a candidate. Content repeats too, so each occurrence of a candidate
is judged by its context, and a unit is boilerplate if most of its occurrences are. An occurrence is
not boilerplate if it is its text's only content, an error message, or a phrase within a sentence.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from textsom.kernels.string_arrays import compute_row_starts, sort_unique
from textsom.preprocessors import formulas
from textsom.preprocessors.frame_words import is_capitalized, learn_frame_words
from textsom.preprocessors.shingles import (
    CLAUSE,
    DOCUMENT,
    LINE,
    NUMBER_HASH,
    HashedWords,
    Ranges,
    match_hashes,
)


@dataclass(frozen=True)
class BoilerplateParameters:
    """Set by hand, with GitHub issues, synthetic noise and the clean benchmark corpora in view.

    Attributes
    ----------
    min_documents : int
        The number of distinct texts that must share a unit.
    shingle_words : int
        The length of a shingle. Shingles find passages whose line breaks are lost.
    long_passage_words : int
        A verbatim passage of this length needs no other evidence.
    max_phrase_words : int
        A common passage of at most this length is content, unless it consists of whole clauses.
    max_frequency_ratio : float
        A shingle is ignored if an overlapping one is this many times as frequent, because it joins
        a passage to the neighbouring content.
    min_own_words : int
        A text with fewer words outside candidates consists of repeated content.
    common_share : float
        A clause or a label in this share of the texts needs no line of its own. Such a unit is
        masked even within code.
    ubiquitous_share : float
        A unit in this share of the texts is boilerplate in any context.
    min_bound_share : float
        A word is bound, like a name in a signature, if this share of its uses is in candidates.
    max_message_words : int
        The maximum length of an error message.
    max_value_words : int
        A field whose values are nearly always this short is metadata, such as a version.
    min_affected_share : float
        If a smaller share of the texts has boilerplate, none is masked, which saves a scan.
    """

    min_documents: int = 5
    shingle_words: int = 5
    long_passage_words: int = 12
    max_phrase_words: int = 7
    max_frequency_ratio: float = 3.0
    min_own_words: int = 2
    common_share: float = 0.15
    ubiquitous_share: float = 0.6
    min_bound_share: float = 0.9
    max_message_words: int = 40
    max_value_words: int = 4
    min_affected_share: float = 0.02


PARAMETERS = BoilerplateParameters()

# Matched in lower case. `re` skips quickly over alternatives that start with a literal.
_ERROR_WORDING = re.compile(
    r"error(?<!in error)|exception|fail(?:ed|ure|s)\b|fatal|cannot(?<!\wcannot)|can't"
    r"|could ?n[o']t|unable to|denied|refused|timed out|not (?:be )?found|invalid|expired"
    r"|unavailable|not respond|no such|virhe|epäonnistu|ei voi|ei onnistu|ei löy"
    r"|fel(?<!\wfel)(?:kod|meddelande)?\b|misslycka|kunde inte|kan inte|gick inte"
)
_ERROR_CODE = re.compile(r"0x(?<!\w0x)[0-9A-Fa-f]{4}|[A-Z](?<!\w.)[A-Z]{1,4}-\d{4,5}:")
_TEMPLATE_WORDING = re.compile(
    r"(?im)^\W*(?:#|error (?:messages?|logs?|output)\W*$)|\?\W*\Z"
    r"|\b(?:describe|paste|provide\b|include\b|attach\b|recipient|sender|liabil|I (?:have|checked))"
)
_MESSAGE_INTRODUCTION = re.compile(
    r"(?i)(?:error|message|says|said|shows|saying|get|got|see|virhe\w*|ilmoitu\w+|meddelande\w*)"
    r"(?::\s*[\"“”']?|\s+[\"“”'])\Z"
)


def list_units(words: HashedWords) -> dict[str, Ranges]:
    """Return the units of each type. A whole text is not a line or a clause."""
    lines, clauses = words.split_at(LINE), words.split_at(CLAUSE)
    return {
        "lines": lines.select(~_is_whole_text(words, lines)),
        "labels": words.list_labels(),
        "clauses": clauses.select(~_is_whole_text(words, clauses)),
        "shingles": words.list_shingles(PARAMETERS.shingle_words),
    }


def list_field_values(words: HashedWords) -> Ranges:
    """Return the rest of each line that has a label, with the hash of the label."""
    labels, line_ends = words.list_labels(), np.flatnonzero(words.boundaries >= LINE)
    return Ranges(labels.ends, line_ends[line_ends.searchsorted(labels.ends)], labels.hashes)


def learn_boilerplate(words: HashedWords, min_documents: int) -> dict[str, np.ndarray]:
    """Learn the boilerplate of a sample of distinct texts.

    Parameters
    ----------
    words : HashedWords
        The sample.
    min_documents : int
        The number of texts that must share a unit.

    Returns
    -------
    dict of str to ndarray
        Sorted hashes: the boilerplate of each unit type, the "common" ones among them, single
        "words", "formulas", and the labels of metadata "fields".
        Empty if almost no text has boilerplate.
    """
    text_count = len(words.texts)
    candidates, shares = _find_candidates(words, min_documents)
    is_framing = _find_framing_words(words, candidates, shares, min_documents)
    framing_counts = compute_row_starts(is_framing)
    learned, common, is_masked = {}, [], np.zeros(len(words), bool)
    for name, units in candidates.items():
        votes = framing_counts[units.ends] - framing_counts[units.starts] == units.lengths
        is_learned = _average_by_hash(units.hashes, votes) > 0.5
        is_learned |= shares[name] >= PARAMETERS.ubiquitous_share
        if name == "clauses":
            is_learned &= shares[name] >= PARAMETERS.common_share
        learned[name] = sort_unique(units.hashes[is_learned])
        common.append(units.hashes[is_learned & (shares[name] >= PARAMETERS.common_share / 3)])
        is_masked |= words.cover(units.starts[is_learned], units.ends[is_learned])
    phrases = _find_formulas(words, is_masked, candidates["shingles"], min_documents)
    learned["formulas"] = sort_unique(phrases.hashes)
    is_masked |= words.cover(phrases.starts, phrases.ends)
    learned["words"] = learn_frame_words(words, is_masked, min_documents)
    is_masked |= match_hashes(words.hashes, learned["words"])
    if len(sort_unique(words.documents[is_masked])) <= PARAMETERS.min_affected_share * text_count:
        return {}
    values = list_field_values(words)
    values = values.select(match_hashes(values.hashes, learned["labels"]))
    is_metadata = (
        _average_by_hash(values.hashes, values.lengths <= PARAMETERS.max_value_words) > 0.8
    )
    fields = sort_unique(values.hashes[is_metadata])
    return learned | {"common": sort_unique(np.concatenate(common)), "fields": fields}


def _find_candidates(
    words: HashedWords, min_documents: int
) -> tuple[dict[str, Ranges], dict[str, np.ndarray]]:
    """Return the occurrences of repeated units by type, and the share of texts that has each."""
    candidates, shares, by_word = {}, {}, np.zeros(len(words), np.int32)
    for name, units in list_units(words).items():
        frequencies = _count_documents(words, units, min_documents)
        units, frequencies = units.select(frequencies > 0), frequencies[frequencies > 0]
        np.maximum.at(by_word, units.list_positions(), np.repeat(frequencies, units.lengths))
        if name == "shingles":
            is_retained = ~_is_spillover(units, frequencies, by_word)
            units, frequencies = units.select(is_retained), frequencies[is_retained]
        candidates[name], shares[name] = units, frequencies / len(words.texts)
    return candidates, shares


def _find_formulas(
    words: HashedWords, is_masked: np.ndarray, shingles: Ranges, min_documents: int
) -> Ranges:
    """Return the occurrences of formulas, other than short answers and error messages."""
    phrases = formulas.list_phrases(words)
    min_count = max(min_documents, int(formulas.PARAMETERS.min_text_share * len(words.texts)))
    shares = _count_documents(words, phrases, min_count) / len(words.texts)
    phrases = formulas.select_formulas(
        words, phrases.select(shares > 0), shares[shares > 0], is_masked
    )
    if not len(phrases.hashes):
        return phrases
    is_message = _find_error_messages(words, words.cover(phrases.starts, phrases.ends), shingles)
    is_content = _average_by_hash(phrases.hashes, is_message[phrases.starts]) > 0.5
    is_content |= _is_standalone(words, phrases) | (words.hashes[phrases.starts] == NUMBER_HASH)
    return phrases.select(~is_content)


def _find_framing_words(
    words: HashedWords,
    candidates: dict[str, Ranges],
    shares: dict[str, np.ndarray],
    min_documents: int,
) -> np.ndarray:
    """Return whether each word is in a candidate whose context marks it as boilerplate."""
    lines, labels, clauses, shingles = candidates.values()
    is_common = {name: share >= PARAMETERS.common_share for name, share in shares.items()}
    long_passages = words.list_shingles(PARAMETERS.long_passage_words)
    is_in_shingle = words.cover(shingles.starts, shingles.ends)
    long_passages = long_passages.select(is_in_shingle[long_passages.starts])
    selections = [
        lines.select(~_is_standalone(words, lines)),
        labels.select(is_common["labels"] | _is_in_form(words, labels)),
        clauses.select(is_common["clauses"] & ~_is_standalone(words, clauses)),
        _find_common_passages(words, shingles.select(is_common["shingles"])),
        long_passages.select(_count_documents(words, long_passages, min_documents) > 0),
    ]
    is_framing = np.logical_or.reduce([words.cover(s.starts, s.ends) for s in selections])
    is_framing |= _find_bound_runs(words, is_framing, is_in_shingle)
    answers = shingles.select(_is_in_short_answer(words, shingles, is_in_shingle))
    is_framing &= ~words.cover(answers.starts, answers.ends)
    is_repeated = is_framing | words.cover(lines.starts, lines.ends)
    own_counts = np.bincount(words.documents, ~is_repeated & (words.hashes != NUMBER_HASH))
    is_framing &= own_counts[words.documents] >= PARAMETERS.min_own_words
    return is_framing & ~_find_error_messages(words, is_framing, shingles)


def _find_common_passages(words: HashedWords, shingles: Ranges) -> Ranges:
    """Return the runs of common `shingles`, except short phrases within a clause."""
    runs = words.hash_ranges(*words.find_runs(words.cover(shingles.starts, shingles.ends)))
    is_delimited = np.minimum(words.boundaries[runs.starts], words.boundaries[runs.ends]) >= CLAUSE
    return runs.select(is_delimited | (runs.lengths > PARAMETERS.max_phrase_words))


def _find_bound_runs(
    words: HashedWords, is_seed: np.ndarray, is_in_shingle: np.ndarray
) -> np.ndarray:
    """Select the runs of shingles that have bound words, next to a seed or at one end of a text."""
    starts, ends = words.find_runs(is_in_shingle & ~is_seed)
    is_bound = np.zeros(len(words), bool)
    positions = np.flatnonzero(match_hashes(words.hashes, sort_unique(words.hashes[is_in_shingle])))
    bound_shares = _average_by_hash(words.hashes[positions], (is_in_shingle | is_seed)[positions])
    is_bound[positions] = bound_shares >= PARAMETERS.min_bound_share
    offsets, padded_seeds = compute_row_starts(is_bound), np.append(is_seed, False)
    bound_counts = offsets[ends] - offsets[starts]
    is_first, is_last = words.boundaries[starts] == DOCUMENT, words.boundaries[ends] == DOCUMENT
    is_adjacent = (padded_seeds[starts - 1] & ~is_first) | (padded_seeds[ends] & ~is_last)
    # A short run at one end of a text must not continue the sentence next to it.
    is_opening = (words.boundaries[starts] >= CLAUSE) | is_capitalized(
        words.texts.data, words.byte_starts[starts]
    )
    is_detached = np.where(is_first, words.boundaries[ends] >= CLAUSE, is_opening)
    is_detached |= ends - starts > PARAMETERS.max_phrase_words
    is_selected = (is_adjacent | ((is_first != is_last) & is_detached)) & (bound_counts >= 2)
    return words.cover(starts[is_selected], ends[is_selected])


def _find_error_messages(
    words: HashedWords, is_framing: np.ndarray, shingles: Ranges
) -> np.ndarray:
    """Select the short passages that read like an error message, or are introduced as one.

    A passage ends with its line, unless one of `shingles` ties that line to the next.
    """
    is_tied = np.append(words.cover(shingles.starts + 1, shingles.ends), False)
    starts, ends = words.find_runs(is_framing, (words.boundaries >= LINE) & ~is_tied)
    is_short = (ends - starts > 2) & (ends - starts <= PARAMETERS.max_message_words)
    starts, ends = starts[is_short], ends[is_short]
    data, is_first = words.texts.data.tobytes(), words.boundaries[starts] == DOCUMENT
    text_starts = words.texts.starts[words.documents[starts]]
    contexts = zip(
        np.where(is_first, text_starts, words.byte_starts[starts - 1]).tolist(),
        words.byte_starts[starts].tolist(),
        words.byte_ends[ends - 1].tolist(),
        (~is_first & ~is_framing[starts - 1]).tolist(),
        strict=True,
    )
    is_message = np.zeros(len(starts), bool)
    find_error, find_wording = cache(_is_error_message), cache(_TEMPLATE_WORDING.search)
    for index, (context_start, start, end, follows_content) in enumerate(contexts):
        passage = data[start : end + 1].decode(errors="ignore")
        preceding = data[context_start:start].decode()
        if find_error(passage):
            is_message[index] = not find_wording(preceding.rpartition("\n")[2] + passage)
        elif follows_content:
            is_message[index] = bool(_MESSAGE_INTRODUCTION.search(preceding))
    return words.cover(starts[is_message], ends[is_message])


def _is_error_message(passage: str) -> bool:
    return bool(_ERROR_WORDING.search(passage.lower()) or _ERROR_CODE.search(passage))


def _count_documents(words: HashedWords, units: Ranges, min_count: int) -> np.ndarray:
    """Return the document frequency of each unit, or 0 if it is below `min_count`."""
    ordered = np.sort(units.hashes)
    later = ordered[min_count - 1 :]
    indices = np.flatnonzero(
        match_hashes(units.hashes, sort_unique(later[later == ordered[: len(later)]]))
    )
    groups = np.unique(units.hashes[indices], return_inverse=True)[1]
    pairs = sort_unique(groups * len(words.texts) + words.documents[units.starts[indices]])
    frequencies = np.zeros(len(units.hashes), np.int32)
    frequencies[indices] = np.bincount(pairs // max(len(words.texts), 1))[groups]
    return frequencies * (frequencies >= min_count)


def _average_by_hash(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each item, the mean of `values` over the items with the same hash."""
    groups = np.unique(hashes, return_inverse=True)[1]
    return (np.bincount(groups, values) / np.bincount(groups))[groups]


def _is_spillover(shingles: Ranges, frequencies: np.ndarray, by_word: np.ndarray) -> np.ndarray:
    """Return whether each shingle overlaps a much more frequent unit.

    `by_word` has the frequency of the most frequent unit that each word is in.
    """
    maxima = np.maximum.reduce(
        [by_word[shingles.starts + i] for i in range(PARAMETERS.shingle_words)]
    )
    return maxima > PARAMETERS.max_frequency_ratio * frequencies


def _is_whole_text(words: HashedWords, units: Ranges) -> np.ndarray:
    return (words.boundaries[units.starts] == DOCUMENT) & (words.boundaries[units.ends] == DOCUMENT)


def _is_standalone(words: HashedWords, units: Ranges) -> np.ndarray:
    """Return whether each unit is also a whole text of the sample, like a short survey answer."""
    return match_hashes(units.hashes, sort_unique(words.split_at(DOCUMENT).hashes))


def _is_in_short_answer(
    words: HashedWords, shingles: Ranges, is_in_shingle: np.ndarray
) -> np.ndarray:
    """Return whether each shingle also occurs in a short one-clause text that has nothing else."""
    clauses, counts = words.split_at(CLAUSE), compute_row_starts(is_in_shingle)
    is_answer = _is_whole_text(words, clauses) & (clauses.lengths < PARAMETERS.long_passage_words)
    answers = clauses.select(
        is_answer & (counts[clauses.ends] - counts[clauses.starts] == clauses.lengths)
    )
    is_inside = words.cover(answers.starts, answers.ends)[shingles.starts]
    return match_hashes(shingles.hashes, sort_unique(shingles.hashes[is_inside]))


def _is_in_form(words: HashedWords, labels: Ranges) -> np.ndarray:
    """Return whether each label is on a line next to another label's in the same text."""
    lines = np.flatnonzero(words.boundaries >= LINE).searchsorted(labels.starts)
    is_adjacent = (np.diff(lines) == 1) & (np.diff(words.documents[labels.starts]) == 0)
    return (np.append(is_adjacent, False) | np.append(False, is_adjacent))[: len(lines)]
