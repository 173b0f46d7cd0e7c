"""`StandardTokenizer` applied to many pretokens at once, without a Python call per pretoken."""

import numpy as np

from textsom.kernels.string_arrays import StringArray, gather_rows
from textsom.text.pretokenizer import RaggedArray, intern_words
from textsom.text.tokenizers import StandardTokenizer

_IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])


def tokenize_pretokens(
    tokenizer: StandardTokenizer, pretokens: StringArray
) -> tuple[StringArray, RaggedArray]:
    """Return the distinct words of `pretokens`, and the word ids of each.

    An ASCII pretoken that is already one word bypasses the tokenizer. Words contain no whitespace,
    so the pretokenizer's kernel can intern them.
    """
    data, starts = pretokens.data, pretokens.starts[:-1]
    is_alphanumeric = _IS_ALPHANUMERIC[data]
    is_joiner = (data == ord("_")) | (data == ord("'"))
    if tokenizer.whole_words:
        is_joiner |= data == ord("-")
    is_joiner[1:] &= is_alphanumeric[:-1]
    is_joiner[starts] = False  # a pretoken never ends in a joiner
    byte_classes = (~(is_alphanumeric | is_joiner)).view(np.uint8) + (data >> 7)
    classes = np.maximum.reduceat(byte_classes, starts)  # 0: a word, 1: ASCII, 2: any other
    groups = [np.flatnonzero(classes == index) for index in (1, 2, 0)]
    *unsplit, single_words = map(pretokens.take, groups)
    split = [StringArray.from_lines(tokenizer.tokenize_lines(p.join_lines())) for p in unsplit]
    words, pretoken_words = intern_words(StringArray.concat([*split, single_words]))
    ranks = np.empty(len(pretokens), np.int32)
    ranks[np.concatenate(groups)] = np.arange(len(pretokens))
    return words, gather_rows(*pretoken_words, ranks)
