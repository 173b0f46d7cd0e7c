"""A binding to the system's libvoikko that calls it from a compiled loop.

`libvoikko.Voikko.analyze` copies a dozen fields where one is needed, and holds the GIL. This loop
releases the GIL, so it runs concurrently with the Python code that parses its output.
"""

import ctypes
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import libvoikko
import numpy as np

from textsom.kernels.compilation import kernel

_WORDS_PER_CHUNK = 2000
_HANDLE_COUNT = 2
"""Two libvoikko threads match the throughput of the one Python thread that parses their output."""
_WCHAR_SIZE = ctypes.sizeof(ctypes.c_wchar)
_WCHAR, _CODEC = np.dtype(f"<u{_WCHAR_SIZE}"), f"utf-{8 * _WCHAR_SIZE}-le"
_FIELD_NAME = np.frombuffer(b"FSTOUTPUT\0", np.uint8)
_END_OF_OUTPUT, _END_OF_WORD = ord("\t"), ord("\n")


class Libvoikko:
    """A callable that yields the `FSTOUTPUT` strings of each word. It is thread-safe."""

    def __init__(self) -> None:
        library = libvoikko.VoikkoLibrary.open()
        # Handles are not thread-safe: concurrent use gives wrong results and crashes.
        self._idle_handles: SimpleQueue[int] = SimpleQueue()
        for _ in range(_HANDLE_COUNT):
            error = ctypes.c_char_p()
            handle = library.voikkoInit(ctypes.byref(error), b"fi", None)
            if not handle:
                raise OSError((error.value or b"").decode())
            self._idle_handles.put(handle)
        address, function = ctypes.c_size_t, ctypes.CFUNCTYPE
        addresses = ctypes.POINTER(address)
        text = ctypes.POINTER(np.ctypeslib.as_ctypes_type(_WCHAR))
        self._functions = (
            function(addresses, address, address)(("voikkoAnalyzeWordUcs4", library)),
            function(address, address, address)(("voikko_mor_analysis_value_ucs4", library)),
            function(text, address, address)(("voikko_mor_analysis_value_ucs4", library)),
            function(None, addresses)(("voikko_free_mor_analysis", library)),
        )

    def __call__(self, words: Sequence[str]) -> Iterator[list[str]]:
        starts = range(0, len(words), _WORDS_PER_CHUNK)
        chunks = [words[start : start + _WORDS_PER_CHUNK] for start in starts]
        with ThreadPoolExecutor(_HANDLE_COUNT) as executor:
            for text in (executor.map if len(chunks) > 1 else map)(self._analyze_chunk, chunks):
                for line in text.split("\n")[:-1]:
                    yield line.split("\t")[:-1]

    def _analyze_chunk(self, words: Sequence[str]) -> str:
        """Return one line per word, in which each analysis is terminated by a tab."""
        code_units = np.frombuffer("\0".join([*words, ""]).encode(_CODEC, "replace"), _WCHAR)
        starts = np.concatenate([[0], np.flatnonzero(code_units == 0)[:-1] + 1])
        addresses = code_units.ctypes.data + _WCHAR_SIZE * starts
        out = np.empty(1000 * len(words), _WCHAR)
        while True:
            handle = self._idle_handles.get()
            try:
                size = _write_analyses(
                    *self._functions, handle, _FIELD_NAME.ctypes.data, addresses, out
                )
            finally:
                self._idle_handles.put(handle)
            if size <= len(out):
                return out[:size].tobytes().decode(_CODEC)
            out = np.empty(size, _WCHAR)


@kernel
def _write_analyses(
    analyze: Any,
    has_value: Any,
    get_value: Any,
    free: Any,
    handle: int,
    field: int,
    words: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the analyses of `words` to `out`, and return the required length.

    If that exceeds ``len(out)``, the output is truncated. The C arrays and strings are
    null-terminated.
    """
    end, last = 0, len(out) - 1
    for word in words:
        analyses, index = analyze(handle, word), 0
        while analyses[index]:
            if has_value(analyses[index], field):  # some proper nouns lack the field
                text, offset = get_value(analyses[index], field), 0
                while text[offset]:
                    out[min(end + offset, last)] = text[offset]
                    offset += 1
                end += offset + 1
                out[min(end - 1, last)] = _END_OF_OUTPUT
            index += 1
        free(analyses)
        out[min(end, last)] = _END_OF_WORD
        end += 1
    return end
