"""Word map and WEBSOM encoder quality: adjacency of related words, and node purity."""

from itertools import combinations

import numpy as np
import polars as pl

from benchmarks.common import get_data_directory, print_table
from textsom.encoders.random_projection import RandomProjectionEncoder
from textsom.encoders.websom import WebsomEncoder
from textsom.encoders.word_map import WordMap, fit_word_map
from textsom.protocols import Encoder
from textsom.som.lattice import are_adjacent
from textsom.som.tree import train_tree
from textsom.text.analyzer import Analyzer
from textsom.text.languages import stop_words
from textsom.text.stemmers import NoStemmer, SnowballStemmer
from textsom.text.stream import TextBatch
from textsom.text.tokenizers import StandardTokenizer

CLASSES = {
    "weekdays": "monday tuesday wednesday thursday friday saturday sunday",
    "numbers": "two three four five six seven eight nine ten twenty",
    "first names": "john david michael paul steve mike james robert peter jim dave chris tom scott",
}
ENCODERS = {
    "Random projection": RandomProjectionEncoder(),
    "WEBSOM, context": WebsomEncoder("context"),
    "WEBSOM, spelling": WebsomEncoder("spelling"),
}


def create_analyzer(language: str) -> Analyzer:
    return Analyzer(StandardTokenizer(), SnowballStemmer(language), stop_words(language))


def compute_adjacency_rate(word_map: WordMap, pairs: list[tuple[str, str]]) -> tuple[float, float]:
    """Return the proportion of `pairs` on the same or adjacent nodes, and the chance rate."""
    shape = word_map.tree.get_shape()
    term_indices = np.array([word_map.terms.find(side) for side in zip(*pairs, strict=True)])
    assert term_indices.min() >= 0
    node_proportions = np.bincount(word_map.nodes, minlength=shape[0] * shape[1]) / len(
        word_map.nodes
    )
    nodes = np.arange(len(node_proportions))
    chance_rate = node_proportions @ are_adjacent(nodes[:, None], nodes, shape) @ node_proportions
    return float(are_adjacent(*word_map.nodes[term_indices], shape).mean()), float(chance_rate)


def compute_lemma_adjacency(name: str) -> tuple[float, float]:
    """Return the adjacency rates of each lemma's forms on a 32 x 32 spelling map."""
    path = get_data_directory() / "lemmas" / f"{name}.tsv.gz"
    table = pl.read_csv(path, separator="\t", has_header=False, quote_char=None, infer_schema=False)
    forms: dict[str, set[str]] = {}
    for form, lemma, _ in table.drop_nulls().iter_rows():
        if form.isalpha():
            forms.setdefault(lemma.lower().replace("#", ""), set()).add(form.lower())
    words = sorted(set().union(*forms.values()))
    stream = Analyzer(StandardTokenizer(), NoStemmer(), ()).create_stream(words, [""] * len(words))
    word_map = fit_word_map(stream, coding="spelling", layers=5)
    assert word_map
    return compute_adjacency_rate(
        word_map, [p for same in forms.values() for p in combinations(same, 2)]
    )


def add_typos(texts: list[str], rate: float) -> list[str]:
    """Delete, duplicate or transpose one letter in a proportion `rate` of the words."""
    rng = np.random.default_rng(0)

    def add_typo(word: str) -> str:
        if len(word) < 4 or rng.random() >= rate:
            return word
        position = int(rng.integers(len(word) - 1))
        a, b = word[position : position + 2]
        return word[:position] + (b, a + a + b, b + a)[rng.integers(3)] + word[position + 2 :]

    return [" ".join(map(add_typo, text.split())) for text in texts]


def load_corpus(name: str, language: str, typo_rate: float = 0) -> tuple[TextBatch, np.ndarray]:
    """Return a corpus's distinct documents in hash order, and their class indices."""
    table = pl.read_ndjson(get_data_directory() / "topics" / f"{name}.jsonl.zst").fill_null("")
    texts = add_typos(table["text"].to_list(), typo_rate) if typo_rate else table["text"].to_list()
    stream = create_analyzer(language).create_stream(texts, table["title"].to_list())
    rows = np.unique(stream.hash_documents(), return_index=True)[1]
    classes = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
    return TextBatch(stream.take(rows), [], []), classes[rows]


def compute_node_purity(batch: TextBatch, classes: np.ndarray, encoder: Encoder) -> float:
    """Return the proportion of documents in their node's majority class on a 16 x 16 map."""
    encoder.fit(TextBatch(batch.stream.take(np.arange(min(len(batch), 30_000))), [], []))
    vectors = encoder.transform(batch)
    table = np.zeros((256, classes.max() + 1))
    np.add.at(table, (train_tree(vectors, 4).assign(vectors)[0], classes), 1)
    return float(table.max(axis=1).sum() / len(classes))


def main() -> None:
    header = ["Pairs", "Same or adjacent node", "Random pairs", "Ratio"]
    lemmas = ((name, *compute_lemma_adjacency(name)) for name in ("tdt-dev", "pud-test"))
    print_table("Forms of one lemma", header, ((n, a, b, round(a / b)) for n, a, b in lemmas))

    news = load_corpus("20newsgroups", "en")
    word_map, analyzer = fit_word_map(news[0].stream), create_analyzer("en")
    assert word_map
    rows = []
    for name, words in CLASSES.items():
        terms = [word.term for word in analyzer.analyze_words(words)]
        adjacency_rate, chance_rate = compute_adjacency_rate(word_map, list(combinations(terms, 2)))
        rows.append((name, adjacency_rate, chance_rate, round(adjacency_rate / chance_rate)))
    print_table("Classes of words on the context map of 20 Newsgroups", header, rows)

    corpora = {
        "20 Newsgroups": news,
        "eduskunta-fi": load_corpus("eduskunta-fi", "fi"),
        "eduskunta-fi, typos in 30% of words": load_corpus("eduskunta-fi", "fi", 0.3),
    }
    print_table(
        "Node purity, 16 x 16",
        ["Corpus", *ENCODERS],
        (
            [name, *(compute_node_purity(*data, e) for e in ENCODERS.values())]
            for name, data in corpora.items()
        ),
    )


if __name__ == "__main__":
    main()
