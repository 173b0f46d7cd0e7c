"""Detection of numbers that are codes, not quantities: category codes and missing-value codes."""

import re
from collections.abc import Collection, Iterable, Mapping

from textsom.survey.scale_lexicon import normalize_answer

_CATEGORY_WORDS = re.compile(
    r"gender|sex|edu|educ|education|race|ethnic|ethnicity|marital|religion|party|occupation"
    r"|employment|industry|department|region|state|country|county|city|municipality|district|area"
    r"|zip|postcode|school|site|language|group|condition|treatment|category|type|status|code"
    r"|sukupuoli|koulutus|koulutusaste|siviilisääty|uskonto|puolue|ammatti|toimiala|osasto|alue"
    r"|maakunta|maa|kunta|postinumero|koulu|kieli|äidinkieli|\w*ryhmä|koodi"
)
_QUANTITY_WORDS = re.compile(
    r"age|years?|yrs|months?|weeks?|days?|hours?|minutes?|times?|number|num|n|count|many|much|size"
    r"|total|score|marks?|grade|rating|satisfaction|index|mean|rate|percent|income|population"
    r"|children|kids|siblings|ikä|vuosi|vuodet|vuotta|määrä|\w+määrä|lkm|montako|monta|koko|pisteet"
    r"|arvosana|keskiarvo|tulot|lapset"
)
_MAX_UNNAMED_CODES = 9
_SENTINEL_PATTERN = re.compile(r"9{2,}|9{2,}[678]|7{3,}|8{3,}")
_MIN_RATIO_OF_99, _MIN_SENTINEL_RATIO = 1.4, 2.5
"""Minimum ratios of a missing-value code to the largest other value. They are heuristic: 99 is a
code among ages of up to 70, and 999 is no code among prices of up to 499."""
_NEGATIVE_SENTINELS = {-1, -7, -8, -9, -66, -77, -88, -98, -99, -999, -9999}


def _split_name(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _has_word(pattern: re.Pattern[str], text: str) -> bool:
    return any(map(pattern.fullmatch, _split_name(text)))


def are_category_codes(name: str, wording: str, values: Collection[float]) -> bool:
    """Test whether the distinct `values` of a column are codes, whose mean is meaningless.

    They are if the column's name denotes a category, or if they are exactly 1 and 2.
    """
    if not all(value.is_integer() for value in values):
        return False
    if _has_word(_QUANTITY_WORDS, f"{name} {wording}"):
        return _split_name(name)[-1:] in (["group"], ["category"], ["code"])  # as in age_group
    # "school_liking" is a rating of the school, so only the last word of a name counts.
    words = [word for word in _split_name(name) if word not in ("level", "id")]
    # A long wording is a question, such as "Do you like your school?".
    last_words = words[-1:] + (_split_name(wording)[-1:] if len(wording.split()) <= 2 else [])
    return any(map(_CATEGORY_WORDS.fullmatch, last_words if len(words) <= 3 else ())) or (
        set(values) == {1, 2}
    )


def may_be_category_codes(name: str, wording: str, values: Collection[float]) -> bool:
    """Test for a few consecutive integers from 1, under a name that denotes no quantity."""
    is_consecutive = set(values) == set(range(1, len(values) + 1))
    return (
        is_consecutive
        and 2 <= len(values) <= _MAX_UNNAMED_CODES
        and not _has_word(_QUANTITY_WORDS, f"{name} {wording}")
    )


def find_sentinel_values(values: Iterable[float]) -> list[float]:
    """Return the conventional missing-value codes, such as 999 and -9, that are outliers."""
    ordered = sorted(values)
    high_codes = [value for value in ordered if _SENTINEL_PATTERN.fullmatch(f"{value:.15g}")]
    ordinary = [value for value in ordered if value not in high_codes]
    if len(ordinary) < 2:
        return []
    sentinels, maximum = [], ordinary[-1]
    for code in high_codes:
        if code >= (_MIN_RATIO_OF_99 if code == 99 else _MIN_SENTINEL_RATIO) * maximum:
            sentinels.append(code)
        else:
            maximum = max(maximum, code)
    negatives = [value for value in ordered if value < 0]
    # A variable with valid negative values has them next to zero: -1, 0, 1, or a change of -1.
    is_signed = -1 in negatives and (0 in ordered or maximum == 1)
    if _NEGATIVE_SENTINELS.issuperset(negatives):
        sentinels += [value for value in negatives if value != -1 or not is_signed]
    return sorted(sentinels)


def parse_anchored_scale(labels: Mapping[str, str]) -> dict[str, float] | None:
    """Parse a numeric scale on which only some points have words, such as "0 - Not at all", "1".

    Parameters
    ----------
    labels : mapping of str to str
        The value label of each distinct cell, or the cell itself if it has none.

    Returns
    -------
    dict of str to float, or None
        Each cell's number. None unless at least half of the labels are just that number.
    """
    keys = {cell: normalize_answer(cell) for cell in labels}
    matches = {cell: re.match(r"-?\d+(?=$|\s*[=:(-]\s*[^\W\d])", key) for cell, key in keys.items()}
    numbers = {cell: match[0] for cell, match in matches.items() if match}
    bare_count = sum(normalize_answer(labels[cell]) == number for cell, number in numbers.items())
    if len(numbers) < len(labels) or not len(labels) / 2 <= bare_count < len(labels):
        return None
    return {cell: float(number) for cell, number in numbers.items()}
