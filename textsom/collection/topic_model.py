"""`TopicModel`: a scikit-learn estimator that finds the topics of texts, and needs no directory."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from textsom.collection.facade import Collection
from textsom.collection.pipeline_config import PipelineConfig
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_prediction import normalize_texts
from textsom.collection.topic_store import look_up_keys
from textsom.errors import InputError
from textsom.index.postings import compute_content_lengths
from textsom.preprocessors.chain import PreprocessorChain
from textsom.preprocessors.documents import prepare_documents
from textsom.protocols import Encoder
from textsom.text.analyzer import Analyzer
from textsom.text.stream import TextBatch

type Texts = Iterable[str | None]


class TopicModel(TransformerMixin, ClusterMixin, BaseEstimator):
    """Clusters texts into topics as `Collection.build` does, and classifies new texts.

    The fitted model is in memory, and can be pickled. `fit` uses a temporary directory.

    Parameters
    ----------
    n_topics : int, optional
        The maximum number of topics. Estimated by default.
    language : str or sequence of str, optional
        Language codes or names. Detected by default.
    encoder : str, optional
        The encoder's name. The default is that of `Collection.build`.
    stop_words : iterable of str, optional
        Additional words to ignore.
    settings : mapping, optional
        Component settings by `COMPONENT.KEY`, such as ``{"lsi.dimensions": 64}``.
    n_jobs : int, optional
        The number of threads. None and -1 mean all cores. It does not affect the result.

    Attributes
    ----------
    labels_ : ndarray of shape (text_count,)
        Each training text's topic, or -1 if it has no usable word.
    n_topics_ : int
        The number of topics. They are numbered from 0.
    topics_ : list of Topic
        Each topic's name, size, keywords and examples. An example's id is its index in `X`.
    """

    def __init__(
        self,
        n_topics: int | None = None,
        *,
        language: str | Sequence[str] | None = None,
        encoder: str | None = None,
        stop_words: Iterable[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.language = language
        self.encoder = encoder
        self.stop_words = stop_words
        self.settings = settings
        self.n_jobs = n_jobs

    def fit(self, X: Texts, y: object = None) -> Self:
        """Find the topics of texts.

        Parameters
        ----------
        X : iterable of str
            The texts. None and NaN are missing.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        TopicModel
            This estimator.
        """
        texts, count = _validate_texts(X), self.n_topics
        if count is not None and (not isinstance(count, int | np.integer) or count < 1):
            raise InputError(f"n_topics={count!r} must be a positive integer or None.")
        if not any(text.strip() for text in texts):
            raise InputError(f"X must contain a text that is not blank; got {len(texts):,} items.")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            collection = Collection.build(
                {"id": list(map(str, range(len(texts)))), "text": texts},
                Path(directory) / "model",
                text="text",
                id="id",
                language=self.language,
                encoder=self.encoder,
                stop_words=self.stop_words,
                set=self.settings,
                jobs=self._jobs,
            )
            if count is not None:
                collection.save_topics(int(count))
            self._copy_state(collection, len(texts))
        return self

    def predict(self, X: Texts) -> np.ndarray:
        """Predict each text's topic. A training text gets its label in `labels_`.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (text_count,)
            The most probable topic, or -1 for a text with no known word.
        """
        probabilities, is_unknown = self._compute_probabilities(X)
        return np.where(is_unknown, -1, probabilities.argmax(axis=1))

    def predict_proba(self, X: Texts) -> np.ndarray:
        """Estimate the probability of each topic, given that the text belongs to one of them.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (text_count, n_topics_)
            Each row sums to 1. It is uniform for a text with no known word.
        """
        return self._compute_probabilities(X)[0]

    def transform(self, X: Texts) -> np.ndarray:
        """Represent texts by their topic probabilities, as features for another estimator.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        ndarray of shape (text_count, n_topics_)
            The result of `predict_proba`.
        """
        return self.predict_proba(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the topics' names, which name the columns of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        ndarray of shape (n_topics_,)
        """
        check_is_fitted(self)
        return np.array([topic.name for topic in self.topics_], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    @property
    def _jobs(self) -> int | None:
        return None if self.n_jobs == -1 else self.n_jobs

    def _copy_state(self, collection: Collection, text_count: int) -> None:
        snapshot = collection.snapshot
        stored, docs = snapshot.require_topics(), np.arange(snapshot.index.size)
        self.topics_ = collection.topics()
        self.n_topics_ = len(self.topics_)
        self.labels_ = np.full(text_count, -1)
        self.labels_[list(map(int, snapshot.index.get_ids(docs)))] = stored.doc_topics
        self._text_encoder = _TextEncoder.from_snapshot(snapshot)
        self._classifier = deepcopy(stored.classifier)
        self._known_texts = np.array(snapshot.content_keys), np.array(stored.doc_topics)

    def _compute_probabilities(self, X: Texts) -> tuple[np.ndarray, np.ndarray]:
        """Return the topic probabilities, and whether each text has no known word."""
        check_is_fitted(self)
        batch, vectors = self._text_encoder.encode_texts(_validate_texts(X), self._jobs)
        probabilities = self._classifier.predict_probabilities(vectors)
        known_topics = look_up_keys(batch.stream.hash_documents(), *self._known_texts)
        # The clustering also used the terms, so its label may not be the nearest prototype's.
        rows = np.flatnonzero((known_topics >= 0) & (known_topics != probabilities.argmax(axis=1)))
        probabilities[rows, known_topics[rows]] += 1
        probabilities[rows] /= 2
        return probabilities, ~vectors.any(axis=1)


@dataclass
class _TextEncoder:
    """The path from raw texts to vectors. Its components are rebuilt after unpickling."""

    pipeline: PipelineConfig
    preprocessing: PreprocessingConfig
    preprocessor_arrays: dict[str, np.ndarray]
    encoder_arrays: dict[str, np.ndarray]

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> _TextEncoder:
        def copy_arrays(file_name: str | None) -> dict[str, np.ndarray]:
            arrays = snapshot.files.read_arrays(file_name) if file_name else {}
            return {name: np.array(array) for name, array in arrays.items()}

        config = snapshot.manifest.preprocessing
        arrays = copy_arrays(config.state_file), copy_arrays(snapshot.model_files.encoder)
        return cls(snapshot.pipeline, config, *arrays)

    def encode_texts(self, texts: list[str], jobs: int | None) -> tuple[TextBatch, np.ndarray]:
        preprocessors, analyzer, encoder = self._components
        batch = prepare_documents(preprocessors, analyzer, texts, None, jobs).to_batch(jobs)
        vectors = encoder.transform(batch)
        vectors[compute_content_lengths(batch.stream) == 0] = 0
        return batch, vectors

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_components"}

    @cached_property
    def _components(self) -> tuple[PreprocessorChain, Analyzer, Encoder]:
        preprocessors = self.preprocessing.create_chain(self.pipeline.language)
        preprocessors.restore(self.preprocessor_arrays)
        encoder = self.pipeline.create_component("encoder")
        encoder.restore(self.encoder_arrays)
        return preprocessors, self.pipeline.create_analyzer(), encoder


def _validate_texts(X: Any) -> list[str]:
    """Convert a list, a series, or an array or data frame of one column to a list of texts."""
    if X is None or isinstance(X, str):
        raise InputError(f"X must be a list or column of texts; got {type(X).__name__}.")
    if len(shape := getattr(X, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InputError(f"X must have one column of texts; got shape {shape}.")
        X = X[X.columns[0]] if hasattr(X, "columns") else X[:, 0]
    return normalize_texts(X, "X")
