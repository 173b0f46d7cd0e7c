"""Detection of non-answers to open questions, such as "-", "no comment" and "en tiedä"."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from textsom.text.normalization import fold_case, normalize_word

STATUSES = ("answered", "non-answer", "empty")
ANSWERED, NON_ANSWER, EMPTY = range(3)
_MAX_NON_ANSWER_LENGTH = 100
"""Texts with more characters are not matched against the patterns."""
_MIN_BRACKETED_PROPORTION = 0.9
_MISSING_CODE = re.compile(r"-(?:9+|66|77|88|98)(?:\.0)?|9{3,5}")
"""Codes that survey tools and data archives write for an unanswered question."""
_EMOJI = regex.compile(
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}--[🤷♀♂❓❔]]|[:;]-?[()]", regex.V1
)
"""Emoji and emoticons, which are answers, except those that mean "don't know"."""

# For each language: filler words, which are removed first, and a pattern of non-answer phrases.
# "Nothing" and "no" are excluded: they are valid answers to a question such as "What is worst?".
_NON_ANSWER_RULES = {
    "en": (
        """a about actually all am an any anything at be either enough even exactly have honest
        honestly i im is issue issues it just lot much of on one question quite really sorry
        subject that the these this to topic um well what with yet""",
        """(?:d[oi]nt|do not|wouldnt|not) know|dunno|dk|idk|n ?a|not applicable|nan|null|skip
        |(?:no|not|d[oi]nt|do not)(?: other| further| no)? (?:idea|clue|comments?|opinions?
        |response|answer)|not (?:sure|certain|knowledgeable|familiar(?: comment)?)|unsure|refused?
        |(?:cant|can ?not|hard|(?:prefer|rather) not) (?:say|tell|answer|think)
        |(?:dont|do not|cant) (?:remember|recall)|nothing (?:add|say|comes mind)""",
    ),
    "fi": (
        """eh enää että hmm ihan ja kovin kyl kyllä kysymykseen mie minä mitään muuta mä mää nyt no
        oikeastaan oikee oikeen oikeestaan oikein paljon semmosta siihen sitä taida tarkemmin tohon
        tota tuohon tähän tätä vaikka yhtään öö ööö""",
        """eos|e o s|vaikea sanoa|paha sanoa|ei (?:vastausta|kommentteja|kommenttia|mielipidettä)
        |ei (?:ole |oo )?(?:tietoa|hajua|hajuakaan|aavistustakaan|sanottavaa|lisättävää)
        |(?:en|ei|e[mn] ?mää?) ?(?:tiedä|tiiä|tiijä|tie|tiä|tietää|muista|keksi|kommentoi|vastaa
        |(?:oss?aa?|halua|haluu) (?:sanoa|sanoo|sannoo|vastata|kertoa))|ei tu[lu]e? mieleen""",
    ),
    "sv": (
        "jag riktigt tyvärr",
        "vet (?:inte|ej)|ingen (?:aning|kommentar|åsikt)|inga kommentarer",
    ),
    "de": ("ich leider es habe", "wei(?:ß|ss) nicht|keine (?:ahnung|angabe)|kein kommentar|k ?a"),
    "fr": ("je ne", "sais pas|nsp|aucune idée|sans (?:avis|opinion)|pas de commentaires?"),
    "es": ("yo lo tengo", "no (?:sé|se|sabe|contesta|idea)|ns|nc|ni idea|sin comentarios?"),
}
_HEDGES = {
    "en": "basically etc guess honestly maybe perhaps possibly probably really think um",
    "fi": "kenties luulen luultavasti mielestä mielestäni oikeen oikein varmaan varmaankin",
}


def get_hedge_words(language: str) -> list[str]:
    """Return the hedges of `language`, such as "maybe". Studies treat them as stop words."""
    return _HEDGES.get(language, "").split()


def find_placeholders(texts: Iterable[str]) -> list[str]:
    """Return words that occur almost only in square brackets, such as the redaction `[name]`."""
    corpus = fold_case(normalize_word("\n".join(texts)))
    bracketed_counts = Counter(re.findall(r"\[([^\W\d_]+)\]", corpus))
    total_counts = Counter(re.findall(r"[^\W_]+", corpus)) if bracketed_counts else bracketed_counts
    return [
        word
        for word, count in bracketed_counts.items()
        if count >= max(2, _MIN_BRACKETED_PROPORTION * total_counts[word])
    ]


def classify_answers(
    texts: Sequence[str], language: str, extra_non_answers: Iterable[str] = ()
) -> np.ndarray:
    """Classify texts as answers, non-answers or empty, ignoring case and punctuation.

    Parameters
    ----------
    texts : sequence of str
    language : str
        Language codes, separated by commas. The English patterns are always applied too.
    extra_non_answers : iterable of str
        Additional texts to classify as non-answers.

    Returns
    -------
    ndarray of shape (len(texts),)
        Indices into `STATUSES`. A non-answer contains only non-answer phrases and filler words.
    """
    language_rules = [
        _NON_ANSWER_RULES[code]
        for code in dict.fromkeys(("en", *language.split(",")))
        if code in _NON_ANSWER_RULES
    ]
    rules = [
        (set(fillers.split()), _compile_phrases(phrases)) for fillers, phrases in language_rules
    ]
    exact_non_answers = {_split_tokens(text) for text in extra_non_answers} | {
        ("n", "a"),
        ("x",),
    }

    def classify_text(text: str) -> int:
        if not text.strip() or _MISSING_CODE.fullmatch(text.strip()):
            return EMPTY
        if len(text) > _MAX_NON_ANSWER_LENGTH:
            return ANSWERED if re.search(r"[^\W_]", text) or _EMOJI.search(text) else NON_ANSWER
        words = _split_words(text)
        matches = (
            pattern.fullmatch("".join(f"{word} " for word in words if word not in fillers))
            for fillers, pattern in rules
        )
        tokens = tuple(words) or _split_tokens(text)
        return NON_ANSWER if not tokens or tokens in exact_non_answers or any(matches) else ANSWERED

    status_by_text = {text: classify_text(text) for text in set(texts)}
    return np.fromiter(map(status_by_text.__getitem__, texts), np.int8, len(texts))


def _compile_phrases(phrases: str) -> re.Pattern[str]:
    one_line = re.sub(r"\n *", "", phrases)
    return re.compile(f"(?:(?:{one_line}) )+")


def _split_tokens(text: str) -> tuple[str, ...]:
    """Return the words of `text`, or its emoji if it has no words."""
    return tuple(_split_words(text) or _EMOJI.findall(text))


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("['´`]", "", fold_case(normalize_word(text))))
