"""Finnish base forms and compound parts for textsom, from Voikko."""

from textsom import hookimpl


@hookimpl
def textsom_stemmers() -> dict[str, str]:
    return {"voikko": "textsom_voikko.stemmer:VoikkoStemmer"}


@hookimpl
def textsom_default_stemmer(language: str) -> str | None:
    return "voikko" if language == "fi" else None
