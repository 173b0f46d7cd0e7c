"""Directory size on 100,000 arXiv abstracts, against tantivy with stored text and positions."""

import tempfile
from pathlib import Path

import polars as pl
import tantivy

from benchmarks.common import Ratio, get_data_directory, print_ratios
from textsom import Collection


def measure_megabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6


def build_tantivy_index(path: Path, directory: Path, thread_count: int = 1) -> None:
    """Index one segment per thread, without the other input columns, which textsom stores."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", stored=True, tokenizer_name="raw")
    builder.add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="position")
    writer = tantivy.Index(builder.build(), path=str(directory)).writer(1_000_000_000, thread_count)
    for id_, title, text in pl.read_ndjson(path).select("id", "title", "text").iter_rows():
        writer.add_document(tantivy.Document(id=id_, text=f"{title} {text}"))
    writer.commit()
    writer.wait_merging_threads()


def measure_ratios() -> list[Ratio]:
    path = get_data_directory() / "topics/arxiv.jsonl.zst"
    with tempfile.TemporaryDirectory() as directory:
        build_tantivy_index(path, Path(directory))
        peer_size = measure_megabytes(Path(directory))
    ratios = []
    for name, has_map, target in (("`--no-map`", False, 1.1), ("default", True, 1.6)):
        with tempfile.TemporaryDirectory() as directory:
            size = measure_megabytes(Collection.build(path, directory, map=has_map).directory)
        job = f"Directory size, {name}"
        ratios.append(Ratio(job, "tantivy", peer_size, size, "MB", target, is_size=True))
    return ratios


if __name__ == "__main__":
    print_ratios("Directory size", measure_ratios())
