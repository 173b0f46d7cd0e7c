"""The built-in tokenizers."""

import re
from collections.abc import Sequence

import regex

from textsom.protocols import Tokens

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
"""A character class of the scripts that are written without spaces between words."""
_UNSPACED_CHAR = rf"(?:[{UNSPACED}&&[\p{{L}}\p{{Nl}}]]\p{{M}}*+)"
_WORD_START = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}&&[\p{{L}}\p{{Nl}}]]]"
# Combining marks, soft hyphens and joiners are word-internal.
_WORD_CHAR = rf"[{_WORD_START}\p{{M}}\u00ad\u200c\u200d]"
_RUN = rf"{_WORD_START}{_WORD_CHAR}*+"
_HYPHEN = r"[\-\u2010\u2011]"
_AFTER_SINGLE_LETTER = rf"(?<=(?<!{_WORD_CHAR}|['’])\p{{L}}\p{{M}}*)"

_WORD = rf"""
    {_RUN}
    (?: (?=[_'’&.,:\-\u2010\u2011])
        (?: _++ | ['’]                                          # snake_case, don't
          | INNER_HYPHEN
          | (?<=\d) [.,:] (?=\d)                                # v2.1.3
          | {_AFTER_SINGLE_LETTER} \. (?=\p{{L}}(?!{_WORD_CHAR}))  # U.S.A
          | (?<!{_WORD_CHAR}{{3}}) & (?!{_WORD_CHAR}{{3}})      # R&D
          | : (?=(?:[nt]|[tn]?(?:a\u0308?|ä)|(?:ss|st|ll|lt)(?:a\u0308?|ä)|lle|ksi
                   |h?(?:[aeiouyäö]\u0308?){{1,2}}n) (?!{_WORD_CHAR}))  # Finnish suffixes: EU:n
        ) {_RUN}
    )*+
    (?: (?<=\p{{L}}) \+\+ (?!\+) | {_AFTER_SINGLE_LETTER} \# (?!{_WORD_CHAR}) )?   # C++, C#
"""
_EMAIL_ADDRESS = rf"""{_WORD_START} [{_WORD_CHAR}._+\-]{{0,63}}+ @ (?=\p{{L}})
    {_RUN} (?:-{_RUN})*+ (?: \. {_RUN} (?:-{_RUN})*+ )++"""
_PICTOGRAPH = r"[\p{Extended_Pictographic}--[©®™\p{L}\p{P}\p{Sm}←-⇿]]"
_EMOJI_ELEMENT = rf"{_PICTOGRAPH} [\ufe0e\ufe0f\p{{Emoji_Modifier}}]*+"
_SYMBOL = rf"""{_EMOJI_ELEMENT} (?: \u200d {_EMOJI_ELEMENT} )*+ | \p{{Regional_Indicator}}{{2}}
    | \p{{Sc}}"""
# Half-width katakana has its own voicing marks and prolonged sound mark.
_WIDE_UNSPACED_CHAR = rf"(?:[[{UNSPACED}&&[\p{{L}}\p{{Nl}}]]ｰ][\p{{M}}ﾞﾟ]*+)"

_ASCII_WHOLE_WORD = re.compile(
    r"""( W [A-Za-z0-9._+-]{0,63}+ @ (?=L) W++ (?:-W++)*+ (?: \. W++ (?:-W++)*+ )++
        | W++
          (?: (?: _++ | ['-] | (?<=\d) [.,:] (?=\d) | SINGLE \. (?=L(?!W)) | & (?<!WWW&) (?!WWW)
                | : (?=(?:[nt]|(?:[tn]|ss|st|ll|lt)?a|lle|ksi|h?[aeiouy]{1,2}n) (?!W))
              ) W++
          )*+
          (?: (?<=L) \+\+ (?!\+) | SINGLE \# (?!W) )?
        | \$ )""".replace("SINGLE", "(?<=L) (?<![A-Za-z0-9'].)")
    .replace("W", "[A-Za-z0-9]")
    .replace("L", "[A-Za-z]"),
    re.VERBOSE,
)
"""The standard pattern for ASCII text, in which `re` is several times faster than `regex`."""
_ASCII_WORD_OR_LINE_FEED = re.compile(
    _ASCII_WHOLE_WORD.pattern.replace("(", r"( \n |", 1), re.VERBOSE
)
# The fast path without whole words: alphanumeric words, separated by spaces or simple hyphens.
_SIMPLE_SPLIT_TEXT = re.compile(r"(?:(?:[A-Za-z]{2,}+-(?=[A-Za-z]))*+[A-Za-z0-9]*+ ?)*+")


