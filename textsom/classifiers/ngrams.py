"""The n-grams of documents as hashes, and their conversion to tf-idf weights."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import compute_row_starts
from textsom.text.stream import TokenStream

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class NgramParameters:
    """Constants of `extract_ngrams`.

    Attributes
    ----------
    ngram_lengths : tuple of int
        The lengths of the character n-grams, which include the word boundaries.
    lead_length : int
        The lead of a longer document is this many first tokens, which usually state its purpose.
    max_tokens, max_word_length : int
        The prefixes of a document and of a word that are read.
    """

    ngram_lengths: tuple[int, ...] = (3, 4)
    lead_length: int = 32
    max_tokens: int = 400
    max_word_length: int = 30


NGRAMS = NgramParameters()


class NgramBlock(NamedTuple):
    """One type of n-gram. A document is a list of items, such as words, and an item has n-grams.

    Attributes
    ----------
    starts, items : ndarray
        A ragged array of each document's items.
    item_starts, ngrams : ndarray
        A ragged array of each item's n-grams: their hashes, or for `weight_ngrams`, their columns.
    """

    starts: np.ndarray
    items: np.ndarray
    item_starts: np.ndarray
    ngrams: np.ndarray


def extract_ngrams(stream: TokenStream) -> list[NgramBlock]:
    """Return the terms, term bigrams, character n-grams, title terms, and the lead's n-grams.

    Stop words count: *how*, *not* and *should* separate questions, complaints and requests.
    """
    lengths = np.diff(stream.starts)
    positions = np.arange(len(stream.tokens)) - np.repeat(stream.starts[:-1], lengths)
    is_read, lengths = positions < NGRAMS.max_tokens, lengths.clip(max=NGRAMS.max_tokens)
    starts, positions = compute_row_starts(lengths), positions[is_read]
    stream = replace(stream, tokens=stream.tokens[is_read], starts=starts).compact()
    word_hashes = stream.terms.compute_hashes()[stream.word_terms]
    terms = NgramBlock(starts, stream.tokens, np.arange(len(word_hashes) + 1), word_hashes)

    # The first term of a document forms a bigram with the start of the text.
    term_hashes = word_hashes.take(stream.tokens)
    previous_hashes = np.where(positions > 0, np.roll(term_hashes, 1), np.uint64(1))
    bigram_hashes = previous_hashes * _HASH_MULTIPLIER + term_hashes

    title_lengths = stream.title_lengths.clip(max=lengths)
    title_tokens = stream.tokens[positions < np.repeat(title_lengths, lengths)]
    lead_lengths = (lengths > NGRAMS.lead_length) * NGRAMS.lead_length
    is_in_lead = positions < np.repeat(lead_lengths, lengths)
    lead_hashes = np.column_stack([term_hashes[is_in_lead], bigram_hashes[is_in_lead]])
    return [
        terms,
        _create_document_block(starts, bigram_hashes),
        NgramBlock(starts, stream.tokens, *_hash_character_ngrams([*stream.words])),
        terms._replace(starts=compute_row_starts(title_lengths), items=title_tokens),
        _create_document_block(compute_row_starts(2 * lead_lengths), lead_hashes.ravel()),
    ]


def assign_ids(hashes: np.ndarray) -> np.ndarray:
    """Number the distinct `hashes` by first occurrence; 5 times as fast as `np.unique`."""
    ids, bit_count = np.empty(len(hashes), np.int32), len(hashes).bit_length() + 1
    slots = ((hashes * _HASH_MULTIPLIER) >> np.uint64(64 - bit_count)).view(np.int64)
    _assign_ids(hashes, slots, np.full(1 << bit_count, -1, np.int32), ids)
    return ids


def weight_ngrams(
    blocks: list[NgramBlock], idf: np.ndarray, norms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute sublinear tf-idf weights. A row does not depend on the other documents.

    Parameters
    ----------
    blocks : list of NgramBlock
        The `ngrams` are int32 columns, or -1 to skip one. No column is in two blocks.
    idf : ndarray of shape (column_count,), dtype float32
    norms : ndarray of shape (block_count,), dtype float32
        The norm of each block's part of a row.

    Returns
    -------
    starts, columns, values : ndarray
        A CSR matrix with a row per document.
    squared_norms : ndarray of shape (document_count,)
    """
    capacity = sum(int(np.diff(block.item_starts).take(block.items).sum()) for block in blocks)
    starts, squared_norms = (
        np.zeros_like(blocks[0].starts),
        np.zeros_like(blocks[0].starts[1:], "f4"),
    )
    columns, values = np.empty(capacity + 1, np.int32), np.empty(capacity + 1, np.float32)
    counts = np.zeros(len(idf), np.float32)
    _weight_ngrams(tuple(blocks), idf, norms, counts, starts, columns, values, squared_norms)
    return starts, columns[: starts[-1]], values[: starts[-1]], squared_norms


