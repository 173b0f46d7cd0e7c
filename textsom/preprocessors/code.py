"""Masks stack traces, log lines, source code, URLs and paths that no markup delimits."""

import re

from textsom.preprocessors.rules import (
    AnchoredPattern,
    RulePreprocessor,
    find_line_spans,
    find_spans,
)
from textsom.protocols import MaskedSpan, TextEdit

_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|FATAL|CRITICAL)"
_SECONDS = r"\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_TIME = rf"\d\d:\d\d:{_SECONDS}"
_DATE = r"(?:\d{2,4}[-/.]\d\d[-/.]\d{2,4}[T ]|[A-Z][a-z]{2} {1,2}\d{1,2} |[IWEF]\d{4} )"
_SPEAKER = r"(?!Error|Warning|Info|Debug)(?:[A-ZÀ-Þ][a-zß-ÿ]++ ?){1,3}: "
"""After a time, this starts a line of a chat, whose message is content."""
_EXCEPTION = r"(?:[\w$]{1,60}+\.){0,12}+[A-Z][\w$]{0,80}(?:Exception|Error|Throwable)\b"
_FRAME = "|".join(
    [
        # JVM and .NET
        r"\bat (?:async |new )?(?!\d)[\w$<>`/\[\]-]++(?:\.[\w$<>`/\[\]-]++)++ ?\([^()\n]{0,300}+\)"
        r"(?: ~?\[[^\]\n]{0,200}+\]| in \S++(?: \d+)?)?",
        # JavaScript
        r"\bat (?:async |new )?(?:[\w$.<>]++ )?\(?[^\s()]{1,300}\.\w{1,4}:\d+:\d+\)?",
        # Python
        r'File "[^"\n]{1,300}+", line \d++(?:, in \S++)?(?:\r?\n[ \t]++(?!File ").++)?',
        r"Traceback \(most recent call last\):?",
        r"\.\.\. \d++ (?:more|common frames omitted)",
    ]
)
_FRAME_RUN = AnchoredPattern(
    rf"(?:{_FRAME})(?:\s*+(?:{_FRAME}))*+", [r"at (?<!\wat )", 'File "', "Traceback", r"\.\.\. "]
)
_EXCEPTION_HEADER = re.compile(
    r'(?<![\w.$])(?:Exception in thread "[^"\n]*" |Caused by: |Uncaught |Unhandled exception\. )?'
    rf"(?:{_EXCEPTION}|Error:)[^\n]*+\s*+\Z"
)
_EXCEPTION_TRAILER = re.compile(rf"[^\n]{{0,200}}?\s*{_EXCEPTION}(?::[^\n]{{0,200}})?")
_MAX_HEADER_LENGTH = 400
_LINE_PATTERNS = (
    # Logs
    rf"\[?{_DATE}?{_TIME}[\]:]?[ \t](?:{_SPEAKER}|.++)",
    rf"\[{_LEVEL}\].*+|{_LEVEL} ++\[?\w++[.:\]]\w.++",
    # Frames of native code, Go and Ruby, and compiler diagnostics
    r"#\d++ ++(?:0x|pc |\S++ \().++|\d++: ++0x.++|goroutine \d++ \[.++",
    r"(?:from )?\S{1,300}\.\w{1,4}:\d++(?::\d++:|:in | \+0x).++",
    # Shell and Python prompts
    r"\$ [a-z./].++|>>> [a-z_]++[\w.]*+(?:\(| =).++",
    # Generated tables, JSON records and CMake
    r'[^|\n]{0,100}+\|[^| \n][^|\n]{0,300}+\|.*+|\{"\w++":.++|-- [A-Z]\w++ .*?[/:].++',
    # Source code
    r'#include ?[<"].++|import [\w.]++(?: as \w++|;)?\r?$|from [\w.]++ import .++|def \w++\(.++',
    r"(?!(?:[^\W\d_]++ ){3,30}+\()[^\n(=]{0,200}+[(=].{0,300}(?:[)\d];|\{)[ \t\r]*+$",
)
_LINE_HINT = r"[A-Z]{4}|[#$\[]|>>> |import |from |def |-- |[^\n:|;{]*+[:|;{]"
"""Each of `_LINE_PATTERNS` starts with this, which rejects a line of prose in one scan."""
_LINE = re.compile(rf"\n(?!\n)[ \t]*+(?={_LINE_HINT})(?:{'|'.join(_LINE_PATTERNS)})", re.MULTILINE)
_LOG_FIELDS = "|".join(
    [
        rf"\]?(?: \S{{1,80}}?){{0,2}}? ++(?:\S{{1,40}}?\.|\[)?{_LEVEL}\b",
        rf"\]? \[(?:\w++:)?(?i:{_LEVEL})\]",
        r" \S++ [a-z][\w./-]*+(?:\[\d++\])?: ",  # syslog
        r'"? [a-z]++=|", ?"\w++":',  # logfmt and JSON
        r' [+-]\d{4}\] "',  # a web server's access log
    ]
)
"""What follows the time of a log entry, but not a time in a sentence."""
_INLINE_LOG_HINT = re.compile(rf":\d\d:{_SECONDS}(?:{_LOG_FIELDS})")
# Without line breaks, a log entry ends at the next timestamp or at the end of a sentence.
_INLINE_LOG = re.compile(
    r'(?<!\w)(?:[a-z]{2,9}="?|\{"@?\w{2,9}": ?"|[\d.]{7,15} \S++ \S++ \[|\[)?'
    rf"(?:{_DATE}|\d\d/[A-Z][a-z]{{2}}/\d{{4}}:){_TIME}(?={_LOG_FIELDS})"
    r"(?:(?!\d{2,4}[-/.]\d\d[-/.]|\d\d/\w{3}/|[A-Z][a-z]{2} +\d+ \d\d:|[.?!] [A-Z]).){0,200}"
)
_ROOT_DIRECTORY = "(?:usr|home|opt|var|tmp|etc|mnt|Users|Library)"
_ADDRESS = AnchoredPattern(
    r"https?://[^\s<>\"|\])]++|Mozilla/\d\.\d \([^()\n]{0,100}\)"
    rf"|(?<![\w/.)])(?:/{_ROOT_DIRECTORY}/|[C-F]:[\\/]{{1,2}}[A-Za-z]\w+[\\/])[^\s\"'<>|]++",
    ["http", "Mozilla/", f"/{_ROOT_DIRECTORY}", r":(?<=([C-F]):)"],
)


