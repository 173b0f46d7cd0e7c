"""spaCy's tokenizers and lemmatizers for textsom."""

from textsom import hookimpl


@hookimpl
def textsom_tokenizers() -> dict[str, str]:
    return {"spacy": "textsom_spacy.tokenizer:SpacyTokenizer"}
