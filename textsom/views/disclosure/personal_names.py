"""Detection of probable personal names in open answers, whatever their frequency.

Three kinds of evidence are combined: name lists, the words around an occurrence, and how the same
word is capitalized and used in all of the study's answers. The first word of a sentence is
capitalized regardless, so it is resolved from the word's other occurrences, as in Mikheev's
document-centred approach.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from textsom.views.disclosure.name_lexicon import load_name_lexicon

_TOKEN = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:['’]\p{L}+)*|[.!?:;,\n\"“”•(]")
_PLACEHOLDER = re.compile(r"name|nimi", re.IGNORECASE)
_POSSESSIVE = re.compile(r"'s$")
_TITLE = re.compile(r"mr|mrs|ms|miss|dr|prof|herra|rouva|neiti")
_ROLE = re.compile(
    r"teacher|manager|boss|supervisor|colleague|friend|nurse|doctor|professor|coach|president"
    r"|named|called|dear|thanks|ope|opettaja\w*|esimie\w+|pomo\w*|rehtori\w*|kaveri\w*|kiitos"
)
_THING_MARKER = re.compile(r"in|at|on|the|a|an|via|into|our|use|uses|used|using|visit|near")
_FINNISH_LOCATIVE = re.compile(r".{3,}ss[aä]")
_THIRD_PERSON_VERB = re.compile(
    r"is|was|has|had|does|did|isn't|wasn't|doesn't|didn't|said|told|gave|made|took|and|from|who"
    r"|(?!need$|.*[su]s$)\w{2,}(?:s|ed)|on|oli|ja"
)
_FUNCTION_WORD_READING = re.compile(
    r"i|you|we|they|it|he|she|this|that|the|a|my|me|us|to|for|of|se|me\w+lle|minulle|mulle|että"
)
"""Matches a word after which an ambiguous name is a verb, as in "Hope you" and "Anna meille"."""
_FREQUENT_HOMOGRAPHS = frozenset(
    ("toivon", "toivoa", "toivot", "annan", "annat", "pian", "ainoa", "tuomaan")
)
"""Finnish words that are rarely the inflected names that they are spelled like."""


@dataclass(frozen=True)
class NameParameters:
    """Thresholds of name detection: heuristics, not fitted to data.

    Attributes
    ----------
    max_capitalized_proportion : float
        In a text with more capitalized words than this, letter case is no evidence.
    min_thing_proportion : float
        An unlisted proper noun is a thing or a place if this proportion of its occurrences is in
        a context such as "in Excel", and none is in a context such as "Mr Okafor".
    min_keyword_proportion : float
        A keyword is a name if at least this proportion of its occurrences are names.
    """

    max_capitalized_proportion: float = 0.7
    min_thing_proportion: float = 0.2
    min_keyword_proportion: float = 0.25


_PARAMETERS = NameParameters()


class _Token(NamedTuple):
    """A word and its neighbours in the same clause, all case-folded."""

    start: int
    end: int
    word: str
    previous: str
    following: str
    is_capitalized: bool
    is_upper: bool
    is_initial: bool
    """Whether the position or the text's style explains the capitalization."""


def _fold(word: str) -> str:
    return word.casefold().replace("’", "'")


def _split_tokens(text: str) -> Iterator[_Token]:
    matches = list(_TOKEN.finditer(text))
    folded = ["", *(_fold(match[0]) for match in matches), ""]
    initials = [match[0][0].isupper() for match in matches if match[0][0].isalpha()]
    is_title_case = len(initials) > 3 and (
        sum(initials) > _PARAMETERS.max_capitalized_proportion * len(initials)
    )
    for index, match in enumerate(matches):
        is_placeholder = text[match.start() - 1 : match.end() + 1] == f"[{match[0]}]"
        if not match[0][0].isalnum() or (is_placeholder and _PLACEHOLDER.fullmatch(match[0])):
            continue
        previous, word, following = folded[index : index + 3]
        if previous == "." and _TITLE.fullmatch(folded[index - 1]):
            previous = folded[index - 1]
        base = _POSSESSIVE.sub("", word)
        yield _Token(
            match.start(),
            match.end() - (len(word) - len(base)),
            base,
            previous,
            "is" if base != word else following,  # a possessive is evidence, as a verb is
            match[0][0].isupper(),
            match[0].isupper(),
            is_title_case or not (previous[:1].isalnum() or previous == ","),
        )


