"""The language of a report's frame: its messages and its number formats."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files

from textsom.errors import create_unknown_name_error
from textsom.views.templating import format_percent

LANGUAGES = ("en", "fi")
_NUMERIC_TEXT = re.compile(r"[-+<>]?[\d,.]+%?")
_FINNISH_NUMBERS = str.maketrans({",": "\N{NO-BREAK SPACE}", ".": ",", "%": "\N{NO-BREAK SPACE}%"})


@dataclass(frozen=True)
class Translator:
    """Translates English messages with the catalog templates/report.LANGUAGE.toml."""

    language: str = "en"
    catalog: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, language: str) -> Translator:
        if language not in LANGUAGES:
            raise create_unknown_name_error("report language", language, LANGUAGES)
        if language == "en":
            return cls()
        path = files("textsom.views") / "templates" / f"report.{language}.toml"
        return cls(language, tomllib.loads(path.read_text("utf-8")))

    def translate(self, message: str, /, **values: object) -> str:
        """Translate `message`, and fill in its fields. Integers are formatted for the language."""
        fields = {k: self.format_number(v) if isinstance(v, int) else v for k, v in values.items()}
        return self.catalog.get(message, message).format_map(fields)

    def format_number(self, value: float, format_spec: str = ",") -> str:
        return self.localize_value(format(value, format_spec))

    def format_percent(self, proportion: float) -> str:
        return self.localize_value(format_percent(proportion))

    def format_count(self, count: int, noun: str) -> str:
        return f"{self.format_number(count)} {self.translate(noun + 's' * (count != 1))}"

    def localize_value(self, text: str) -> str:
        """Convert a number, a percentage or a word that was formatted in English."""
        if self.language == "fi" and _NUMERIC_TEXT.fullmatch(text):
            return text.translate(_FINNISH_NUMBERS)
        return self.catalog.get(text, text)
