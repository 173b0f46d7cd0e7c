"""A lexicon that orders the labels of English and Finnish response scales.

A label's rank is its polarity (agree, disagree) times its intensity (slightly, strongly), or is
listed for a fixed phrase (never, often). The values are ordinal: they are chosen to order the
labels within one scale, and are never used as scores.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from textsom.sources.type_conversion import NULL_MARKERS, format_cell

_OFF_SCALE = re.compile(
    r"\b(do ?n'?o?t (really )?(know|understand|remember)"
    r"|(can'?t|cannot|can not|hard to) (say|choose)"
    r"|no (opinion|answer|response|basis|experience)|not (sure|applicable|asked|answered|stated)"
    r"|(prefer|rather) not|declined? to|refus(ed|al)"
    r"|unfamiliar \(|does ?n'?o?t apply|never heard|n/a\b"
    r"|(en|ei) (osaa|halua|haluta|tiedä|muista|ymmärrä)|vaikea sanoa"
    r"|ei (vastau|tietoa|koske|kokemu)"
    r"|ei mielipidettä|kieltäy|puuttuva|vet (ej|inte)|kan inte säga)"
    r"|^(dk|eos|unsure|missing|unknown|skipped|undetermined|invalid)$"
)
_UNCHECKED = re.compile(
    r"0|no|n|false|ei|nej|off|unchecked|not (selected|mentioned)|ei (valittu|mainittu)"
)

# In each table, the first matching pattern applies.
_PHRASE_RANKS = {
    r"neither|\bneutra|undecided|\beikä\b|\benkä\b|siltä väliltä|about the same|no change|ennallaan"
    r"|^(might|may) or (might|may) not"
    r"|^(maybe|ehkä|mixed|same|average|ok|okay|fair|so.so|tyydyttäv\w*|keskinkertai\w*)$|varken": 0,
    r"(almost|nearly|hardly) n?ever$|tuskin koskaan|juuri koskaan|juuri lainkaan": -3.5,
    r"\bnever\b|koskaan|milloinkaan|\baldrig|not at all|^none\b|lainkaan|ollenkaan|yhtään": -5,
    r"(almost|nearly) always|(lähes|melkein) aina|most of the time|nearly every|usually"
    r"|yleensä|useimmiten": 4.5,
    r"\balways\b|\baina\b|\balltid|all (of )?the time": 5,
    r"half (of )?the time|puolet ajasta": 1.1,
    r"sometimes|some of the time|several days|joskus|toisinaan|\bibland": 0.5,
    r"occasionally|once in a while|satunnaisesti|silloin tällöin": 0.3,
    r"^(a little|little|vähän|hieman)$": 0.6,
    r"^(very little|(hyvin|erittäin) vähän)$": 0.4,
    r"^(melko vähän)$": 0.8,
    r"^(some|medium|moderate|a (moderate|fair) amount|jonkin verran|kohtalai\w*)$": 1.3,
    r"^(below average|välttäv\w*)$": -1,
    r"^above average$": 1,
    r"^(yes|kyllä|ja|true)$": 2,
    r"^(no|ei|en|nej|false)$": -2,
    r"excellent|outstanding|critical|essential|a great deal|erinomai|kiitettäv|välttämät": 4.2,
    r"terrible|awful|surkea": -4.2,
}
_PERIOD_DAYS = {
    r"hour|tunn": 1 / 24,
    r"\bday\b|daily|päivittäin|päivässä|joka päivä": 1,
    r"week|viiko": 7,
    r"month|kuukau": 30,
    r"year|annual|vuode|vuosi": 365,
}
_MAGNITUDES = {r"^(k|thousand|tuhatta)$": 1e3, r"^(million|milj)": 1e6}
_FREQUENCY_FACTORS = {
    r"less (than|often)|harvemmin|\balle\b": 0.5,
    r"almost|nearly|lähes|melkein": 0.8,
    r"several|many|more than|useita|useammin|monta": 3.5,
    r"few|muutam": 2.5,
    r"twice|kahdesti|\bpari|kaksi": 2,
}
_INTENSITIES = {
    r"extremely|completely|totally|entirely|fully|absolutely|definitely|very strongly|täysin"
    r"|äärimmäisen|ehdottomasti|\bhelt\b": 4,
    r"erittäin|todella": 3.5,
    r"strongly|\bvery\b|highly|\bmuch (more|less|better|worse)|vahvasti|\bhyvin \w|\bmycket": 3,
    r"quite|fairly|mostly|rather|probably|melko|\baika\b|enimmäkseen|lähes|ganska": 1.6,
    r"moderately|kohtalaisen": 1.4,
    r"somewhat|partly|partially|tend to|jokseenkin|osittain|\bosin\b|jossain määrin|delvis": 1.2,
    r"slightly|mildly|a little|a bit|hieman|hiukan|\bvähän \w": 1,
}
_NEGATIVE_POLARITY = re.compile(
    r"\b(dis(agree|satisf|like|approv)|un(satisf|likely|important|happy|favo|comfort|true"
    r"|clear|safe|help|famil|concern|interest|accept|fair)"
    r"|in(effective|accurate|adequate|frequent)|oppose|bad"
    r"|poor|worse|false|negative|difficult|hard\b|low\b|less\b|rarely|seldom|eri mieltä|tyytymät"
    r"|huono|heik[ko]|epä|vaikea|harvoin|kieltei|merkityksetön|vastust|sällan|av annan åsikt)"
)
_POSITIVE_POLARITY = re.compile(
    r"\b(agree|satisf|like|approv|important|happy|favo|comfort|true|useful|helpful|effective"
    r"|good|well\b|better|positive|easy|high\b|more\b|often|frequent|a lot|much|relevant|confident"
    r"|samaa mieltä|tyytyväi|hyvä|hyvin$|tärkeä|todennäköi|helppo|usein|paljon|myöntei|kannat"
    r"|support|hyödylli|paikka+nsa|ofta|av samma åsikt)"
)
_NEGATION = re.compile(r"\b(not|ei|en|inte)\b|n't")
_NEGATED_INTENSIFIER = re.compile(
    r"\b(not (very|too|so|that|really|much)|(ei|en) (\w+ )?(kovin|juuri))"
)
_AMOUNT = re.compile(r"\d+(?:[ ,]\d{3})*(?:\.\d+)?")
_UPPER_BOUND = re.compile(r"<|less|under|below|earlier|up to|\balle\b|enintään|aiemmin|ennen")
_LOWER_BOUND = re.compile(r">|\+|more|over|above|later|\byli\b|vähintään|myöhemmin")


@lru_cache(maxsize=1 << 14)
def normalize_answer(cell: str) -> str:
    """Normalize an answer for comparison: `Agree` equals `agree. `, and `4` equals `4,0`."""
    key = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    key = key.translate(str.maketrans("’‘´`−–—", "''''---"))
    if re.fullmatch(r"[-+]?\d{1,15}(\.\d+|,0+)?(e[-+]?\d\d?)?", key):
        return format_cell(float(key.replace(",", ".")) + 0.0) or key
    return key.rstrip(".") or key


def parse_number(key: str) -> float | None:
    """Parse a normalized answer as a decimal number, or return None."""
    return float(key) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", key) else None


def is_empty(key: str) -> bool:
    """Test whether a normalized answer is a null marker. `none` is a valid answer."""
    return key in NULL_MARKERS and key != "none"


@lru_cache(maxsize=1 << 14)
def is_off_scale(label: str) -> bool:
    """Test whether `label` is a non-response, such as "don't know" or "not applicable"."""
    return len(label) < 80 and _OFF_SCALE.search(normalize_answer(label)) is not None


def is_unchecked(key: str) -> bool:
    return _UNCHECKED.fullmatch(key) is not None


def sort_scale_labels(labels: Sequence[str], use_numbers: bool = True) -> list[str] | None:
    """Sort the labels of a scale in ascending order.

    Tries embedded codes, frequencies, the polarity lexicon and numeric ranges, in that order.

    Parameters
    ----------
    labels : sequence of str
        The distinct labels.
    use_numbers : bool
        If False, use only the polarity lexicon.

    Returns
    -------
    list of str or None
        None unless some method gives every label a distinct rank.
    """
    keys = [normalize_answer(label)[:120] for label in labels]
    rankers = (
        (_rank_by_code, _rank_by_frequency, _rank_by_polarity, _rank_by_range)
        if use_numbers
        else (_rank_by_polarity,)
    )
    for rank_labels in rankers:
        ranks = rank_labels(keys)
        if None not in ranks and len(set(ranks)) == len(labels):
            return [label for _, label in sorted(zip(ranks, labels, strict=True))]
    return None


def has_monotonic_polarity(labels: Sequence[str]) -> bool:
    """Test whether `labels` run from negative through neutral to positive, or the reverse."""
    ranks = _rank_by_polarity([normalize_answer(label) for label in labels])
    signs = [(rank > 0) - (rank < 0) for rank in ranks if rank is not None]
    return sorted(signs) in (signs, signs[::-1])


def _lookup_pattern(patterns: dict[str, float], key: str) -> float | None:
    return next((value for pattern, value in patterns.items() if re.search(pattern, key)), None)


def _rank_by_code(keys: list[str]) -> list[float | None]:
    """Rank labels by an embedded code: `1 = Poor`, `2`, `Good (3)`."""
    matches = [
        re.search(r"^(-?\d+)(?:$|\s*[=:.)(-]\s*[^\d\s]|\s+[^\d\W])|\((\d+)\)$", k) for k in keys
    ]
    codes = [float(match[1] or match[2]) for match in matches if match]
    is_compact = codes and len(codes) == len(keys) and max(codes) - min(codes) <= 10
    return [*codes] if is_compact else [None]


def _rank_by_frequency(keys: list[str]) -> list[float | None]:
    """Rank labels by occurrences per day: `Once a week`, `2-3 times a month`, `Never`."""

    def parse_frequency(key: str) -> float | None:
        period = _lookup_pattern(_PERIOD_DAYS, key)
        if period is None or not re.search(r"\b(a|per|every|joka) |ly\b|ssa|ssä|ttain|ttäin", key):
            is_rare = re.search(r"less often|rarely|seldom|harvemmin|harvoin", key)
            return 0 if re.search(r"never|koskaan|lainkaan", key) else 1e-4 if is_rare else None
        digits = [float(digit) for digit in re.findall(r"\d+", key)] or [1]
        return (_lookup_pattern(_FREQUENCY_FACTORS, key) or 1) * sum(digits) / len(digits) / period

    return [parse_frequency(key) for key in keys]


def _rank_by_polarity(keys: list[str]) -> list[float | None]:
    # A unipolar scale ("not at all difficult" to "very difficult") ascends with intensity.
    is_unipolar = any(_NEGATIVE_POLARITY.search(key) and _NEGATION.search(key) for key in keys)
    if is_unipolar and not any(map(_POSITIVE_POLARITY.search, keys)):
        keys = [_NEGATIVE_POLARITY.sub("good", key) for key in keys]
    ranks = [_rank_label(key) for key in keys]
    # An unlisted word is positive if another label intensifies it: "Tasty" beside "Very tasty".
    ranked_text = " ".join(key for key, rank in zip(keys, ranks, strict=True) if rank is not None)
    return [
        2 if rank is None and f" {key} " in f"{ranked_text} " else rank
        for key, rank in zip(keys, ranks, strict=True)
    ]


@lru_cache(maxsize=1 << 12)
def _rank_label(key: str) -> float | None:
    if len(key.split()) > 7:
        return None
    if (phrase_rank := _lookup_pattern(_PHRASE_RANKS, key)) is not None:
        return phrase_rank
    if _NEGATED_INTENSIFIER.search(key):
        return -0.8
    intensity, is_negative, is_negated = (
        _lookup_pattern(_INTENSITIES, key),
        _NEGATIVE_POLARITY.search(key),
        _NEGATION.search(key),
    )
    if not (intensity or is_negative or is_negated or _POSITIVE_POLARITY.search(key)):
        return None
    return (intensity or 2) * (-1 if bool(is_negative) != bool(is_negated) else 1)


def _rank_by_range(keys: list[str]) -> list[float | None]:
    """Rank numeric ranges by their first bound: `Under 18`, `18-29`, `3 months - 1 year`."""

    def parse_bound(key: str) -> float | None:
        if not (match := _AMOUNT.search(key)):
            return -1 if re.search(r"never|^none|koskaan|yhtään|lainkaan", key) else None
        unit = re.search(r"[^\d\W]+", key[match.end() :])
        value = float(re.sub("[ ,]", "", match[0])) * (
            _lookup_pattern(_PERIOD_DAYS | _MAGNITUDES, unit[0] if unit else "") or 1
        )
        return value + (
            -0.001 if _UPPER_BOUND.search(key) else 0.001 if _LOWER_BOUND.search(key) else 0
        )

    has_ranges = any(
        re.search(r"\d\w?\s*(-|to)\s*\W?\d", k) or _UPPER_BOUND.search(k) or _LOWER_BOUND.search(k)
        for k in keys
    )
    return [parse_bound(key) for key in keys] if has_ranges else [None]