class NameDetector:
    """Finds probable personal names in the answers of one study.

    Parameters
    ----------
    texts : iterable of str
        All of the study's open answers.
    languages : iterable of str
        Their ISO 639-1 codes.
    """

    def __init__(self, texts: Iterable[str], languages: Iterable[str]) -> None:
        languages = frozenset(languages)
        self._lexicon = load_name_lexicon(languages)
        self._capitalizes_nouns = "de" in languages
        self._texts = Counter(texts)
        self._base_forms: dict[str, str] = {}
        self._evidence: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, count in self._texts.items():
            for token in _split_tokens(text):
                self._add_evidence(token, count)
        self._word_counts, self._name_counts = Counter[str](), Counter[str]()
        for text, count in self._texts.items():
            for token, is_name in self._classify_tokens(text):
                self._word_counts[token.word] += count
                self._name_counts[token.word] += count * is_name

    def find_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the (start, end) offsets of the probable personal names in `text`."""
        return [(t.start, t.end) for t, is_name in self._classify_tokens(text) if is_name]

    def contains_name(self, keyword: str) -> bool:
        """Return whether a word of `keyword`, which has no context, is probably a name."""
        return any(
            self._name_counts[token.word] >= _PARAMETERS.min_keyword_proportion * count
            if (count := self._word_counts[token.word])
            else self._has_name_majority(self._get_base_form(token.word))
            for token in _split_tokens(keyword)
        )

    def is_ordinary_word(self, word: str) -> bool:
        """Return whether `word` is listed as no name, or is written in lower case in the study."""
        word, lexicon = _fold(word), self._lexicon
        base = self._get_base_form(word)
        is_word = word in lexicon.ordinary_words and word not in lexicon.other_names
        evidence = self._evidence[base]
        return (
            is_word or base in lexicon.proper_nouns or evidence["lower"] > evidence["capitalized"]
        )

    def _get_base_form(self, word: str) -> str:
        if word not in self._base_forms:
            is_word = word in self._lexicon.ordinary_words
            self._base_forms[word] = word if is_word else self._lexicon.find_base_form(word)
        return self._base_forms[word]

    def _add_evidence(self, token: _Token, count: int) -> None:
        evidence = self._evidence[self._get_base_form(token.word)]
        if not token.is_capitalized:
            evidence["lower"] += count
        elif not token.is_initial and not token.is_upper:
            evidence["capitalized"] += count
            evidence["person"] += count * _has_person_context(token)
            evidence["thing"] += count * bool(
                _THING_MARKER.fullmatch(token.previous) or _FINNISH_LOCATIVE.fullmatch(token.word)
            )

    def _has_name_majority(self, base: str) -> bool:
        """Return whether `base` is a certain name, or is mostly used as the name of a person."""
        lexicon, evidence = self._lexicon, self._evidence[base]
        if base in lexicon.certain_names:
            return True
        if evidence["capitalized"] <= evidence["lower"]:
            return False
        return base in lexicon.ambiguous_names or self._is_personal_proper_noun(base)

    def _is_personal_proper_noun(self, base: str) -> bool:
        """Return whether a word that is capitalized within sentences may denote a person."""
        lexicon, evidence = self._lexicon, self._evidence[base]
        if base in lexicon.proper_nouns or len(base) < 2 or re.match(r"i'|(mrs?|ms|dr)$", base):
            return False
        is_listed = base in lexicon.other_names
        if evidence["person"]:
            return is_listed or base not in lexicon.ordinary_words
        if evidence["thing"] >= _PARAMETERS.min_thing_proportion * max(1, evidence["capitalized"]):
            return False
        if evidence["lower"] > evidence["capitalized"]:
            return False
        if base in lexicon.ordinary_words:  # a surname such as Cook, if it is never a noun
            return is_listed and not evidence["lower"] and not self._capitalizes_nouns
        return is_listed or not self._capitalizes_nouns

    def _classify_tokens(self, text: str) -> list[tuple[_Token, bool]]:
        """Classify each word. A capitalized word that directly follows a name is its surname."""
        results: list[tuple[_Token, bool]] = []
        for token in _split_tokens(text):
            is_name = self._is_name(token)
            if results and results[-1][1] and not is_name:
                is_adjacent = text[results[-1][0].end : token.start] in (" ", "-")
                is_name = is_adjacent and self._is_surname(token, results[-1][0])
            results.append((token, is_name))
        return results

    def _is_surname(self, token: _Token, given_name: _Token) -> bool:
        if token.is_capitalized and not token.is_initial and not token.is_upper:
            return not token.word.startswith("i'")
        base = self._get_base_form(token.word)
        return (
            token.is_capitalized == given_name.is_capitalized
            and base in self._lexicon.other_names
            and base not in self._lexicon.ordinary_words
            and token.word not in ("said", "made")
        )

    def _is_name(self, token: _Token) -> bool:
        lexicon, base = self._lexicon, self._get_base_form(token.word)
        if base in lexicon.certain_names and base == token.word:
            return True
        is_listed = base in lexicon.other_names and base not in lexicon.proper_nouns
        if is_listed and _TITLE.fullmatch(token.previous) and base not in lexicon.ordinary_words:
            return True
        if base in lexicon.certain_names:
            # A short name's inflection is often an ordinary word, as "Anu" has "anun".
            is_distinctive = len(base) > 3 and token.word not in _FREQUENT_HOMOGRAPHS
            return token.is_capitalized or is_distinctive or self._evidence[base]["capitalized"] > 0
        if base in lexicon.ambiguous_names:
            return self._is_ambiguous_name(token, base)
        if not token.is_capitalized or token.is_upper:
            return base not in lexicon.ordinary_words and self._has_name_majority(base)
        if not token.is_initial:
            return self._is_personal_proper_noun(base)
        evidence = self._evidence[base]
        if evidence["capitalized"]:
            return self._has_name_majority(base)
        is_word = base in lexicon.ordinary_words or evidence["lower"] > 0 or len(base) < 3
        return is_listed and not is_word

    def _is_ambiguous_name(self, token: _Token, base: str) -> bool:
        """Classify an occurrence of a given name that is also a word, such as "will"."""
        evidence, is_word = self._evidence[base], token.word in self._lexicon.ordinary_words
        has_verb = _THIRD_PERSON_VERB.fullmatch(token.following) is not None
        if token.is_capitalized and not token.is_initial and not token.is_upper:
            is_month = base in ("april", "may", "june", "august") and (
                token.previous in ("in", "since", "until", "last", "next", "of", "during")
                or (token.previous + " ")[0].isdigit()
                or token.following[:1].isdigit()
            )
            return not is_month
        if _TITLE.fullmatch(token.previous):
            return True
        if token.word in _FREQUENT_HOMOGRAPHS and not self._has_name_majority(base):
            return False
        if not token.is_capitalized:
            is_subject = token.following in ("is", "was", "has") and evidence["capitalized"] > 0
            return is_subject or (not is_word and self._has_name_majority(base))
        if _FUNCTION_WORD_READING.fullmatch(token.following):
            return False
        if base in ("will", "may"):  # a modal verb is followed by an infinitive or an adverb
            return has_verb or not token.following.isalpha()
        return has_verb or evidence["capitalized"] >= evidence["lower"]


def _has_person_context(token: _Token) -> bool:
    return bool(_TITLE.fullmatch(token.previous) or _ROLE.fullmatch(token.previous))
