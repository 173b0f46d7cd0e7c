"""Text analysis: tokenizers, stemmers, stop words, the token stream and term weighting."""

from textsom.hookspecs import Components, hookimpl


@hookimpl
def textsom_tokenizers() -> Components:
    return {
        "standard": "textsom.text.tokenizers:StandardTokenizer",
        "pattern": "textsom.text.tokenizers:PatternTokenizer",
    }


@hookimpl
def textsom_stemmers() -> Components:
    return {
        "snowball": "textsom.text.stemmers:SnowballStemmer",
        "none": "textsom.text.stemmers:NoStemmer",
    }
