"""Multi-pattern substring search: the Aho-Corasick automaton, and a trie for word starts."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import StringArray
from textsom.kernels.threads import map_blocks

_MIN_AUTOMATON_ROWS, _MIN_AUTOMATON_CHARACTERS = 200, 100_000
"""Fewer and shorter texts are searched with `in`, which is faster than building the automaton."""
_ROOT, _MATCH = 0, 1


class WordStartFinder:
    """Finds the offsets at which a regular expression is worth trying.

    Parameters
    ----------
    literals : iterable of str
        They match in any letter case, except between two ASCII letters or digits. A non-ASCII
        character matches every such character, and "?".
    """

    def __init__(self, literals: Iterable[str]) -> None:
        trie = _build_trie(literal.lower().encode("ascii", "replace") for literal in literals)
        self._table = np.zeros((len(trie), 128), np.uint16)
        for state, children in enumerate(trie):
            self._table[state, list(children)] = list(children.values())
        self._table[:, ord("A") : ord("Z") + 1] = self._table[:, ord("a") : ord("z") + 1]
        # A pair of bytes has flag 1 if it can start a literal, and 2 if the first is alphanumeric.
        first_states = self._table[_ROOT]
        is_prefix = (self._table[first_states] != _ROOT) & (first_states != _ROOT)[:, None]
        is_prefix[first_states == _MATCH] = True
        is_alphanumeric = np.strings.isalnum(np.arange(128, dtype=np.uint8).view("S1"))
        self._pair_flags = (is_prefix + 2 * is_alphanumeric[:, None]).astype(np.uint8).reshape(-1)

    def find_offsets(self, text: str) -> list[int]:
        """Return the ascending offsets of the literals."""
        data, offsets = f"{text}\n\0".encode("ascii", "replace"), np.empty(len(text) + 1, np.int32)
        return offsets[: _find_word_starts(data, self._pair_flags, self._table, offsets)].tolist()


def match_literals(
    texts: Sequence[str], literals: Sequence[str], jobs: int | None = 1
) -> np.ndarray:
    """Return whether each text contains one of the non-empty `literals`.

    A text counts as preceded by a line break, so that a literal can match the start of any line.
    """
    if len(texts) < _MIN_AUTOMATON_ROWS and sum(map(len, texts)) < _MIN_AUTOMATON_CHARACTERS:
        return np.array([any(map(f"\n{text}".__contains__, literals)) for text in texts], bool)
    packed, is_match = StringArray.from_strings(texts), np.empty(len(texts), bool)
    order = np.argsort(np.diff(packed.starts))
    order = np.append(order, order[-1:].repeat(-len(order) % 4))
    data, table = packed.data, _build_automaton(tuple(literals))
    map_blocks(
        lambda start, stop: _run_automaton(
            data, packed.starts, order[4 * start : 4 * stop], table, is_match
        ),
        len(order) // 4,
        jobs,
    )
    return is_match


def _build_trie(literals: Iterable[bytes]) -> list[dict[int, int]]:
    """Return the children of each state, by byte. Every literal leads to `_MATCH`."""
    children: list[dict[int, int]] = [{}, {}]
    for literal in sorted(literals, key=len):
        state = _ROOT
        for byte in literal[:-1]:
            if state != _MATCH:
                state = children[state].setdefault(byte, len(children))
                children += [{}] * (state == len(children))
        if state != _MATCH:
            children[state][literal[-1]] = _MATCH
    return children


@lru_cache(16)
def _build_automaton(literals: tuple[str, ...]) -> np.ndarray:
    """Return the transition table, in which every match leads to the absorbing state `_MATCH`."""
    children = _build_trie(map(str.encode, literals))
    table = np.zeros((len(children), 256), np.uint32)
    table[_MATCH] = _MATCH
    queue = deque([(_ROOT, _ROOT)])
    while queue:
        state, fallback = queue.popleft()
        table[state] = table[fallback]
        for byte, child in children[state].items():
            child_fallback = int(table[state, byte])
            table[state, byte] = child if child_fallback != _MATCH else _MATCH
            if _MATCH not in (child, child_fallback):
                queue.append((child, child_fallback))
    return table


@kernel
def _run_automaton(
    data: np.ndarray, starts: np.ndarray, order: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """Scan the rows `order`, which ascend in length, four at a time so that their loads overlap."""
    for first in range(0, len(order), 4):
        start0, start1 = starts[order[first]], starts[order[first + 1]]
        start2, start3 = starts[order[first + 2]], starts[order[first + 3]]
        shared_length = starts[order[first] + 1] - start0
        state0 = state1 = state2 = state3 = table[_ROOT, 10]
        for offset in range(shared_length):
            state0 = table[state0, data[np.uint64(start0 + offset)]]
            state1 = table[state1, data[np.uint64(start1 + offset)]]
            state2 = table[state2, data[np.uint64(start2 + offset)]]
            state3 = table[state3, data[np.uint64(start3 + offset)]]
        states = (state0, state1, state2, state3)
        for lane in range(4):
            row, state = order[first + lane], states[lane]
            for offset in range(starts[row] + shared_length, starts[row + 1]):
                state = table[state, data[np.uint64(offset)]]
            out[row] = state == _MATCH


@kernel
def _find_word_starts(
    data: bytes, pair_flags: np.ndarray, table: np.ndarray, out: np.ndarray
) -> int:
    """Match the trie `table` against the NUL-terminated ASCII `data`; return the offset count."""
    # Pass 1 is branchless. It keeps the word starts whose first two bytes start a literal.
    candidate_count, previous_flags = np.uint64(0), np.int64(0)
    for offset in range(len(data) - 2):
        pair = np.int64(data[np.uint64(offset)]) * 128 + data[np.uint64(offset + 1)]
        flags = np.int64(pair_flags[np.uint64(pair)])
        out[candidate_count] = offset
        candidate_count += np.uint64(flags & ~((flags & previous_flags) >> 1) & 1)
        previous_flags = flags
    count = 0
    for candidate in range(candidate_count):
        offset = cursor = out[candidate]
        state = table[_ROOT, data[cursor]]
        while state > _MATCH:
            cursor += 1
            state = table[state, data[cursor]]
        out[count] = offset
        count += state == _MATCH
    return count
