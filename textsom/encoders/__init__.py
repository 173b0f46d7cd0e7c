"""Encoders, which convert documents to dense vectors, and the word category map."""

from textsom.hookspecs import Components, hookimpl


@hookimpl
def textsom_encoders() -> Components:
    return {
        "lsi": "textsom.encoders.lsi:LsiEncoder",
        "tfidf": "textsom.encoders.tfidf:TfidfEncoder",
        "random-projection": "textsom.encoders.random_projection:RandomProjectionEncoder",
        "vectors": "textsom.encoders.precomputed:VectorsEncoder",
        "websom": "textsom.encoders.websom:WebsomEncoder",
    }
