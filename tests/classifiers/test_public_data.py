"""The classifiers' accuracy and calibration on public data."""

import numpy as np
import polars as pl

from benchmarks import classifiers as benchmark


def test_200_coded_answers_beat_the_baseline(data, tmp_path, full):
    baseline, kappa = benchmark.measure_answers(data, tmp_path / "c", "lsi", 10 if full else 3)
    assert kappa > baseline + 0.04


def test_ten_rows_per_class_of_a_skewed_population(data, tmp_path):
    """Equally many labels per class must not force the predictions into equal classes."""
    table = pl.read_ndjson(data / "topics/stackoverflow.jsonl.gz")
    class_rank = pl.col("label").rank("dense")
    table = table.filter(pl.int_range(pl.len()).over("label") < 1000 / class_rank)
    mask = benchmark.draw_rows_per_class(table, 0)
    collection = benchmark.build_collection(table, [mask], tmp_path / "c", "lsi")
    predictions = benchmark.compare_classifiers(collection, table, mask, 0)
    baseline_error, error = 1 - np.array(benchmark.compute_accuracies(predictions))
    assert error < 0.85 * baseline_error
    assert benchmark.compute_calibration_error(predictions) < 0.15
