"""The survey specification: which columns are blocks, open questions and background variables."""

import os
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.sources.streams import EncodingError, read_text
from textsom.sources.type_conversion import format_cell
from textsom.storage.output_files import protect_sources
from textsom.survey.scale_lexicon import normalize_answer

MAX_CHOICES = 101
_MAX_SPEC_BYTES = 16 << 20


def _wrap_scalar(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | os.PathLike) else value


def _format_code(value: Any) -> Any:
    return format_cell(value) if isinstance(value, int | float) else value


Code = Annotated[str, BeforeValidator(_format_code)]
"""A code or a label. Numbers are converted to strings, like cells."""
Codes = Annotated[tuple[Code, ...], BeforeValidator(_wrap_scalar)]
Count = Annotated[int, Field(ge=1)]


class _Section(BaseModel):
    """A TOML table. A field's alias is its key, both in the TOML file and in a study's manifest."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class _ScaleSection(_Section):
    scale: Annotated[Codes | None, Field(alias="scale")] = None
    """The choices, in ascending order if the scale is ordered."""
    missing: Annotated[Codes, Field(alias="missing")] = ()
    """Non-responses. They are counted, but excluded from means and maps."""
    labels: Annotated[dict[str, str], Field(alias="labels")] = {}
    """The display label of each code."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.scale is not None and not 2 <= len(self.scale) <= MAX_CHOICES:
            raise ValueError(f"a scale needs from 2 to {MAX_CHOICES} choices")
        keys = Counter(
            [*map(normalize_answer, self.scale or ()), *set(map(normalize_answer, self.missing))]
        )
        if duplicates := [code for code in self.scale or () if keys[normalize_answer(code)] > 1]:
            raise ValueError(
                f"{format_names(duplicates[:1])} is in `scale` twice, or in `missing` as well"
            )
        return self


class BlockSpec(_ScaleSection):
    """A `[blocks.NAME]` table: closed questions that share a scale and a map."""

    items: Annotated[Codes, Field(alias="items", min_length=1)]
    kind: Annotated[Literal["ordered", "unordered", "multi", "ranking"], Field(alias="kind")] = (
        "ordered"
    )
    reverse: Annotated[Codes, Field(alias="reverse")] = ()
    title: Annotated[str | None, Field(alias="title")] = None
    groups: Annotated[Count | None, Field(alias="groups")] = None

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        if duplicates := [item for item, count in Counter(self.items).items() if count > 1]:
            raise ValueError(f"`items` lists {format_names(duplicates)} twice")
        if unlisted := [item for item in self.reverse if item not in self.items]:
            raise ValueError(f"`reverse` lists {format_names(unlisted)}, which `items` does not")
        if self.reverse and self.kind != "ordered":
            raise ValueError("only the items of an ordered block can be reversed")
        if self.kind == "ranking" and len(self.items) > 1:
            raise ValueError("a ranking has one column; with a column per choice, remove `kind`")
        if self.kind == "multi" and len(self.items) > 1 and len(self.scale or "01") != 2:
            raise ValueError("with a column for each choice, `scale` is [not ticked, ticked]")
        return self


class TextSpec(_Section):
    """A `[texts.NAME]` table: one open question."""

    column: Annotated[Code, Field(alias="column")]
    title: Annotated[str | None, Field(alias="title")] = None
    language: Annotated[str | None, Field(alias="language")] = None
    topics: Annotated[Count | None, Field(alias="topics")] = None
    non_answers: Annotated[Codes, Field(alias="non_answers")] = ()
    pool: Annotated[Code | None, Field(alias="pool")] = None


class ColumnSpec(_ScaleSection):
    """A `[columns]` entry. All keys except `wording` apply only to background variables."""

    wording: Annotated[str | None, Field(alias="wording")] = None
    kind: Annotated[Literal["number", "category", "multi"] | None, Field(alias="kind")] = None


