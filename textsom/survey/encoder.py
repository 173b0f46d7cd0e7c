"""Negation-aware latent semantic indexing (LSI) for short answers to open questions.

Short answers share few terms, so the encoder keeps far fewer dimensions than LSI of documents.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textsom.encoders.lsi import LsiEncoder
from textsom.kernels.string_arrays import StringArray, compute_row_starts
from textsom.text.languages import negations
from textsom.text.normalization import fold_case
from textsom.text.stream import TextBatch, TokenStream

_NEGATION_MARK = "¬"


@dataclass(frozen=True)
class AnswerEncoderParameters:
    """Tuning constants of `AnswerEncoder`.

    The values are heuristic. `python -m benchmarks.surveys answers` measures their effect.
    """

    negated_word_count: int = 2
    """Number of content words in the scope of a negation."""
    negation_window: int = 5
    """Maximum distance in tokens from a negation to a word in its scope."""
    dimension_range: tuple[int, int] = (12, 64)
    """Bounds of the default dimension count, ``sqrt(answer_count) / 2``."""
    prefix_length: int = 5
    prefix_languages: frozenset[str] = frozenset({"fi", "et", "hu", "tr"})
    """Languages with prefix features, which join derivations such as piirtää and piirtäminen."""
    residual_weight: float = 0.025
    """Every term's coordinate on the residual dimension."""


ANSWER_ENCODER = AnswerEncoderParameters()


class AnswerEncoder(LsiEncoder):
    """LSI over negation-marked terms, with an additional residual dimension.

    Every term has a small constant coordinate on the last dimension. Answers that the LSI
    components do not explain cluster there, instead of joining an arbitrary topic.

    Parameters
    ----------
    dimensions : int, optional
        Number of LSI components. By default it depends on the number of answers.
    language : str
        Language code, which selects the negation words.
    languages : sequence of str, optional
        All language codes of a mixed collection, which replace `language`.
    """

    def __init__(
        self, dimensions: int | None = None, language: str = "en", languages: Sequence[str] = ()
    ) -> None:
        super().__init__(ANSWER_ENCODER.dimension_range[0] if dimensions is None else dimensions)
        self.requested_dimensions = dimensions
        self.languages = languages or (language,)

    def fit(self, sample: TextBatch) -> None:
        self.dimensions = self.requested_dimensions or int(
            np.clip(np.sqrt(len(sample)) / 2, *ANSWER_ENCODER.dimension_range)
        )
        super().fit(self._replace_stream(sample))
        idf = self.vocabulary.compute_idf()
        vectors = self.codes * (self.weights / idf)[:, None]
        self.codes = np.column_stack(
            [vectors, np.full(len(idf), ANSWER_ENCODER.residual_weight)]
        ).astype(np.float32)
        self.weights = idf

    def transform(self, batch: TextBatch) -> np.ndarray:
        return super().transform(self._replace_stream(batch))

    @staticmethod
    def is_miscellaneous(centroids: np.ndarray) -> np.ndarray:
        """Return whether each centroid's residual coordinate exceeds the norm of its others."""
        return centroids[:, -1] > np.linalg.norm(centroids[:, :-1], axis=1)

    def _replace_stream(self, batch: TextBatch) -> TextBatch:
        return replace(batch, stream=_extract_features(batch.stream, self.languages))


def _extract_features(stream: TokenStream, languages: Sequence[str]) -> TokenStream:
    """Return a stream of the content terms, marking those in the scope of a negation."""
    negation_words = negations(",".join(languages))
    is_listed = np.array([fold_case(word) in negation_words for word in stream.words], bool)
    # One language's negation may be another's stop word: "en" is "I don't" in Finnish only.
    is_negation = (is_listed & ~stream.word_stops)[stream.tokens]
    is_retained = ~stream.word_stops[stream.tokens]
    documents = np.repeat(np.arange(len(stream)), np.diff(stream.starts))
    positions, content_counts = np.arange(len(documents)), np.cumsum(is_retained)
    last_negation = np.maximum.accumulate(np.where(is_negation, positions, -1))
    is_negated = (last_negation >= stream.starts[documents]) & (
        positions - last_negation <= ANSWER_ENCODER.negation_window
    )
    is_negated &= (
        content_counts - content_counts[last_negation] <= ANSWER_ENCODER.negated_word_count
    )
    feature_codes = 2 * stream.word_terms[stream.tokens].astype(np.int64) + is_negated
    # Drop a negation that has marked a word: as a term it would link "not bad" to "not good".
    is_retained[last_negation[is_negated & is_retained & ~is_negation]] = False
    unique_codes, tokens = np.unique(
        np.where(is_negation, -1, feature_codes)[is_retained], return_inverse=True
    )
    marked_terms = [
        (_NEGATION_MARK * (code % 2), stream.terms[code // 2] if code >= 0 else "")
        for code in unique_codes.tolist()
    ]
    columns = [[mark + term for mark, term in marked_terms]]
    if ANSWER_ENCODER.prefix_languages.intersection(languages):
        columns.append(
            [f"{mark}{term[: ANSWER_ENCODER.prefix_length]}*" for mark, term in marked_terms]
        )
    feature_names = sorted({name for column in columns for name in column})
    terms = StringArray.from_strings(feature_names)
    term_ids = np.column_stack([terms.find(column) for column in columns])
    return TokenStream(
        tokens=term_ids[tokens].ravel(),
        starts=compute_row_starts(
            len(columns) * np.bincount(documents[is_retained], minlength=len(stream))
        ),
        title_lengths=np.zeros(len(stream), np.int32),
        words=terms,
        word_terms=np.arange(len(terms), dtype=np.int32),
        word_stops=np.zeros(len(terms), bool),
        extra_starts=np.zeros(len(terms) + 1, np.int64),
        extra_terms=np.zeros(0, np.int32),
        terms=terms,
    )
