"""The built-in components pass the checks of textsom.testing, and invalid components fail."""

import re
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, get_protocol_members, is_protocol

import numpy as np
import polars as pl
import pytest

from tests.sources import document_builders as builders
from textsom import hookimpl, hookspecs, protocols, testing
from textsom.protocols import Expansion, Stems, Tokens
from textsom.registry import COMPONENT_KINDS, Registry
from textsom.sources.column_metadata import CodedTable
from textsom.text.tokenizers import PatternTokenizer, StandardTokenizer

if TYPE_CHECKING:
    from decimal import Decimal

BUILT_IN = Registry(installed=False)
ROWS = pl.DataFrame({"text": ["one row", "another row"]})


def write_spss(path):
    import pyreadstat

    pyreadstat.write_sav(ROWS, str(path))


MESSAGE = builders.create_message("Subject", "one message")
SAMPLES = {
    "pdf": ("a.pdf", lambda path: builders.write_pdf(path, [["one page"]])),
    "docx": ("a.docx", lambda path: builders.write_docx(path, [("", "one paragraph")])),
    "pptx": ("a.pptx", lambda path: builders.create_presentation([("A", "slide")]).save(path)),
    "odt": ("a.odt", lambda path: builders.write_odt(path, "<text:p>one paragraph</text:p>")),
    "eml": ("a.eml", lambda path: path.write_bytes(bytes(MESSAGE))),
    "mbox": ("a.mbox", lambda path: builders.write_mailbox(path, [MESSAGE])),
    "csv": ("a.csv", ROWS.write_csv),
    "jsonl": ("a.jsonl", ROWS.write_ndjson),
    "json": ("a.json", ROWS.write_json),
    "parquet": ("a.parquet", ROWS.write_parquet),
    "excel": ("a.xlsx", ROWS.write_excel),
    "spss": ("a.sav", write_spss),
    "files": ("a.txt", lambda path: path.write_text("one document")),
    "lines": ("a.txt", lambda path: path.write_text("one row\nanother row")),
}


@pytest.mark.parametrize(
    ("kind", "name"), [(k, n) for k in COMPONENT_KINDS for n in BUILT_IN.list_names(k)]
)
def test_built_ins_conform(kind, name, tmp_path):
    arguments = []
    if kind == "source":
        file, write = SAMPLES[name]
        write(tmp_path / file)
        arguments = [tmp_path / file]
    getattr(testing, f"check_{kind}")(BUILT_IN.load(kind, name), *arguments)


class WordDroppingStemmer:
    def stem(self, words):
        return Stems(words[1:])


class BatchDependentStemmer:
    def stem(self, words):
        return Stems([f"{word}{index}" for index, word in enumerate(words)])


class FlatExtraTermsStemmer:
    def stem(self, words):
        return Stems(words, extra=words)


class ContextDependentTokenizer(PatternTokenizer):
    context_free = True

    def __init__(self):
        super().__init__(r"\w+ \w+")


class ByteOffsetTokenizer:
    context_free = True

    def tokenize(self, texts, spans=False):
        byte_spans = [[match.span() for match in re.finditer(rb"\S+", t.encode())] for t in texts]
        return Tokens([text.split() for text in texts], spans=byte_spans)


class LengthEncoder:
    encodes_queries, semantic = True, False
    shift = 0.0

    def fit(self, sample):
        pass

    def transform(self, batch):
        return np.array([[len(text) + self.shift] for text in batch.texts], np.float32)

    def arrays(self):
        return {}

    def restore(self, arrays):
        pass


class BatchDependentEncoder(LengthEncoder):
    def transform(self, batch):
        vectors = super().transform(batch)
        return vectors - vectors.mean()


class UnrestorableEncoder(LengthEncoder):
    def fit(self, sample):
        self.shift = len(sample)


class UnseededEncoder(LengthEncoder):
    fit_counter = count()

    def fit(self, sample):
        self.shift = next(self.fit_counter)


class DenseOutputLabeler:
    def score(self, nodes):
        return nodes.counts.toarray()


class MutatingLabeler:
    def score(self, nodes):
        nodes.counts.data *= 2
        return nodes.counts


class InvalidNodeExpander:
    def expand(self, query, corpus):
        return Expansion(nodes={10**6: 0.5})


class ListYieldingSource:
    def accepts(self, location):
        return location.suffix == ".x"

    def read(self, location):
        yield ["a row"]


class WrongSeparatorTokenizer(StandardTokenizer):
    def __init__(self):
        super().__init__()
        self.separators = "-"


