"""Build time and peak memory for 100,000 and 1,000,000 documents, each in a new process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import get_data_directory, print_table

_MEASUREMENT_SCRIPT = """if True:
    import json, sys, time
    from textsom import Collection
    start = time.perf_counter()
    if len(sys.argv) == 3:
        Collection.build(*sys.argv[1:])
    else:
        assert Collection.open(sys.argv[1]).search("dark matter in dwarf galaxies")
    lines = dict(line.split(":") for line in open("/proc/self/status"))
    sizes = [int(lines[name].split()[0]) / 2**20 for name in ("VmHWM", "RssAnon")]
    print(json.dumps([time.perf_counter() - start, *sizes]))
"""


def write_corpus(path: Path, size: int) -> None:
    """Write `size` documents, each a title, sentences of two abstracts and one unique token."""
    papers = pl.read_ndjson(get_data_directory() / "topics" / "arxiv.jsonl.zst")
    sentences, rng = papers["text"].str.split(". "), np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, size, 50_000):
            first, second = rng.integers(len(papers), size=(2, 50_000))
            number = pl.int_range(start, start + 50_000, eager=True).cast(pl.String)
            halves = [
                sentences[rows].list.gather_every(2, offset).list.join(". ")
                for offset, rows in enumerate((first, second))
            ]
            text = halves[0] + ". " + halves[1] + " zq" + number
            rows = {"id": number, "title": papers["title"][first], "text": text}
            pl.DataFrame(rows).write_ndjson(file)


def measure_process(*arguments: Path) -> list[float]:
    return json.loads(
        subprocess.check_output([sys.executable, "-c", _MEASUREMENT_SCRIPT, *arguments])
    )


def main() -> None:
    rows, baseline_seconds = [], None
    for size in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as temp_directory:
            corpus, directory = Path(temp_directory, "corpus.jsonl"), Path(temp_directory, "c")
            write_corpus(corpus, size)
            seconds, peak, _ = measure_process(corpus, directory)
            disk_gib = sum(path.stat().st_size for path in directory.rglob("*")) / 2**30
            baseline_seconds = baseline_seconds or seconds
            rows.append(
                [
                    f"{size:,}",
                    seconds,
                    seconds / baseline_seconds,
                    peak,
                    disk_gib,
                    measure_process(directory)[2],
                ]
            )
    header = [
        "Documents",
        "Build, s",
        "Ratio",
        "Peak, GiB",
        "Directory, GiB",
        "Loaded by a search, GiB",
    ]
    print_table("Scale", header, rows)


if __name__ == "__main__":
    main()
