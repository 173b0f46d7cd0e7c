"""The analyzer of a collection that has several languages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from textsom.kernels.string_arrays import StringArray
from textsom.text.analyzer import Analyzer, Word
from textsom.text.stream import TokenStream
lazy from textsom.text.mixed_languages import LanguageClassifier


class MultilingualAnalyzer(Analyzer):
    """Analyzes each document in its own language, and any other text in all languages.

    Parameters
    ----------
    analyzers : sequence of Analyzer
        One per language, the main language first.
    """

    def __init__(self, analyzers: Sequence[Analyzer]) -> None:
        main = analyzers[0]
        super().__init__(
            main.tokenizer,
            main.stemmer,
            main.stop_words,
            main.filters,
            main.language,
            main.languages,
        )
        self.analyzers = analyzers

    @cached_property
    def _classifier(self) -> LanguageClassifier:
        return LanguageClassifier(self.languages)

    def select_analyzer(self, text: str) -> Analyzer:
        return self.analyzers[self._classifier.classify_text(text)]

    def analyze_words(self, text: str) -> list[Word]:
        return [word for _, _, word in self.analyze_spans(text)]

    def analyze_spans(self, text: str) -> list[tuple[int, int, Word]]:
        """Analyze `text` in every language, without loading the language model.

        The language with the most stop words in `text` supplies the words, and the others their
        `alternatives`. If several languages tie, the stop words of all of them are flagged.
        """
        analyses = [analyzer.analyze_spans(text) for analyzer in self.analyzers]
        counts = [sum(word.is_stop_word for _, _, word in spans) for spans in analyses]
        is_leader = [count == max(counts) for count in counts]
        words_by_span = [{(start, end): word for start, end, word in spans} for spans in analyses]
        result = []
        for start, end, word in analyses[counts.index(max(counts))]:
            words = [by_span.get((start, end), word) for by_span in words_by_span]
            is_stop_word = any(
                w.is_stop_word and leads for w, leads in zip(words, is_leader, strict=True)
            )
            # A content word must not match another language's stop word through that language.
            alternatives = [w for w in words if w != word and (is_stop_word or not w.is_stop_word)]
            merged = word._replace(
                is_stop_word=is_stop_word, alternatives=tuple(dict.fromkeys(alternatives))
            )
            result.append((start, end, merged))
        return result

    def create_stream(
        self,
        texts: Sequence[str],
        titles: Sequence[str],
        jobs: int | None = None,
        contents: Sequence[str] | None = None,
    ) -> TokenStream:
        """Analyze each document in the language of its title and `contents`, or else its text."""
        texts, titles = StringArray.from_strings(texts), StringArray.from_strings(titles)
        pairs = zip(titles, texts if contents is None else contents, strict=True)
        documents = (f"{title} {text}".lstrip() for title, text in pairs)
        indices = np.fromiter(map(self._classifier.classify_text, documents), np.uint8, len(texts))
        streams = []
        for index in np.unique(indices) if len(indices) else [0]:
            rows = np.flatnonzero(indices == index)
            streams.append(
                self.analyzers[index].create_stream(texts.take(rows), titles.take(rows), jobs)
            )
        order = np.argsort(np.argsort(indices, kind="stable"))
        return replace(TokenStream.concat(streams).take(order), languages=indices)
