"""Word lists for finding personal names. Names and places come from Faker's locale data."""

import pkgutil
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from textsom.text.languages import LANGUAGE_NAMES, stop_words

# Given names that are also ordinary words, and that Faker's list of English words lacks.
_AMBIGUOUS_NAMES = {
    "en": """abbey amber april august autumn barry bill billy bob brandy brooke bryan carol carrie
    chad charity chase christian cliff cole crystal daisy dale dawn dean destiny diamond don drew
    duke earl eve faith frank gene ginger glen grace graham grant guy harry hazel heath heather
    holly hope hunter iris ivy jack jade jasmine jay jean jimmy joy june kit lance lily mark
    martin mason max may melody mercedes misty nick norman olive pat patty pearl penny perry peter
    ray rich rick rob robin rod rose ruby sally sandy savannah sherry sierra sue summer tanner
    terry tucker victor violet wade warren will""",
    "fi": """aarre ahti aimo aino anna armas arvo aura aurora helmi ilma into jalo jouko kai kari
    kauko kukka kuisma lahja lilja lumi marja meri mika minna oiva onni orvokki otto pia pilvi
    rauha ritva sami sampo sara satu sini sisko suvi säde taimi taisto taru tarmo terho terttu
    toivo touko tuuli tyyne urho usko valo vappu varpu veikko veli vesa vieno viljo voitto
    vuokko""",
}
_COMMON_PROPER_NOUNS = """monday tuesday wednesday thursday friday saturday sunday january
february march july september october november december christmas easter god internet covid europe
european africa african asia asian america american americans british britain mexican mexicans
hispanic latino muslim muslims christians jewish democrat democrats democratic republican
republicans congress excel word outlook teams zoom slack google windows linux android iphone ipad
facebook instagram youtube whatsapp tiktok twitter microsoft apple amazon netflix python moodle
wilma powerpoint sharepoint github jira minecraft lego suomi suomen suomea suomeen suomessa
suomesta eurooppa afrikka aasia unicef london paris berlin stockholm chicago"""
_FINNISH_SUFFIX = r"(?:kin|kaan|kään|han|hän)?"
_FINNISH_CASES = "n|t|ll[aäe]|lt[aä]|ss[aä]|st[aä]|ksi"
_WEAK_ENDING = re.compile(rf"(?:{_FINNISH_CASES}){_FINNISH_SUFFIX}")
_VOWELS = "aeiouyäö"
_WEAK_GRADES = {
    "kk": "k", "pp": "p", "tt": "t", "nt": "nn", "lt": "ll", "rt": "rr", "ht": "hd", "nk": "ng",
    "mp": "mm", "lk": "l", "rk": "r", "t": "d", "p": "v",
}  # fmt: skip
_GRADATION = re.compile(r"(kk|pp|tt|[nlrh]t|[nlr]k|mp|(?<=[aeiouyäö])[tp])([aeiouyäö])$")
_FINNISH_ENDING = re.compile(rf"(?:{_FINNISH_CASES}|t?[aä]|n[aä]|[aeiouyäö]n|){_FINNISH_SUFFIX}")


@dataclass(frozen=True)
class NameLexicon:
    """Case-folded word lists for one set of languages.

    Attributes
    ----------
    certain_names : frozenset of str
        Frequent names that are not ordinary words, so that they are names in any letter case.
    ambiguous_names : frozenset of str
        Frequent given names that are also ordinary words, such as "will" and "satu".
    other_names : frozenset of str
        The given names and surnames of all locales.
    ordinary_words : frozenset of str
        Stop words and frequent English words.
    proper_nouns : frozenset of str
        Places, languages, dates and products, which are capitalized but name no person.
    finnish_stems : dict of str to str
        The base form of each inflectional stem of a name or a place. Empty without Finnish.
    """

    certain_names: frozenset[str]
    ambiguous_names: frozenset[str]
    other_names: frozenset[str]
    ordinary_words: frozenset[str]
    proper_nouns: frozenset[str]
    finnish_stems: dict[str, str]

    def find_base_form(self, word: str) -> str:
        """Return the name or place that `word` is a Finnish inflection of, or else `word`."""
        if word in self.certain_names or word in self.ambiguous_names or word in self.proper_nouns:
            return word
        for length in range(min(len(word), 20) - 1, 2, -1):
            stem = word[:length]
            if (name := self.finnish_stems.get(stem)) is not None:
                is_weak_grade = name[-1] in _VOWELS and stem != name and stem[-1] == name[-1]
                if (_WEAK_ENDING if is_weak_grade else _FINNISH_ENDING).fullmatch(word, length):
                    return name
        return word


