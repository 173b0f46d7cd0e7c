"""Masks the structure of e-mail: greetings, signatures, disclaimers, headers and quoted replies."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textsom.kernels.literal_search import WordStartFinder, match_literals
from textsom.preprocessors import email_phrases as phrases
from textsom.preprocessors.chain import merge_spans
from textsom.preprocessors.rules import RulePreprocessor, find_line_spans, match_at_offsets
from textsom.protocols import MaskedSpan, TextEdit
from textsom.text.content import remove_spans


@dataclass(frozen=True)
class EmailParameters:
    """Set by hand, with synthetic mail and 20 Newsgroups in view.

    Attributes
    ----------
    max_signature_length : int
        In characters. A closing that is followed by more text masks only the short lines after it.
    min_reply_count, max_reply_count : int
        The number of replies that `fit` needs, and uses, to test whether quotes are on topic.
    min_related_share : float
        Quotes are content if this share of the replies is more similar to its own quote than to
        another one. Unrelated quotes give 0.5.
    """

    max_signature_length: int = 700
    min_reply_count: int = 50
    max_reply_count: int = 500
    min_related_share: float = 0.7


_PARAMETERS = EmailParameters()

_NAME = r"(?!I\b)[A-ZÀ-ÖØ-ÞŠŽ][\w'’.-]*+"
_ADDRESSEE = rf"(?i:{phrases.ADDRESSEES})\b"
_GREETING = re.compile(
    r"\s*+(?:(?i:dear|arvoisa)(?: [\w./-]++){1,4} ?[,:!\r\n]"
    rf"|(?i:{phrases.GREETINGS})\b(?: (?:{_ADDRESSEE}|{_NAME})){{0,4}} ?(?:[,:!.\r\n]|(?<=\.)\s)"
    rf"|(?i:{phrases.GREETINGS}|{phrases.AMBIGUOUS_GREETINGS})(?: {_ADDRESSEE})++"
    r"|(?i:hi|hello|hei|moi|hej) (?![Ww]orld))"
)
_CLOSING = re.compile(
    # A closing starts a line, or is capitalized unless it is unambiguous.
    r"(?<!\w)(?:^|(?=[A-Z]|-- |(?:kind|best|warm|with|yours|med) |terv|mvh|ystäv|parh|t[.:]|yt))"
    rf"(?:(?i:{phrases.CLOSINGS})\b(?! (?:{phrases.CONTINUATIONS})\b)"
    rf"|^[ \t]*+(?:--|(?i:{phrases.SHORT_CLOSINGS})[,.!:]?)[ \t\r]*+$"
    rf"|(?=[A-Z]|terveisin|mvh)(?i:{phrases.SHORT_CLOSINGS})[,:]?\s++(?={_NAME})"
    rf"|^[ \t]*+(?i:{phrases.THANKS})[,.!]?[ \t\r]*+\n\s*+"
    rf"(?={_NAME}(?: {_NAME}){{0,3}}[ \t\r]*+(?:$|[,|]))"
    rf"|(?=[A-Z])(?i:{phrases.THANKS})[,!] (?={_NAME}(?: {_NAME}|\s*+\Z|[ \t\r]*+\n))"
    rf"(?!(?:{_NAME} ){{2}}(?:[a-z']++ ){{3}})"
    rf"|(?:^|(?<=[.?!] ))(?:t[.:]|T:|[Yy]t[.:]?) (?={_NAME}(?: {_NAME}|\s*+\Z|[ \t\r]*+\n))"
    rf"|(?<=[.?!] )-- (?={_NAME} {_NAME}))",
    re.MULTILINE,
)
_POSTSCRIPT = re.compile(r"(?<!\w)(?:P\.? ?S[.:]|PS |EDIT:|Edit:|Update:)")
_SHORT_LINES = re.compile(r"(?:\s*+[^\n]{1,60}+(?<![.?])(?:\n|\Z)){0,6}")
_MAIL_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)*\.[a-z]{2,}\b")
_PHONE_NUMBER = re.compile(
    r"(?=[+TPMtpm])(?:\b(?i:tel|phone|mobile|puh|tfn)\b\.?:? ?[+(]?|\+)\d[\d ()-]{5,18}\d"
)
_LAST_PARAGRAPH = re.compile(
    rf"\n[ \t\r]*+\n(?P<closing>{_NAME}(?: \w++){{0,3}},[ \r]*+\n++|{_NAME}[ \r]*+\n)?"
    rf"{_NAME}(?: {_NAME}){{1,2}}(?:(?:,| [|-]) [^\n]{{1,100}}+)?[ \r]*+"
    r"(?:\n[^\n]{1,200}+){0,7}\s*+\Z"
)
_DEVICE_FOOTER = re.compile(phrases.DEVICE_FOOTERS)
_FOOTER_HINTS = [
    "his e-mail",
    "his email",
    "his E-mail",
    "his Email",
    "his message",
    "his communication",
    "his transmission",
    "THIS ",
    "iality N",
    "iality n",
    "IALITY N",
    "intended rec",
    "environment bef",
    "ämä sähköp",
    "ämä viesti",
    "etta e-",
    "etta me",
    "etta mail",
    "här me",
    "här e-",
    "här mail",
    "Sent from",
    "Outlook",
    "Lähetetty",
    "Skickat",
    "gesendet",
    "ertraulich",
]
_SENTENCE_REST = r"(?:[^.\n]|\.(?=\S)|\n(?=[a-zåäö])){0,400}+\.?"
_DISCLAIMER = re.compile(
    rf"\b(?:{phrases.DISCLAIMERS}){_SENTENCE_REST}"
    rf"(?:\s++(?=[^.]{{0,300}}?(?:{phrases.DISCLAIMER_WORDS})){_SENTENCE_REST}){{0,10}}",
    re.IGNORECASE,
)

_QUOTED_LINES = re.compile(r"\n(?:[ \t]*+(?:[|:]|[A-Z]{1,3})?>.*+\n?)++")
_ATTRIBUTION_END = rf"(?<!\w)(?:{phrases.WROTE})\b[^\n:]{{0,100}}+(?:(?<=\d):\d[^\n:]{{0,80}}+)?:"
_VERB_AND_COLON = re.compile(_ATTRIBUTION_END)
_DATED_ATTRIBUTION = re.compile(
    r"\b(?=[A-ZÀ-Þ\dmtkplsof])(?:"  # rejects most offsets quickly
    r"(?:\b(?:On|Am|Le|El|Op|Den|(?i:ma|ti|ke|to|pe|la|su|mån|tis|ons|tors|fre|lör|sön)(?= \d)),? "
    rf"(?:[^\W\d]{{2,9}}[.,]{{0,2}} ){{0,2}}\d|\bIn article "
    r"|\b\d[\d./-]{0,9}+(?: \w{3,12}\.? \d{4})?,? (?:klo?\.? |at )?\d\d?[:.]\d\d\b)"
    rf"[^\n]{{0,160}}?\n?{_ATTRIBUTION_END}"
    rf"|(?:\b[A-ZÀ-Þ][\w'-]*+ ){{1,3}}[<(][\w.+-]++@[\w.-]++[>)] {_ATTRIBUTION_END})"
)
_LINE_ATTRIBUTION = re.compile(rf"^[^\n?!]{{0,100}}?{_ATTRIBUTION_END}(?=[ \t\r]*\n)", re.MULTILINE)
_DATED = re.compile(r"\d{4}|\d[:.]\d\d|\w@\w")
_REPORTED_SPEECH = re.compile(rf"[^@]* [a-zåäö]++ (?:{phrases.WROTE}): [^\s>]")
"""A sentence such as "On 3 May 2024 the doctor wrote: rest", which names no sender."""
_WROTE = re.compile(phrases.WROTE)
_ANY_HEADER = f"{phrases.FROM_HEADERS}|{phrases.SUBJECT_HEADERS}|{phrases.OTHER_HEADERS}"
_HEADER_BLOCK = re.compile(
    rf"(?P<forwarded>(?i:{phrases.FORWARDED_MESSAGE}))(?: ?-{{2,20}}|:)"
    rf"|(?i:{phrases.ORIGINAL_MESSAGE}) ?-{{2,20}}|(?i:{phrases.REPLY_DELIMITERS})\.? ?[#=_-]{{2,}}"
    rf"|\b(?:{phrases.FROM_HEADERS}): (?=[^\n]{{1,150}}?\s(?:{_ANY_HEADER}): )"
    # A journey or a transfer also has a "From:" and a "To:".
    rf"(?=(?s:.){{0,400}}?(?:\w@\w|\s(?:{phrases.SUBJECT_HEADERS}|{phrases.SENT_HEADERS}):))"
)
_LEADING_DASHES = re.compile(r"(?:-{2,20} ?)?\Z")
_MAX_LEADING_DASHES_LENGTH = 21
_HEADER_HINTS = [f"{name}:" for name in phrases.FROM_HEADERS.split("|")]
_HEADER_HINTS += ["essage-", "essage -", "essage:", "iesti", "eddelande", "brev", "achricht"]
_HEADER_HINTS += ["this line", "THIS LINE"]
_HEADER_FIELD = re.compile(
    rf"\s*+(?:(?P<subject>(?:{phrases.SUBJECT_HEADERS}):)"
    rf"|(?:{_ANY_HEADER}):[^\n]{{0,300}}?(?=\n|\s(?:{_ANY_HEADER}):))"
)
_SUBJECT_REST = re.compile(r"[^\n]{0,200}+\n")
_TITLE_PREFIX = re.compile(
    rf"(?i: *(?:(?:{phrases.TITLE_PREFIXES}) ?: |\[(?:{phrases.TITLE_TAGS})\]:?))+"
)
_WORD = re.compile(r"[^\W\d_]{4,}")

# Trying a pattern at every offset would take most of a build's time.
_QUOTE_STARTS = WordStartFinder(
    f"{phrases.WROTE}|{phrases.FORWARDED_MESSAGE}|{phrases.ORIGINAL_MESSAGE}".split("|")
    + phrases.REPLY_DELIMITERS.split("|")
    + [f"{name}: " for name in phrases.FROM_HEADERS.split("|")]
)
_CONVENTION_STARTS = WordStartFinder(
    f"{phrases.CLOSING_STARTS}|{phrases.FOOTER_STARTS}|tel|phone|mobile|puh|tfn".split("|")
    + [f"--{space}" for space in " \t\r\n"]
    + [f"+{digit}" for digit in range(10)]
)


class EmailPreprocessor(RulePreprocessor):
    """Masks the conventional parts of a message, with or without its line breaks.

    Quoted earlier messages are masked unless `fit` finds that they share their replies' subject, as
    in a discussion forum.
    """

    rewrites = False
    triggers = (
        *_FOOTER_HINTS,
        *_HEADER_HINTS,
        *phrases.WROTE.split("|"),
        *phrases.FRAGMENTS,
        *[
            f"\n{case(word)}"
            for word in phrases.GREETING_STARTS
            for case in (str.lower, str.title, str.upper)
        ],
    )

    def __init__(self) -> None:
        self.masks_quotes = True

    def fit(self, sample: Sequence[str]) -> None:
        replies, quotes = [], []
        for text in sample:
            if ">" not in text and ": " not in text and ":\n" not in text:
                continue
            if quote_spans := [span for span in _find_quotes(text) if span.kind == "quote"]:
                replies.append(remove_spans(text, merge_spans(_find_all_spans(text), text)))
                quotes.append(" ".join(text[span.start : span.end] for span in quote_spans))
                if len(replies) == _PARAMETERS.max_reply_count:
                    break
        self.masks_quotes = (
            len(replies) < _PARAMETERS.min_reply_count
            or _measure_related_share(replies, quotes) < _PARAMETERS.min_related_share
        )

    def edit_text(self, text: str) -> TextEdit:
        spans = _find_all_spans(text)
        return TextEdit(spans=[span for span in spans if self.masks_quotes or span.kind != "quote"])

    def transform_titles(self, titles: Sequence[str]) -> dict[int, TextEdit]:
        """Mask prefixes such as "Re:" and "[EXTERNAL]"."""
        rows = np.flatnonzero(match_literals(titles, [": ", "\n["])).tolist()
        matches = ((row, _TITLE_PREFIX.match(titles[row])) for row in rows)
        return {row: TextEdit(spans=[MaskedSpan(*match.span())]) for row, match in matches if match}

    def arrays(self) -> dict[str, np.ndarray]:
        return {"masks_quotes": np.array([self.masks_quotes])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.masks_quotes = bool(arrays["masks_quotes"][0])


def _find_all_spans(text: str) -> list[MaskedSpan]:
    """Find the quotes and headers, then the greeting and signature in the text between them."""
    spans = merge_spans(list(_find_quotes(text)), text)
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    for start, end in zip(starts, ends, strict=True):
        own_text = text[start:end]
        for own_start, own_end in _find_conventions(own_text) if own_text.strip() else ():
            spans.append(MaskedSpan(start + own_start, start + own_end, "boilerplate"))
    return spans


def _find_quotes(text: str) -> Iterator[MaskedSpan]:
    """Yield quoted messages as the kind "quote", and attributions and headers as "boilerplate"."""
    if ">" in text:
        yield from find_line_spans(_QUOTED_LINES, text, "quote")
    offsets = _QUOTE_STARTS.find_offsets(text)
    for match in _find_attributions(text, offsets):
        following = text[match.end() : match.end() + 20]
        is_prefixed = following.lstrip().startswith(">")
        is_sentence = _REPORTED_SPEECH.match(match[0] + following)
        if is_prefixed or (_DATED.search(match[0]) and not is_sentence):
            yield MaskedSpan(*match.span(), "boilerplate")
            has_quoted_lines = is_prefixed and "\n" in following.partition(">")[0]
            if not has_quoted_lines and text[: match.start()].strip() and ">" not in match[0][:3]:
                yield MaskedSpan(match.end(), len(text), "quote")
    yield from _find_headers(text, offsets)


def _find_headers(text: str, offsets: list[int]) -> Iterator[MaskedSpan]:
    """Yield header blocks, and the rest of the text after that of an earlier message."""
    header_end = previous_end = 0
    for match in match_at_offsets(_HEADER_BLOCK, text, offsets):
        window_start = max(previous_end, match.start() - _MAX_LEADING_DASHES_LENGTH)
        dashes = _LEADING_DASHES.search(text, window_start, match.start())
        start, previous_end = (dashes or match).start(), match.end()
        if start < header_end:
            continue
        header_end = start if match[0].endswith(": ") else match.end()
        yield MaskedSpan(start, match.end(), "boilerplate")
        while field := _HEADER_FIELD.match(text, header_end):
            yield MaskedSpan(*field.span(), "boilerplate")
            subject = _SUBJECT_REST.match(text, field.end()) if field["subject"] else None
            header_end = (subject or field).end()
        # The first message of a text, and a forwarded one, are content.
        if not match["forwarded"] and text[:start].strip():
            yield MaskedSpan(match.end(), len(text), "quote")
            return


def _find_attributions(text: str, offsets: list[int]) -> Iterator[re.Match[str]]:
    """Yield lines such as "On 3 May, Ann wrote:", searching only around their verb."""
    previous_end = 0
    for verb in match_at_offsets(_WROTE, text, offsets):
        if verb.start() < previous_end or not _VERB_AND_COLON.match(text, verb.start()):
            continue
        # An attribution ends on the line of its verb, and starts on that line or the one before.
        start, end = max(previous_end, verb.start() - 200), verb.end() + 200
        line_start = text.rfind("\n", start, verb.start())
        start = max(start, text.rfind("\n", start, max(line_start, 0)))
        end = text.find("\n", verb.end(), end) + 1 or end
        if match := _DATED_ATTRIBUTION.search(text, start, end) or _LINE_ATTRIBUTION.search(
            text, start, end
        ):
            previous_end = match.end()
            yield match


def _find_conventions(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of the greeting, the signature and the footers of one unquoted message."""
    body_start = 0
    if greeting := _GREETING.match(text):
        body_start = greeting.end()
        yield greeting.span()
    tail_start = max(body_start, len(text) - 3 * _PARAMETERS.max_signature_length)
    offsets = _CONVENTION_STARTS.find_offsets(text)
    footers = [
        match.span()
        for pattern in ((_DISCLAIMER, _DEVICE_FOOTER) if offsets else ())
        for match in match_at_offsets(pattern, text, offsets)
    ]
    yield from footers
    offsets = [offset for offset in offsets if offset >= tail_start]
    for closing in match_at_offsets(_CLOSING, text, _include_indentation(text, offsets)):
        if not text[body_start : closing.start()].strip():
            continue
        end = (
            postscript.start() if (postscript := _POSTSCRIPT.search(text, closing.end())) else None
        )
        rest = text[closing.end() : end]
        if len(_DISCLAIMER.sub("", rest) if footers else rest) <= _PARAMETERS.max_signature_length:
            yield closing.start(), closing.end() + len(rest)
            return
        short_lines = _SHORT_LINES.match(rest)
        yield closing.start(), closing.end() + (short_lines.end() if short_lines else 0)
    contacts = [match.span() for match in match_at_offsets(_PHONE_NUMBER, text, offsets)]
    if "@" in text:
        contacts += [match.span() for match in _MAIL_ADDRESS.finditer(text, tail_start)]
    yield from contacts
    if paragraph := _LAST_PARAGRAPH.search(text, tail_start):
        has_contact = any(start > paragraph.start() for start, _ in contacts)
        if has_contact or "," in (paragraph["closing"] or ""):
            yield paragraph.span()


def _include_indentation(text: str, offsets: list[int]) -> Iterator[int]:
    """Yield `offsets`, each after the start of its line if only blanks precede it there."""
    for offset in offsets:
        start = offset
        while start and text[start - 1] in " \t":
            start -= 1
        if start < offset and (not start or text[start - 1] == "\n"):
            yield start
        yield offset


def _measure_related_share(replies: Sequence[str], quotes: Sequence[str]) -> float:
    """Return the share of replies that overlap their own quote more than the next reply's quote.

    Overlap is the idf sum of the shared words. A tie counts as one half.
    """
    reply_words, quote_words = (
        [{*_WORD.findall(text.lower())} for text in texts] for texts in (replies, quotes)
    )
    frequencies = Counter(word for words in (*reply_words, *quote_words) for word in words)

    def compute_overlap(row: int, shift: int) -> float:
        shared = reply_words[row] & quote_words[(row + shift) % len(quotes)]
        return math.fsum(math.log(2 * len(quotes) / frequencies[word]) for word in shared)

    differences = [compute_overlap(row, 0) - compute_overlap(row, 1) for row in range(len(quotes))]
    return float(np.mean(np.sign(differences)) + 1) / 2