class WrongTrailingTokenizer(StandardTokenizer):
    trailing = "+"


class NonAsciiSeparatorTokenizer(StandardTokenizer):
    def __init__(self):
        super().__init__()
        self.separators = "…"


class ZeroSampleEncoder(LengthEncoder):
    sample_size = 0


class WrongQueryDimensionEncoder(LengthEncoder):
    def transform_queries(self, batch):
        return np.ones((len(batch), 2), np.float32)


class FrameCodedSource(ListYieldingSource):
    def read(self, location):
        yield ROWS

    def read_coded(self, location):
        return ROWS


class TruncatingCodedSource(FrameCodedSource):
    def read_coded(self, location):
        return CodedTable(ROWS.head(1), {})


def run_with_nested_list(value: list[list[int]]):
    """Typer does not support nested lists."""


@hookimpl
def textsom_stemers():
    return {}


@pytest.mark.parametrize(
    ("check", "arguments", "rule"),
    [
        (testing.check_stemmer, [WordDroppingStemmer], "one term per word"),
        (testing.check_stemmer, [BatchDependentStemmer], "alone as in a batch"),
        (testing.check_stemmer, [FlatExtraTermsStemmer], "lists of strings"),
        (testing.check_tokenizer, [ContextDependentTokenizer], "not context_free"),
        (testing.check_tokenizer, [ByteOffsetTokenizer], "spans that match its words"),
        (testing.check_encoder, [BatchDependentEncoder], "alone as in a batch"),
        (testing.check_encoder, [UnrestorableEncoder], "restore its fitted state"),
        (testing.check_encoder, [UnseededEncoder], "seed it"),
        (testing.check_labeler, [DenseOutputLabeler], "sparse array"),
        (testing.check_labeler, [MutatingLabeler], "must not modify"),
        (testing.check_expander, [InvalidNodeExpander], "nodes that exist"),
        (testing.check_source, [ListYieldingSource, "a.x"], "Polars frames"),
        (testing.check_tokenizer, [WrongSeparatorTokenizer], "that change words"),
        (testing.check_tokenizer, [WrongTrailingTokenizer], "that change words"),
        (testing.check_tokenizer, [NonAsciiSeparatorTokenizer], "ASCII"),
        (testing.check_encoder, [ZeroSampleEncoder], "sample_size"),
        (testing.check_encoder, [WrongQueryDimensionEncoder], "equal dimensions"),
        (testing.check_source, [FrameCodedSource, "a.x"], "CodedTable"),
        (testing.check_source, [TruncatingCodedSource, "a.x"], "same row count"),
        (testing.check_command, [run_with_nested_list], "Typer understands"),
        (testing.check_plugin, [SimpleNamespace(textsom_stemers=textsom_stemers)], "stemers"),
    ],
)
def test_check_reports_violated_requirement(check, arguments, rule):
    with pytest.raises(AssertionError, match=rule):
        check(*arguments)


def test_protocols_declare_every_optional_member():
    """Find the `getattr` and `hasattr` calls on components in the package's source."""
    kinds = "|".join(COMPONENT_KINDS)
    pattern = rf'(?:get|has)attr\(\s*[\w.]*(?:{kinds}),\s*"([a-z]\w*)"'
    paths = Path(protocols.__file__).parent.rglob("*.py")
    used = {name for path in paths for name in re.findall(pattern, path.read_text("utf-8"))}
    classes = filter(is_protocol, vars(protocols).values())
    declared = {member for protocol in classes for member in get_protocol_members(protocol)}
    assert used and used <= declared


def test_docs_list_every_hook_and_check():
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text("utf-8")
    hooks = [name for name in vars(hookspecs) if name.startswith("textsom_")]
    checks = [f"check_{kind}" for kind in (*COMPONENT_KINDS, "plugin")]
    assert len(hooks) > len(COMPONENT_KINDS)
    assert [name for name in hooks + checks if f"`{name}" not in page] == []


def test_annotations_may_use_type_checking_imports():
    class IdentityStemmer:
        def __init__(self, language: str, proportion: Decimal | None = None):
            self.language = language

        def stem(self, words):
            return Stems(words)

    plugin = SimpleNamespace(textsom_stemmers=hookimpl(lambda: {"whole": IdentityStemmer}))
    instance = Registry([plugin], installed=False).create("stemmer", "whole", language="fi")
    assert instance.language == "fi"
    testing.check_stemmer(IdentityStemmer)
