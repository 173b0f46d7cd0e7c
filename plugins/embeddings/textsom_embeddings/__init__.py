"""A sentence-transformers encoder and a cross-encoder reranker for textsom."""

from textsom import hookimpl


@hookimpl
def textsom_encoders() -> dict[str, str]:
    return {"embeddings": "textsom_embeddings.encoder:EmbeddingsEncoder"}


@hookimpl
def textsom_rerankers() -> dict[str, str]:
    return {"cross-encoder": "textsom_embeddings.reranker:CrossEncoderReranker"}
