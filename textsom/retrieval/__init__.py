"""Search, query expansion, similar documents and evaluation."""

from textsom.hookspecs import Components, hookimpl


@hookimpl
def textsom_expanders() -> Components:
    return {
        "rocchio": "textsom.retrieval.expanders:RocchioExpander",
        "rm3": "textsom.retrieval.expanders:RM3Expander",
        "map": "textsom.retrieval.expanders:MapExpander",
        "words": "textsom.retrieval.word_expander:WordExpander",
    }