def _build_standard_pattern(whole_words: bool) -> str:
    if whole_words:
        word = _WORD.replace("INNER_HYPHEN", rf"{_HYPHEN} \u00ad*+")
        word, character = f"{_EMAIL_ADDRESS} | {word} | {_SYMBOL}", _WIDE_UNSPACED_CHAR
    else:  # hyphens join only W-2, 3-D and x-ray
        hyphen = rf"(?<=\d){_HYPHEN} | {_HYPHEN}(?=\d) | {_AFTER_SINGLE_LETTER}{_HYPHEN}"
        word, character = _WORD.replace("INNER_HYPHEN", hyphen), _UNSPACED_CHAR
    # Unspaced scripts yield overlapping character bigrams; an isolated character yields a unigram.
    bigram, unigram = f"(?=({character}{character})){character}", f"(?<!{character})({character})"
    if whole_words:  # the lookahead keeps a final ｰ from starting a word
        return rf"(?V1x)(?| (?![ｰﾞﾟ])({word}) | {bigram} | {unigram} )"
    return rf"(?V1x)(?| ({word}) | {bigram} | {unigram} )"


class PatternTokenizer:
    """Emits every match of a regular expression as a word.

    Parameters
    ----------
    pattern : str
        In the syntax of the `regex` package. If it has groups, the first group is the word. The
        default splits at whitespace.
    """

    context_free = False

    def __init__(self, pattern: str = r"\S+") -> None:
        self.pattern = regex.compile(pattern)

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> Tokens:
        select = self._select_pattern
        if not spans and self.pattern.groups <= 1:
            return Tokens([select(text).findall(text) for text in texts])
        group = min(self.pattern.groups, 1)
        matches = [[m for m in select(text).finditer(text) if m[group]] for text in texts]
        return Tokens(
            words=[[match[group] for match in text_matches] for text_matches in matches],
            spans=[[match.span(group) for match in text_matches] for text_matches in matches],
        )

    def _select_pattern(self, text: str) -> re.Pattern[str] | regex.Pattern[str]:
        """Return `pattern`, or one that is equivalent for `text` and faster."""
        return self.pattern


class StandardTokenizer(PatternTokenizer):
    """Tokenizes any script, preserving identifiers such as W-2, C++, R&D and v2.1.3.

    Parameters
    ----------
    whole_words : bool, default True
        Keep hyphenated words and e-mail addresses whole, and emit emoji and currency signs.
    """

    context_free = True
    trailing = "_'&.,:-"
    """Characters that never end a word."""

    def __init__(self, whole_words: bool = True) -> None:
        super().__init__(_build_standard_pattern(whole_words))
        self.whole_words = whole_words
        self.separators = '!"%()*/;<=>?[\\]^`{|}~' + ("" if whole_words else "$@")
        """Characters that never occur in a word. Splitting at them yields fewer pretokens."""

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> Tokens:
        if spans or self.whole_words:
            return super().tokenize(texts, spans)
        find_words = self.pattern.findall
        is_simple = _SIMPLE_SPLIT_TEXT.fullmatch
        return Tokens(
            [
                text.replace("-", " ").split() if is_simple(text) else find_words(text)
                for text in texts
            ]
        )

    def tokenize_lines(self, text: str) -> str:
        """Return the words of each line of `text`, separated by spaces."""
        if self.whole_words and text.isascii():
            return " ".join(_ASCII_WORD_OR_LINE_FEED.findall(text))
        return " ".join(regex.findall(rf"(?V1x)(?| (\n) | {self.pattern.pattern} )", text))

    def _select_pattern(self, text: str) -> re.Pattern[str] | regex.Pattern[str]:
        return _ASCII_WHOLE_WORD if self.whole_words and text.isascii() else self.pattern