class Spec(_Section):
    """A whole specification. docs/survey-specification.md describes each key."""

    data: Annotated[
        tuple[Path, ...], BeforeValidator(_wrap_scalar), Field(alias="data", min_length=1)
    ]
    encoding: Annotated[str | None, Field(alias="encoding")] = None
    sheet: Annotated[Code | None, Field(alias="sheet")] = None
    id: Annotated[Code | None, Field(alias="id")] = None
    weight: Annotated[Code | None, Field(alias="weight")] = None
    cluster: Annotated[Code | None, Field(alias="cluster")] = None
    strata: Annotated[Code | None, Field(alias="strata")] = None
    wave: Annotated[Code | None, Field(alias="wave")] = None
    language: Annotated[str | None, Field(alias="language")] = None
    preprocessors: Annotated[list[str] | None, Field(alias="preprocessors")] = None
    tokenizer: Annotated[str | None, Field(alias="tokenizer")] = None
    stemmer: Annotated[str | None, Field(alias="stemmer")] = None
    encoder: Annotated[str | None, Field(alias="encoder")] = None
    groups: Annotated[Count | None, Field(alias="groups")] = None
    background: Annotated[Codes, Field(alias="background")] = ()
    columns: Annotated[dict[str, ColumnSpec], Field(alias="columns")] = {}
    blocks: Annotated[dict[str, BlockSpec], Field(alias="blocks")] = {}
    texts: Annotated[dict[str, TextSpec], Field(alias="texts")] = {}

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if not self.blocks and not self.texts:
            raise ValueError("there is nothing to map: add a [blocks.NAME] or a [texts.NAME]")
        if shared := [name for name in self.blocks if name in self.texts]:
            raise ValueError(f"a block and an open question are both named {format_names(shared)}")
        if len(set(self.data)) < len(self.data):
            raise ValueError("`data` lists a file twice")
        return self


def load_spec(path: str | os.PathLike) -> Spec:
    """Read and validate a specification file.

    Parameters
    ----------
    path : path
        A TOML file in UTF-8.

    Returns
    -------
    Spec
        With `data` made absolute, relative to the directory of `path`.

    Raises
    ------
    InputError
        If the file is unreadable or invalid. The message names the key.
    """
    path = Path(path)
    try:
        text = read_text(path, None, _MAX_SPEC_BYTES)
        content = tomllib.loads("too long" if text is None else text)
    except OSError as error:
        raise InputError(
            f"The specification {path} cannot be read: {error.strerror}. "
            "`textsom survey init FILE -o SPEC.toml` drafts one."
        ) from error
    except EncodingError:
        raise InputError(
            f"{path} is not a specification, which is TOML text in UTF-8. If it holds the answers, "
            "`textsom survey init FILE -o SPEC.toml` drafts one from it."
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a valid specification in TOML: {error}. Text needs straight quotes, "
            "and a Windows path single ones. `textsom survey init FILE -o SPEC.toml` drafts one."
        ) from None
    try:
        spec = Spec.model_validate(content)
    except ValidationError as error:
        error_details = sorted(
            error.errors(), key=lambda error_detail: error_detail["type"] != "extra_forbidden"
        )
        raise InputError(f"{path}: {_format_validation_error(error_details[0])}") from None
    protect_sources([path])
    files = [os.path.abspath(path.parent / file.expanduser()) for file in spec.data]  # noqa: PTH100
    return spec.model_copy(update={"data": tuple(map(Path, files))})


def _format_validation_error(error_detail: Any) -> str:
    """Describe one pydantic error in terms of the TOML file."""
    key_path = [part for part in error_detail["loc"] if isinstance(part, str)]
    if error_detail["type"] == "extra_forbidden":
        sections = {"blocks": BlockSpec, "texts": TextSpec, "columns": ColumnSpec}
        if len(key_path) > 1 and key_path[-1] in _list_keys(Spec):
            return f"`{key_path[-1]}` is under [{'.'.join(key_path[:-1])}]. Move it to the top."
        section: Any = sections[key_path[0]] if len(key_path) > 1 else Spec
        kind = f"key of [{'.'.join(key_path[:-1])}]" if len(key_path) > 1 else "key"
        return str(create_unknown_name_error(kind, key_path[-1], _list_keys(section)))
    name = ".".join(key_path)
    if error_detail["type"] == "missing":
        return f"the key `{name}` is required. Add it."
    if error_detail["type"] == "value_error":
        return f"{f'in [{name}], ' if name else ''}{error_detail['ctx']['error']}."
    expectation = (
        error_detail["msg"].replace("a valid tuple", "a list").replace("Tuple", "The list")
    )
    return f"`{name}` cannot be {error_detail['input']!r:.80}. {expectation}."


def _list_keys(section: type[_Section]) -> list[str]:
    return [field.alias for field in section.model_fields.values() if field.alias]