def _create_document_block(starts: np.ndarray, hashes: np.ndarray) -> NgramBlock:
    """Return a block in which each document is one item."""
    documents = np.arange(len(starts))
    return NgramBlock(documents, documents[:-1].astype(np.int32), starts, hashes)


def _hash_character_ngrams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return a ragged array of each word's n-gram hashes."""
    padded_words = [f" {word.casefold()[: NGRAMS.max_word_length]} " for word in words]
    lengths = np.fromiter(map(len, padded_words), np.int64, len(words))
    text = "".join(padded_words) + " " * max(NGRAMS.ngram_lengths)
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")
    remaining_lengths = np.repeat(np.cumsum(lengths), lengths) - np.arange(lengths.sum())
    prefix_hashes = [np.zeros(len(remaining_lengths), np.uint64)]
    for offset in range(max(NGRAMS.ngram_lengths)):
        next_characters = characters[offset : offset + len(remaining_lengths)]
        prefix_hashes.append(prefix_hashes[-1] * _HASH_MULTIPLIER + next_characters)
    hashes = np.column_stack([prefix_hashes[length] for length in NGRAMS.ngram_lengths])
    is_in_word = np.column_stack([remaining_lengths >= n for n in NGRAMS.ngram_lengths])
    counts = sum((lengths - length + 1).clip(0) for length in NGRAMS.ngram_lengths)
    return compute_row_starts(counts), hashes[is_in_word]


@kernel
def _assign_ids(hashes: np.ndarray, slots: np.ndarray, table: np.ndarray, ids: np.ndarray) -> None:
    id_count = 0
    for index in range(len(hashes)):
        slot = slots[index]
        while table[slot] >= 0 and hashes[table[slot]] != hashes[index]:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], ids[index] = index, id_count
            id_count += 1
        else:
            ids[index] = ids[table[slot]]


@kernel
def _weight_ngrams(
    blocks: tuple[NgramBlock, ...],
    idf: np.ndarray,
    norms: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    end = 0
    for document in range(len(squared_norms)):
        for index in range(len(blocks)):
            block, start = blocks[index], end
            for position in range(block.starts[document], block.starts[document + 1]):
                item = block.items[position]
                for offset in range(block.item_starts[item], block.item_starts[item + 1]):
                    column = block.ngrams[offset]
                    if column >= 0:
                        columns[end] = column
                        end += counts[column] == 0
                        counts[column] += 1
            square_sum = np.float32(0)
            for entry in range(start, end):
                count, value = counts[columns[entry]], idf[columns[entry]]
                if count > 1:
                    value *= np.float32(1) + np.log(count)
                values[entry], counts[columns[entry]] = value, 0
                square_sum += value * value
            scale = norms[index] / np.sqrt(square_sum)
            for entry in range(start, end):
                values[entry] *= scale
            squared_norms[document] += (end > start) * norms[index] * norms[index]
        starts[document + 1] = end
