"""Language detection on the documents' content, at a build and for documents added since."""

import logging
from collections.abc import Sequence

import numpy as np

from textsom.collection.ingest import LANGUAGE_SAMPLE_SIZE, format_language_sample
from textsom.collection.pipeline_config import PipelineConfig
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.index.index import Index
from textsom.kernels.string_arrays import StringArray
from textsom.preprocessors import DEFAULT_PREPROCESSORS
from textsom.preprocessors.chain import apply_rewrites
from textsom.preprocessors.documents import remove_masked_text
from textsom.text.languages import LANGUAGE_NAMES, NO_LANGUAGE
from textsom.text.mixed_languages import detect_languages

log = logging.getLogger(__name__)


def extract_sample_content(sample: Sequence[str], preprocessor_names: Sequence[str]) -> list[str]:
    """Remove markup and boilerplate, which are often in another language, from a raw `sample`.

    Only the built-in preprocessors run, because a plugin's may need the language.
    """
    names = [name for name in preprocessor_names if name in DEFAULT_PREPROCESSORS]
    chain = PreprocessingConfig.from_options(names).create_chain(NO_LANGUAGE)
    texts = StringArray.from_strings(dict.fromkeys(text.strip() for text in sample))
    chain.fit(texts)
    edits = chain.transform(texts)
    return remove_masked_text(apply_rewrites(texts, edits), edits) if edits else list(sample)


def add_detected_languages(pipeline: PipelineConfig, index: Index) -> PipelineConfig:
    """Return `pipeline` with the further languages that a build of `index` would detect."""
    if not pipeline.detects_languages or not index.count:
        return pipeline
    digests = index.get_column("digests", index.live_docs)
    docs = index.live_docs[np.argsort(digests)[:LANGUAGE_SAMPLE_SIZE]]
    content = index.get_batch(docs)
    sample = list(map(format_language_sample, content.titles, content.texts, strict=True))
    codes = [code for code in detect_languages(sample) if code not in pipeline.language_codes]
    if not codes:
        return pipeline
    names = (LANGUAGE_NAMES.get(code, code).capitalize() for code in codes)
    log.info("Languages added: %s", ", ".join(names))
    return pipeline.with_languages(codes)