class CodePreprocessor(RulePreprocessor):
    """Masks machine output and code as the kind "code", which `similar` still compares."""

    rewrites = False
    triggers = (
        *["://", "Mozilla/", "C:\\", "C:/", "D:\\", "/usr/", "/home/", "/var/", "/tmp/", "/Users/"],
        *[".java:", "(Native M", "(Unknown S", ".js:", ".ts:", ".rb:", ".go:", ".kt:", ".cs:"],
        *[".scala:", ".c:", ".cc:", ".cpp:", '", line ', "\tat ", "  at ", "\nat ", "Exception"],
        *["DEBUG", "INFO", "WARN", "ERROR", "SEVERE", "FATAL", "CRITICAL", "TRACE", "NOTICE"],
        *[f":{tens}{units}:" for tens in range(6) for units in range(10)],
        *["\n#0 ", "\n#include", "\n$ ", "\n>>> ", "\nimport ", "\ndef ", "\ngoroutine ", '\n{"'],
        *["|\n", "|\r", ";\n", ";\r", "{\n", "{\r"],
    )

    def edit_text(self, text: str) -> TextEdit:
        spans = find_spans(_ADDRESS, text, "code")
        if _INLINE_LOG_HINT.search(text):
            spans += find_spans(_INLINE_LOG, text, "code")
        if "\n" in text.strip():
            spans += find_line_spans(_LINE, text, "code")
        return TextEdit(spans=spans + _find_stack_traces(text))


def _find_stack_traces(text: str) -> list[MaskedSpan]:
    """Find runs of frames, with the exception that precedes them or, in Python, follows them."""
    spans, previous_end = [], 0
    for match in _FRAME_RUN.finditer(text):
        start, end = match.span()
        if match[0].startswith("at"):
            window_start = max(previous_end, start - _MAX_HEADER_LENGTH)
            if header := _EXCEPTION_HEADER.search(text, window_start, start):
                start = header.start()
        elif trailer := _EXCEPTION_TRAILER.match(text, end):
            end = trailer.end()
        spans.append(MaskedSpan(start, end, "code"))
        previous_end = match.end()
    return spans
