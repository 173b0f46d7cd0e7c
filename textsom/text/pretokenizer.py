"""Pretokenization: split documents at whitespace and intern the resulting pretokens.

A context-free tokenizer then runs once per distinct pretoken instead of once per occurrence.
"""

from typing import NamedTuple

import numpy as np

from textsom.kernels.bits import load_uint64
from textsom.kernels.compilation import kernel
from textsom.kernels.simd import prefetch
from textsom.kernels.string_arrays import StringArray, compute_row_starts, gather_rows
from textsom.kernels.threads import resolve_thread_count, thread_map

_DELIMITER, _WORD_BYTE, _TRAILING = 0, 1, 2
_MIN_BYTES_PER_THREAD = 1 << 20
_BYTES_PER_SLOT = 128
"""Sizes the initial hash table. English has about one distinct pretoken per 250 bytes."""
_CHUNK_BYTES = 4096
"""The slots of this much text are prefetched before the first is probed."""
_KEY_BYTES = 16
_HEAD, _TAIL, _TAG, _SLOT, _BEGIN = range(5)
"""The columns of the hash table, up to `_TAG`, and those of a pending pretoken."""
_FIELD, _PRETOKEN_COUNT, _DISTINCT_COUNT = range(3)
_BYTE_MASKS = np.array([(1 << 8 * min(max(n - 8, 0), 8)) - 1 for n in range(25)], np.uint64)
"""Item 8 + n selects the first n bytes of a little-endian word."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
RaggedArray = tuple[np.ndarray, np.ndarray]
"""(starts, values): row i is ``values[starts[i]:starts[i + 1]]``."""


class _Block(NamedTuple):
    """The pretokenization of a range of documents, with block-local pretoken ids."""

    pretokens: StringArray
    field_lengths: np.ndarray
    """The number of pretokens in each field. Titles and bodies alternate."""
    pretoken_ids: np.ndarray


class PretokenizedDocuments:
    """Documents as sequences of pretoken ids.

    Parameters
    ----------
    titles, texts : StringArray
        One title and one body per document.
    separators : str
        ASCII characters that delimit pretokens, in addition to whitespace and control characters.
    trailing : str
        ASCII characters that are stripped from the end of a pretoken.
    jobs : int or None
        The number of threads.

    Attributes
    ----------
    pretokens : StringArray
        The distinct pretokens, in order of first occurrence.
    """

    def __init__(
        self,
        titles: StringArray,
        texts: StringArray,
        separators: str,
        trailing: str,
        jobs: int | None,
    ) -> None:
        byte_classes = _classify_bytes(separators, trailing)
        offsets = titles.starts + texts.starts
        block_count = max(1, min(resolve_thread_count(jobs), offsets[-1] // _MIN_BYTES_PER_THREAD))
        split_offsets = np.arange(1, block_count) * offsets[-1] // block_count
        bounds = [0, *offsets.searchsorted(split_offsets), len(texts)]
        self._blocks = thread_map(
            lambda i: _split_block(titles, texts, bounds[i], bounds[i + 1], byte_classes),
            range(block_count),
            jobs,
        )
        # Splitting is idempotent, so interning the blocks' pretokens again yields global ids.
        local_pretokens = [block.pretokens for block in self._blocks]
        self.pretokens, (_, global_ids) = intern_words(StringArray.concat(local_pretokens))
        self._global_ids = np.split(global_ids, np.cumsum([*map(len, local_pretokens)]))

    def expand(self, pretoken_words: RaggedArray, jobs: int) -> RaggedArray:
        """Replace each pretoken by its words.

        Parameters
        ----------
        pretoken_words : RaggedArray
            The word ids of each of `pretokens`.
        jobs : int
            The number of threads.

        Returns
        -------
        RaggedArray
            The word ids of each field. Rows 2d and 2d + 1 are the title and body of document d.
        """
        starts = compute_row_starts(self.count_words(np.diff(pretoken_words[0]), jobs))
        first_fields = compute_row_starts([len(block.field_lengths) for block in self._blocks])
        tokens = np.empty(starts[-1], np.int32)

        def expand_block(i: int) -> None:
            word_starts, word_ids = gather_rows(*pretoken_words, self._global_ids[i])
            sole_words = np.append(word_ids, np.int32(-1))[word_starts[:-1]]
            sole_words[np.diff(word_starts) != 1] = -1
            out = tokens[starts[first_fields[i]] :]
            _expand_pretokens(self._blocks[i].pretoken_ids, sole_words, word_starts, word_ids, out)

        thread_map(expand_block, range(len(self._blocks)), jobs)
        return starts, tokens

    def count_words(self, word_counts: np.ndarray, jobs: int | None) -> np.ndarray:
        """Return the number of words in each field, given the number in each of `pretokens`."""

        def count_block_words(i: int) -> np.ndarray:
            _, field_lengths, pretoken_ids = self._blocks[i]
            local_counts = word_counts[self._global_ids[i]].astype(np.int32)
            lengths = np.empty_like(field_lengths)
            _count_field_words(field_lengths, pretoken_ids, local_counts, lengths)
            return lengths

        return np.concatenate(thread_map(count_block_words, range(len(self._blocks)), jobs))


def intern_words(texts: StringArray) -> tuple[StringArray, RaggedArray]:
    """Split `texts` at whitespace; return the distinct words and the word ids of each text."""
    empty_titles = StringArray(texts.data[:0], np.zeros_like(texts.starts))
    block = _split_block(empty_titles, texts, 0, len(texts), _classify_bytes("", ""))
    return block.pretokens, (compute_row_starts(block.field_lengths[1::2]), block.pretoken_ids)


def _classify_bytes(separators: str, trailing: str) -> np.ndarray:
    byte_classes = np.full(256, _WORD_BYTE, np.uint8)
    byte_classes[list(trailing.encode())] = _TRAILING
    byte_classes[[*range(33), *separators.encode()]] = _DELIMITER
    return byte_classes


def _split_block(
    titles: StringArray, texts: StringArray, start: int, stop: int, byte_classes: np.ndarray
) -> _Block:
    """Pretokenize the documents ``start:stop``."""
    fields = [(field.data, field.starts[start : stop + 1]) for field in (titles, texts)]
    # Buffers have worst-case sizes; pages that are never written use no physical memory.
    byte_count = int(sum(starts[-1] - starts[0] for _, starts in fields))
    field_lengths = np.empty(2 * (stop - start), np.int64)
    max_pretokens = byte_count // 2 + len(field_lengths)
    pretoken_ids = np.empty(max_pretokens, np.int32)
    pool, pool_starts = np.empty(byte_count, np.uint8), np.empty(max_pretokens + 1, np.int64)
    pool_starts[0] = 0
    max_length = max(np.diff(starts).max(initial=0) for _, starts in fields)
    chunk = np.empty(_CHUNK_BYTES + max_length + 2 * _KEY_BYTES, np.uint8)
    edges, pending = np.empty(len(chunk), np.uint32), np.empty((len(chunk) // 2, 5), np.uint64)
    buffers = (byte_classes, chunk, edges, pending, pool, pool_starts)
    slot_count = 1 << max(byte_count // _BYTES_PER_SLOT, len(field_lengths), 64).bit_length()
    table, state = np.zeros((slot_count, _TAG + 1), np.uint64), np.zeros(3, np.int64)
    while not _intern_fields(
        *fields[0], *fields[1], *buffers, table, state, pretoken_ids, field_lengths
    ):
        # Interning the pool in a larger table reproduces its ids, and rewrites it unchanged.
        table, count = np.zeros((4 * len(table), _TAG + 1), np.uint64), state[_DISTINCT_COUNT]
        pool_fields = (pool, np.zeros(count + 1, np.int64), pool, pool_starts[: count + 1])
        outputs = (np.empty(count, np.int32), np.empty(2 * count, np.int64))
        _intern_fields(*pool_fields, *buffers, table, np.zeros(3, np.int64), *outputs)
    starts = pool_starts[: state[_DISTINCT_COUNT] + 1]
    pretokens = StringArray(pool[: starts[-1]], starts)
    return _Block(pretokens, field_lengths, pretoken_ids[: state[_PRETOKEN_COUNT]])


@kernel
def _intern_fields(
    titles: np.ndarray,
    title_starts: np.ndarray,
    texts: np.ndarray,
    text_starts: np.ndarray,
    byte_classes: np.ndarray,
    chunk: np.ndarray,
    edges: np.ndarray,
    pending: np.ndarray,
    pool: np.ndarray,
    pool_starts: np.ndarray,
    table: np.ndarray,
    state: np.ndarray,
    pretoken_ids: np.ndarray,
    field_lengths: np.ndarray,
) -> bool:
    """Split fields into pretokens and intern them in `pool`, starting from `state`.

    Return False if `table` is half full. A call with a larger table then repeats the last chunk.
    """
    field = state[_FIELD]
    while field < len(field_lengths):
        size = pending_count = np.uint64(0)
        while size < _CHUNK_BYTES and field < len(field_lengths):
            data, starts = (texts, text_starts) if field % 2 else (titles, title_starts)
            start, length = starts[field // 2], starts[field // 2 + 1] - starts[field // 2]
            edge_count, was_word = np.uint64(0), False
            for offset in range(length):  # branchless: word lengths are unpredictable
                chunk[size] = byte = data[np.uint64(start + offset)]
                is_word = byte_classes[byte] != _DELIMITER
                edges[edge_count] = size
                edge_count += np.uint64(is_word != was_word)
                size, was_word = size + np.uint64(1), is_word
            edges[edge_count] = size
            first_pending = pending_count
            for index in range((np.int64(edge_count) + 1) // 2):
                begin = np.uint64(edges[np.uint64(2 * index)])
                stop = np.uint64(edges[np.uint64(2 * index + 1)])
                stop -= np.uint64(byte_classes[chunk[stop - np.uint64(1)]] == _TRAILING)
                while stop > begin and byte_classes[chunk[stop - np.uint64(1)]] == _TRAILING:
                    stop -= np.uint64(1)
                _hash_pretoken(chunk, begin, stop - begin, table, pending, pending_count)
                pending_count += np.uint64(stop > begin)
            field_lengths[field] = pending_count - first_pending
            field += 1
            size += np.uint64(length > 0)  # keeps the pretoken count at half the size
        if not _probe_table(
            chunk, pending, pending_count, pool, pool_starts, table, state, pretoken_ids
        ):
            return False
        state[_FIELD] = field
        state[_PRETOKEN_COUNT] += np.int64(pending_count)
    return True


@kernel
def _hash_pretoken(
    chunk: np.ndarray,
    begin: np.uint64,
    length: np.uint64,
    table: np.ndarray,
    pending: np.ndarray,
    row: np.uint64,
) -> None:
    """Fill ``pending[row]``. Head and tail are the content, or beyond 16 bytes, a hash of it."""
    eight, key_length = np.uint64(8), min(length, np.uint64(_KEY_BYTES))
    head = load_uint64(chunk, begin) & _BYTE_MASKS[key_length + eight]
    tail = load_uint64(chunk, begin + eight) & _BYTE_MASKS[key_length]
    offset = key_length
    while offset < length:
        word = load_uint64(chunk, begin + min(offset, length - eight))
        tail = (tail ^ (tail >> np.uint64(29))) * _MULTIPLIER + word
        offset += eight
    mixed = (head ^ (head >> np.uint64(32))) * _MULTIPLIER + tail
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER
    slot = (mixed >> np.uint64(32)) & np.uint64(len(table) - 1)
    prefetch(table, slot * np.uint64(_TAG + 1))
    prefetch(table, slot * np.uint64(_TAG + 1) + np.uint64(_TAG))
    pending[row, _HEAD], pending[row, _TAIL], pending[row, _TAG] = head, tail, length
    pending[row, _SLOT], pending[row, _BEGIN] = slot, begin


@kernel
def _probe_table(
    chunk: np.ndarray,
    pending: np.ndarray,
    pending_count: np.uint64,
    pool: np.ndarray,
    pool_starts: np.ndarray,
    table: np.ndarray,
    state: np.ndarray,
    pretoken_ids: np.ndarray,
) -> bool:
    """Find or insert the pending pretokens, by linear probing. A tag is ``id << 32 | length``."""
    first_output = np.uint64(state[_PRETOKEN_COUNT])
    for row in range(pending_count):
        head, tail, length = pending[row, _HEAD], pending[row, _TAIL], pending[row, _TAG]
        slot, begin = pending[row, _SLOT], pending[row, _BEGIN]
        while table[slot, _TAG] != 0:
            tag = table[slot, _TAG]
            differences = (table[slot, _HEAD] ^ head) | (table[slot, _TAIL] ^ tail)
            differences |= np.uint64(np.uint32(tag)) ^ length
            if length > _KEY_BYTES and differences == 0:
                pool_offset = np.uint64(pool_starts[tag >> np.uint64(32)])
                for offset in range(length):
                    differences |= np.uint64(pool[pool_offset + offset] ^ chunk[begin + offset])
            if differences == 0:
                break
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if table[slot, _TAG] == 0:
            distinct_count = state[_DISTINCT_COUNT]
            if 2 * distinct_count >= len(table):
                return False
            pool_offset = np.uint64(pool_starts[distinct_count])
            for offset in range(length):
                pool[pool_offset + offset] = chunk[begin + offset]
            pool_starts[distinct_count + 1] = pool_offset + length
            tag = (np.uint64(distinct_count) << np.uint64(32)) | length
            table[slot, _HEAD], table[slot, _TAIL], table[slot, _TAG] = head, tail, tag
            state[_DISTINCT_COUNT] += 1
        pretoken_ids[first_output + row] = table[slot, _TAG] >> np.uint64(32)
    return True


@kernel
def _count_field_words(
    field_lengths: np.ndarray, pretoken_ids: np.ndarray, word_counts: np.ndarray, out: np.ndarray
) -> None:
    cursor = np.uint64(0)
    for field in range(len(field_lengths)):
        length = 0
        for _ in range(field_lengths[field]):
            length += word_counts[np.uint32(pretoken_ids[cursor])]
            cursor += np.uint64(1)
        out[field] = length


@kernel
def _expand_pretokens(
    pretoken_ids: np.ndarray,
    sole_words: np.ndarray,
    word_starts: np.ndarray,
    word_ids: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the words of each pretoken. `sole_words` is -1 for one with several words or none."""
    end = np.uint64(0)
    for pretoken in pretoken_ids:
        word = sole_words[np.uint32(pretoken)]
        if word >= 0:
            out[end] = word
            end += np.uint64(1)
            continue
        for cursor in range(word_starts[pretoken], word_starts[pretoken + 1]):
            out[end] = word_ids[cursor]
            end += np.uint64(1)