@cache
def load_name_lexicon(languages: frozenset[str]) -> NameLexicon:
    """Build the lexicon for answers in `languages`, given as ISO 639-1 codes."""
    english = _load_provider("lorem", "en_US")
    ordinary_words = {word for language in languages | {"en"} for word in stop_words(language)}
    ordinary_words |= _fold(english.word_list).union(*map(_fold, english.parts_of_speech.values()))
    plurals = {f"{noun}s" for noun in _fold(english.parts_of_speech["noun"])}
    has_finnish = "fi" in languages
    local_names = _read_names(["fi_FI"] if has_finnish else ["en_US", "en_GB"], "first_names")
    given_names = _read_names(["en_US", "en_GB", "fi_FI"], "first_names")
    surnames = _read_names(["fi_FI"], "last_names")
    listed_names = {
        name for code in languages | {"en"} for name in _AMBIGUOUS_NAMES.get(code, "").split()
    }
    ambiguous_names = listed_names | (given_names & ordinary_words)
    # A short foreign name is often a word, as "sue" is in French, so it is never certain.
    certain_names = {name for name in given_names if len(name) > 4}
    certain_names |= local_names if languages <= {"en", "fi"} else set()
    certain_names |= {name for name in surnames if re.search(r"(?<!l[aä]i)(?<!kki)nen$", name)}
    certain_names -= {"alanen", "keskinen", "kivinen", "tuominen", "ylinen"}  # also words
    locales = [
        m.name for m in pkgutil.iter_modules(import_module("faker.providers.person").__path__)
    ]
    proper_nouns = _read_places() | set(_COMMON_PROPER_NOUNS.split()) | {*LANGUAGE_NAMES.values()}
    proper_nouns -= given_names
    inflected_names = sorted(given_names | surnames | listed_names | proper_nouns, reverse=True)
    stems = {s: name for name in inflected_names if has_finnish for s in _iter_finnish_stems(name)}
    return NameLexicon(
        frozenset(certain_names - ambiguous_names),
        frozenset(ambiguous_names),
        frozenset(_read_names(locales, "first_names") | _read_names(locales, "last_names")),
        frozenset(ordinary_words | (plurals - given_names)),
        frozenset(proper_nouns),
        stems | {name: name for name in inflected_names if has_finnish},
    )


def _load_provider(kind: str, locale: str) -> Any:
    return import_module(f"faker.providers.{kind}.{locale}").Provider


def _fold(words: Iterable[str]) -> set[str]:
    return {word.casefold() for word in words}


def _read_names(locales: Iterable[str], attribute: str) -> set[str]:
    name_lists = (getattr(_load_provider("person", locale), attribute, ()) for locale in locales)
    # A few locales compute their names in a property.
    return _fold(name for names in name_lists if isinstance(names, Iterable) for name in names)


def _read_places() -> set[str]:
    finnish, english = (_load_provider("address", locale) for locale in ("fi_FI", "en_US"))
    places = (*finnish.cities, *finnish.countries, *english.countries, *english.states)
    return _fold(place for place in places if " " not in place)


def _iter_finnish_stems(name: str) -> Iterator[str]:
    """Yield the stems to which case endings attach: Mati-, Virtase-, Markukse-, Johni-, Lahde-."""
    if name.endswith("nen"):
        yield from (name[:-3] + "se", name[:-3] + "s")
    elif name[-1] not in _VOWELS:
        yield name + "i"
        if name.endswith("s"):
            yield from (name[:-1] + "kse", name[:-1] + name[-2])
    else:
        weak_stem = _GRADATION.sub(lambda match: _WEAK_GRADES[match[1]] + match[2], name)
        yield weak_stem
        if name.endswith(("mäki", "lahti", "niemi", "järvi", "koski", "saari", "joki", "salmi")):
            yield from (name[:-1] + "e", weak_stem[:-1].replace("mäk", "mä") + "e")
