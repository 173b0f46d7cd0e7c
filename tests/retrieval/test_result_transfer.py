"""Results that leave the process: pickled hits, TREC runs, and measures of other programs."""

import pickle
import shutil

import numpy as np
import pytest

from textsom import Collection
from textsom.errors import InputError
from textsom.retrieval.evaluation import compute_measures, format_trec_lines


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    texts = ["printer is offline"] * 3 + ["paper jam in the printer", "reset my password"]
    rows = {"id": list("abcde"), "text": texts, "team": list("xyxyx")}
    return Collection.build(rows, tmp_path_factory.mktemp("transfer") / "c", map=False)


def test_hits_pickle_with_their_details_and_without_the_index(collection):
    for hits in (
        collection.search("printer ofline", show="team"),
        collection.search("unknown"),
        collection.similar(id="d"),
    ):
        content = pickle.dumps(hits)
        copy = pickle.loads(pickle.dumps(pickle.loads(content)))
        assert b"textsom.index" not in content
        assert copy == hits and copy.to_dict(explain=True) == hits.to_dict(explain=True)
        assert [hit.text for hit in copy] == [hit.text for hit in hits]
        assert copy._repr_html_() == hits._repr_html_()


def test_trec_scores_decrease_strictly_in_single_precision(collection):
    hits = collection.search("printer offline")
    scores = np.float32([line.split()[4] for line in format_trec_lines("1", hits)])
    assert hits[0].score == hits[2].score and (np.diff(scores) < 0).all()
    np.testing.assert_allclose(scores, [hit.score for hit in hits], rtol=1e-6)


def test_judged_scores_a_query_without_hits_as_zero():
    pytest.importorskip("ir_measures")
    judgements = {"q1": {"a": 1}, "q2": {"a": 1}}
    means = compute_measures({"q1": ["a", "b"], "q2": []}, judgements, ["Judged@10", "RR"])
    assert means == {"Judged@10": 0.25, "RR": 0.5}
    assert compute_measures({"q2": []}, judgements, ["Judged@10"]) == {"Judged@10": 0}


@pytest.mark.skipif(not shutil.which("perl"), reason="gdeval needs Perl")
def test_err_accepts_any_ids():
    pytest.importorskip("ir_measures")
    run, judgements = (
        {"first": ["x", "a b"], "second": []},
        {"first": {"a b": 3}, "second": {"x": 1}},
    )
    # Grade 3 at rank 2 gives (2**3 - 1) / 2**4 / 2, and the second query gives 0.
    assert compute_measures(run, judgements, ["ERR@10"]) == {"ERR@10": pytest.approx(7 / 64, 1e-3)}
    with pytest.raises(InputError, match="grades up to 4"):
        compute_measures(run, judgements | {"second": {"x": 5}}, ["ERR@10"])
