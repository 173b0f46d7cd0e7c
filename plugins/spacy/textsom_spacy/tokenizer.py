"""The spaCy tokenizer. spaCy is imported on first use."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

lazy import spacy
lazy from spacy.language import Language
lazy from spacy.tokenizer import Tokenizer
lazy from spacy.tokens import Doc

from textsom.errors import InputError, PluginError
from textsom.protocols import Tokens

_SPACY_CODES = {"no": "nb"}
_EXCLUDED_COMPONENTS = (
    "parser",
    "ner",
    "senter",
    "textcat",
    "textcat_multilabel",
    "entity_linker",
    "spancat",
)
_TEXTS_PER_BATCH = 64


class SpacyTokenizer:
    """Tokenizes with spaCy's rules for a language, or with a trained pipeline.

    Parameters
    ----------
    language : str
        The collection's language code.
    model : str, optional
        An installed pipeline, such as "en_core_web_sm", or the absolute path of a saved one.
    lemmas : bool, default True
        Whether the pipeline's lemmas, if it has any, replace the stemmer's terms.
    """

    def __init__(self, language: str, model: str | None = None, lemmas: bool = True) -> None:
        self.language = language
        self.model = model
        self.lemmas = lemmas

    @property
    def context_free(self) -> bool:
        pipeline = _load_pipeline(self.language, self.model)
        return pipeline.splits_at_spaces and not (self.lemmas and pipeline.has_lemmas)

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> Tokens:
        pipeline = _load_pipeline(self.language, self.model)
        with_lemmas = self.lemmas and pipeline.has_lemmas
        words, lemmas, span_lists = [], [], []
        with pipeline.lock:
            nlp = pipeline.nlp
            docs = (
                nlp.pipe(texts, batch_size=_TEXTS_PER_BATCH)
                if with_lemmas
                else map(nlp.tokenizer, texts)
            )
            for text, doc in zip(texts, docs, strict=True):
                tokens = _extract_words(doc, with_lemmas)
                words.append([text[start:end] for start, end, _ in tokens])
                if with_lemmas:
                    lemmas.append([lemma for _, _, lemma in tokens])
                if spans:
                    span_lists.append([(start, end) for start, end, _ in tokens])
        return Tokens(words, lemmas if with_lemmas else None, span_lists if spans else None)


def _extract_words(doc: Doc, with_lemmas: bool) -> list[tuple[int, int, str]]:
    """Return (start, end, lemma) for each token that contains a letter or a digit."""
    tokens: list[tuple[int, int, str]] = []
    for token in doc:
        if not (token.is_alpha or any(map(str.isalnum, token.text))):
            continue
        start, end = token.idx, token.idx + len(token)
        if not with_lemmas and token.norm_ == "not" and tokens and tokens[-1][1] == start:
            start = tokens.pop()[0]  # without lemmas, rejoin "ca" and "n't"
        tokens.append((start, end, token.lemma_ if with_lemmas else ""))
    return tokens


class _Pipeline:
    def __init__(self, nlp: Language) -> None:
        nlp.max_length = 2**30 - 1  # the default limit is for the parser, which is excluded
        self.nlp = nlp
        self.lock = threading.Lock()
        self.has_lemmas = nlp("word").has_annotation("LEMMA")
        self.splits_at_spaces = isinstance(nlp.tokenizer, Tokenizer) and all(
            len(special.split()) <= 1 for special in nlp.tokenizer.rules or ()
        )


@lru_cache(maxsize=4)
def _load_pipeline(language: str, model: str | None) -> _Pipeline:
    if model is None:
        code = _SPACY_CODES.get(language, language)
        try:
            return _Pipeline(spacy.blank(code))
        except ImportError as error:
            raise PluginError(
                f"spaCy cannot tokenize the language {language!r}: {_format_single_line(error)} "
                "Install the missing dependency, or use --tokenizer standard."
            ) from error
    if not spacy.util.is_package(model) and Path(model).exists() and not Path(model).is_absolute():
        raise InputError(
            f"The pipeline path {model!r} is relative to the working directory. "
            f"Use its absolute path: tokenizer.model={Path(model).resolve()}"
        )
    try:
        return _Pipeline(spacy.load(model, exclude=_EXCLUDED_COMPONENTS))
    except (OSError, ValueError, ImportError) as error:
        raise PluginError(
            f"The spaCy pipeline {model!r} cannot be loaded: {_format_single_line(error)} "
            "Install one with `python -m spacy download NAME`."
        ) from error


def _format_single_line(error: Exception) -> str:
    return " ".join(str(error).split())
