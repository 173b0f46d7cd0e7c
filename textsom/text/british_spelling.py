"""Conversion of British spellings to American ones. Snowball already conflates -ll- and -l-."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

_OUR_WORDS = """arbour ardour armour behaviour candour clamour colour demeanour endeavour favour
fervour flavour harbour honour humour labour neighbour odour parlour rancour rigour rumour saviour
savour splendour tumour valour vapour vigour"""
_RE_WORDS = "calibre centre fibre litre lustre meagre metre sombre spectre theatre"
_ISE_EXCEPTIONS = "advertis chastis expertis franchis merchandis paradis premis promis treatis"
"""Spelled -ise in American English too. The rule itself excludes advise, precise and the like."""
_ISE_SUFFIX = r"(?=(?:e[sd]?|ers?|ing|able|ability|ations?|ational(?:ly)?)\b)"
_WORD_STARTS = """aeroplane=airplane aetiolog=etiolog ageing=aging aluminium=aluminum anaesth=anesth
artefact=artifact centred=centered cheque=check coeliac=celiac faec=fec foet=fet gynaec=gynec
haem=hem jewellery=jewelry judgement=judgment manoeuvre=maneuver manoeuvri=maneuveri mould=mold
oedem=edem oesoph=esoph oestr=estr orthopaed=orthoped paed=ped plough=plow practis=practic
pyjama=pajama sceptic=skeptic sulph=sulf grey=gray programme=program tyre=tire"""
_REPLACEMENTS = dict(pair.split("=") for pair in _WORD_STARTS.split())


def find_american_spellings(words: Sequence[str]) -> dict[int, str]:
    """Return the American spelling of each British one of the lower-case `words`, by index."""
    text = "\n".join(["", *words])
    if text.count("\n") != len(words):  # a custom tokenizer's words may contain line breaks
        return find_american_spellings(["" if "\n" in word else word for word in words])
    suffix_rules, word_start = _compile_rules()
    patterns = [word_start, *(pattern for pattern, _ in suffix_rules)]
    ends = sorted(match.end() for pattern in patterns for match in pattern.finditer(text))
    line_counts = accumulate(text.count("\n", *bounds) for bounds in pairwise([0, *ends]))
    rows = [line_count - 1 for line_count in line_counts]
    text = "".join(f"\n{words[row]}" for row in rows)
    text = word_start.sub(lambda match: "\n" + _REPLACEMENTS[match[1]], text)
    for pattern, replacement in suffix_rules:
        text = pattern.sub(replacement, text)
    return dict(zip(rows, text.split("\n")[1:], strict=True))


@cache
def _compile_rules() -> tuple[list[tuple[re.Pattern[str], str]], re.Pattern[str]]:
    """Compile the rules. Each starts with a literal, which `re` finds by a fast scan."""
    ise_context = r"(?:(?<=\w\w\w[bdglnt]is)|(?<=\w[aeio][rm]is)|(?<=\wicis)|(?<=phasis))"
    rules = {
        rf"our{_match_after(_OUR_WORDS)}": "or",
        rf"is{_ISE_SUFFIX}{ise_context}(?!{_match_after(_ISE_EXCEPTIONS)})": "iz",
        rf"lys{_ISE_SUFFIX}(?<=\w\wlys)": "lyz",
        rf"re(?=s?\b){_match_after(_RE_WORDS)}": "er",
        rf"ence{_match_after('defence licence offence pretence')}": "ense",
        rf"logue(?=s?\b){_match_after('analogue catalogue dialogue')}": "log",
        r"aemi(?=[ac])": "emi",
        r"rrhoea": "rrhea",
    }
    # The last lookahead excludes programmer, programmed and greyhound.
    prefilter = "".join(f"[{''.join({word[i] for word in _REPLACEMENTS})}]" for i in range(4))
    word_start = rf"\n(?={prefilter})({'|'.join(_REPLACEMENTS)})(?!(?<=programme)[rd]|(?<=grey)h)"
    return [(re.compile(rule), new) for rule, new in rules.items()], re.compile(word_start)


def _match_after(words: str) -> str:
    """Return a pattern that matches at the end of any of the space-separated `words`."""
    return f"(?:{'|'.join(f'(?<={word})' for word in words.split())})"
