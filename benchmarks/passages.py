"""Passage retrieval: SciFact's abstracts, joined at random into files of 50 sections.

The top passage counts as relevant if its midpoint lies in a relevant abstract. The baseline is the
top hit when each abstract is a document. Pass format names to run only those.
"""

import random
import re
import sys
import tempfile
import textwrap
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, batched
from pathlib import Path

from benchmarks.common import get_data_directory, print_table
from tests.sources.document_builders import write_docx, write_pdf
from textsom import Collection
from textsom.retrieval import evaluation
from textsom.sources.inputs import read_table

SECTIONS_PER_FILE, LINE_WIDTH, LINES_PER_PAGE = 50, 100, 60

type Sections = Sequence[tuple[str, str]]


def write_markdown(path: Path, sections: Sections) -> None:
    parts = (f"## {heading}\n\n{text}" if heading else text for heading, text in sections)
    path.write_text("\n\n".join(parts), encoding="utf-8")


def write_paged_pdf(path: Path, sections: Sections) -> None:
    """Write a PDF without bookmarks, in which abstracts run over page breaks."""
    lines: list[object] = []
    for heading, text in sections:
        lines += [(line, 12) for line in textwrap.wrap(heading, LINE_WIDTH * 5 // 6)]
        lines += [*textwrap.wrap(text, LINE_WIDTH, break_on_hyphens=False), ""]
    write_pdf(path, batched(lines, LINES_PER_PAGE, strict=False))


FORMATS: dict[str, tuple[str, Callable[[Path, Sections], object], bool]] = {
    "markdown": (".md", write_markdown, True),
    "markdown-no-headings": (".md", write_markdown, False),
    "pdf": (".pdf", write_paged_pdf, True),
    "pdf-no-headings": (".pdf", write_paged_pdf, False),
    "docx": (".docx", write_docx, True),
}


def count_letters(text: str) -> int:
    """Measure text in a unit that conversion preserves."""
    return len(re.sub("[^A-Za-z]+", "", text))


def measure_formats(names: Sequence[str], directory: Path) -> Iterator[list[object]]:
    source = get_data_directory() / "retrieval/scifact"
    judgements = evaluation.read_judgements(source / "qrels.tsv")
    queries = evaluation.read_queries(source / "queries.jsonl")
    texts = [queries[query_id] for query_id in judgements]
    relevant = [{id_ for id_, grade in ids.items() if grade > 0} for ids in judgements.values()]

    def compute_precision(top_ids: Sequence[str | None]) -> float:
        return sum(map(set.__contains__, relevant, top_ids, strict=True)) / len(texts)

    abstracts = read_table(source / "corpus.jsonl.gz").select("_id", "title", "text")
    results = Collection.build(abstracts, directory / "baseline").search_many(texts, 1)
    baseline = compute_precision([hits[0].id if hits else None for hits in results])
    yield ["each abstract a document", baseline, 1.0]
    rows = abstracts.rows()
    random.Random(0).shuffle(rows)
    groups = list(batched(rows, SECTIONS_PER_FILE, strict=False))
    for name in names:
        suffix, write_file, has_headings = FORMATS[name]
        (directory / name).mkdir()
        section_ends = {}
        for index, group in enumerate(groups):
            sections = [(title * has_headings, text) for _, title, text in group]
            write_file(directory / name / f"{index}{suffix}", sections)
            section_ends[index] = list(accumulate(count_letters("".join(s)) for s in sections))
        # Passage ranking does not use the map.
        collection = Collection.build(directory / name, directory / f"{name}.textsom", map=False)
        top_ids = []
        for [hit] in collection.search_many(texts, 1):
            index, passage = int(Path(hit.id).stem), hit.passage
            midpoint = count_letters(hit.text[: (passage.start + passage.end) // 2])
            top_ids.append(groups[index][bisect_right(section_ends[index][:-1], midpoint)][0])
        precision = compute_precision(top_ids)
        yield [name, precision, precision / baseline]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = measure_formats(sys.argv[1:] or list(FORMATS), Path(directory))
        print_table("The top passage on SciFact", ["Files", "Precision at 1", "Ratio"], rows)


if __name__ == "__main__":
    main()
