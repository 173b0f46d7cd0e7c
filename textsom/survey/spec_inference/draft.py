"""Drafting of a survey specification as commented TOML, with warnings about inferences."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from textsom.analysis.formatting import format_count
from textsom.errors import InputError, format_names
from textsom.sources.headers import deduplicate_names
from textsom.sources.paths import to_relative_path
from textsom.survey.multi_select import can_be_decimals
from textsom.survey.responses import SurveyFiles
from textsom.survey.scale_lexicon import normalize_answer, parse_number
from textsom.survey.spec_inference import column_roles as roles
from textsom.survey.spec_inference.blocks import DraftBlock, build_single_item_block, find_blocks
from textsom.survey.spec_inference.column_roles import Column
from textsom.text.languages import detect, stop_words

_LINE_WIDTH = 100
_QUESTION_STOP_WORDS = {
    "please",
    "following",
    "select",
    "apply",
    "state",
    "whether",
    "indicate",
    "rate",
    "else",
}


@dataclass(frozen=True)
class Draft:
    """A drafted specification.

    Attributes
    ----------
    toml : str
        The specification's text.
    warnings : list of str
        The inferences to verify. They also appear in `toml`, marked `CHECK:`.
    respondent_count : int
        Number of rows in all files.
    summary : str
        One line with the counts of respondents, blocks, open questions and background variables.
    """

    toml: str
    warnings: list[str]
    respondent_count: int
    summary: str


def draft_spec(
    files: Sequence[str | os.PathLike] | str | os.PathLike,
    spec_path: str | os.PathLike,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Draft:
    """Infer a specification from a survey's data files. No file is written.

    Parameters
    ----------
    files : path or sequence of paths
        The data files.
    spec_path : path
        Where the specification will be saved. Data paths are made relative to its directory.
    encoding : str, optional
        Character encoding. Detected by default.
    sheet : str, optional
        The sheet of a workbook.

    Returns
    -------
    Draft
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    writer = _TomlWriter()
    writer.write_comment(
        "A draft by `textsom survey init`. Read the lines marked CHECK, edit as needed, and "
        f"then run `textsom survey run {Path(spec_path).name} -o DIRECTORY`."
    )
    survey = _open_data_files(writer, paths, Path(spec_path), encoding, sheet)
    columns = [
        Column(name, survey.get_wording(name), survey.get_questions(name))
        for name in survey.columns
    ]
    design_columns = _write_design(writer, columns)
    column_roles = roles.find_exclusion_reasons([c for c in columns if c not in design_columns])
    candidates = [
        column for column in columns if column not in design_columns and column not in column_roles
    ]
    blocks = find_blocks(candidates)
    items = {column for block in blocks for column in block.columns}
    column_roles |= {
        column: roles.infer_role(column) for column in candidates if column not in items
    }
    column_roles |= {  # a write-in is both a choice and, with enough answers, an open question
        c: "text" for c in candidates if c.is_write_in and roles.infer_role(c) == "text"
    }
    if not blocks and "text" not in column_roles.values():
        blocks = _select_fallback_maps(column_roles, survey.names)
    background = [column for column in candidates if column_roles.get(column) == "background"]
    texts = [column for column in candidates if column_roles.get(column) == "text"]
    _write_background(writer, background)
    _write_maps(writer, blocks, texts, background)
    _write_unused_columns(writer, column_roles)
    respondent_count = sum(survey.sizes)
    counts = {
        "block": len(blocks),
        "open question": len(texts),
        "background variable": len(background),
    }
    summary = ", ".join(
        format_count(n, noun) for noun, n in {"respondent": respondent_count, **counts}.items()
    )
    return Draft("\n".join(writer.lines) + "\n", writer.warnings, respondent_count, summary)


class _TomlWriter:
    """Builds TOML line by line, escaping input text in strings and comments."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._blocks_by_warning: dict[str, list[str]] = {}

    def write_comment(self, text: str) -> None:
        printable = "".join(char if char.isprintable() else " " for char in text)
        self.lines += [f"# {line}" for line in textwrap.wrap(printable, _LINE_WIDTH - 2)]

    def write_warning(self, text: str, block: str = "") -> None:
        self.write_comment(f"CHECK: {text}")
        self._blocks_by_warning.setdefault(text, []).extend([block] * bool(block))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{', '.join(blocks)}: {text}" if blocks else text
            for text, blocks in self._blocks_by_warning.items()
        ]

    def write_value(
        self, key: str, value: str | Sequence[str], commented_out: bool = False
    ) -> None:
        literal = (
            _format_string(value)
            if isinstance(value, str)
            else _format_array(map(_format_string, value))
        )
        self.lines.append(f"{'# ' * commented_out}{key} = {literal}")

    def write_codes(self, key: str, codes: Sequence[str]) -> None:
        self.lines.append(f"{key} = {_format_array(map(_format_code, codes))}")

    def write_section(self, *names: str) -> None:
        self.lines += ["", f"[{'.'.join(map(_format_key, names))}]"]


def _format_string(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in quoted)


def _format_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _format_string(name)


def _format_code(code: str) -> str:
    return (
        code
        if parse_number(code) is not None and code == normalize_answer(code)
        else _format_string(code)
    )


def _format_array(values: Iterable[str]) -> str:
    values = list(values)
    if len(line := ", ".join(values)) < _LINE_WIDTH - 16:
        return f"[{line}]"
    per_line = max(1, (_LINE_WIDTH - 4) // (max(map(len, values)) + 2))
    rows = [
        ", ".join(values[start : start + per_line]) for start in range(0, len(values), per_line)
    ]
    return "[\n" + "".join(f"    {row},\n" for row in rows) + "]"


def _open_data_files(
    writer: _TomlWriter, paths: list[Path], spec_path: Path, encoding: str | None, sheet: str | None
) -> SurveyFiles:
    """Read the data files, and write the keys `data`, `encoding` and `sheet`."""
    if any(str(path) == "-" or path.is_fifo() for path in paths):
        raise InputError("A specification cannot refer to a stream. Save the data to a file first.")
    spec_directory = spec_path.resolve().parent
    relative_paths = [Path(to_relative_path(path.resolve(), spec_directory)) for path in paths]
    data_paths = [
        (data_path.resolve() if relative.parts.count("..") > 2 else relative).as_posix()
        for data_path, relative in zip(paths, relative_paths, strict=True)
    ]
    writer.lines.append("")
    writer.write_value("data", data_paths[0] if len(data_paths) == 1 else data_paths)
    survey = SurveyFiles(paths, encoding, sheet)
    for key, value in {"encoding": encoding, "sheet": sheet}.items():
        if value is not None:
            writer.write_value(key, value)
    for note in survey.notes:
        writer.write_warning(note)
    return survey


def _write_design(writer: _TomlWriter, columns: list[Column]) -> list[Column]:
    """Write `id`, `weight`, `cluster` and `wave`. Return the id and weight columns."""
    id_columns = []
    if id := roles.find_id(columns):
        writer.write_value("id", id.name)
        id_columns.append(id)
    else:
        writer.write_comment(
            "No column identifies the respondents, so ids are derived from the answers."
        )
    weights = roles.find_weights(columns)
    for index, column in enumerate(weights):
        numbers = roles.parse_weights(column)
        is_valid = numbers is not None and numbers.is_between(0, 1e300).fill_null(False).all()
        if not is_valid:
            writer.write_warning(
                f"{format_names([column.name])} looks like a weight, but some of its values are "
                "missing or negative or not numeric, so it is not used. Correct them first."
            )
        elif index == 0:
            writer.write_warning(
                f"{format_names([column.name])} is assumed by its name to be the weight."
            )
        writer.write_value("weight", column.name, commented_out=index > 0 or not is_valid)
    if cluster := next(filter(roles.is_cluster, columns), None):
        writer.write_warning(
            f"If the sample is clustered by {format_names([cluster.name])}, set `cluster`."
        )
        writer.write_value("cluster", cluster.name, commented_out=True)
    if wave := next(filter(roles.is_wave, columns), None):
        writer.write_comment("A column that identifies waves or populations:")
        writer.write_value("wave", wave.name, commented_out=True)
    return id_columns + weights


def _select_fallback_maps(
    column_roles: dict[Column, str], file_names: list[str]
) -> list[DraftBlock]:
    """Select what to map when no block or open question was found.

    Prefers multi-word columns as open questions, then single-item blocks. Updates `column_roles`.
    """
    candidates = [
        c
        for c in column_roles
        if column_roles[c] in ("background", "too few answers") and not c.is_demographic
    ]
    free_text = [
        c
        for c in candidates
        if not c.is_multi_select
        and not (c.scale and c.scale.ordered)
        and sum(len(a.split()) for a in c.counts) >= 3 * len(c.counts)
    ]
    if free_text:
        column_roles.update(dict.fromkeys(free_text, "text"))
        return []
    blocks = list(filter(None, map(build_single_item_block, candidates)))
    ordered = [b for b in blocks if b.spec.kind == "ordered" and len(b.spec.scale or ()) > 2]
    labelled = [block for block in ordered if block.columns[0].labels]
    if not (blocks := labelled or ordered or blocks):
        raise InputError(
            f"{format_names(file_names)} has no questions to map: no column holds a scale, "
            "choices or "
            "written answers. It should have a row per respondent and a column per question."
        )
    for block in blocks:
        block.warnings.append("No multi-item block was found, so this question is mapped alone.")
        del column_roles[block.columns[0]]
    return blocks


def _write_background(writer: _TomlWriter, background: list[Column]) -> None:
    writer.lines.append("")
    writer.write_comment(
        "Background variables describe the groups, and are not used to fit the maps."
    )
    writer.write_value("background", [column.name for column in background])
    missing = {c: codes for c in background if (codes := roles.find_missing_codes(c))}
    coded = [c for c in background if roles.has_category_codes(c, missing.get(c, []))]
    kinds = dict.fromkeys(coded, "category") | {c: "multi" for c in background if c.is_multi_select}
    if not missing and not kinds:
        return
    writer.write_section("columns")
    if missing:
        names = format_names(dict.fromkeys(code for codes in missing.values() for code in codes))
        writer.write_warning(f"Assumed to be missing in background variables: {names}.")
    if coded:
        writer.write_warning(
            f"Assumed to be category codes: {format_names(c.name for c in coded)}. "
            'Add their `labels`, or set kind = "number" for a mean.'
        )
    if "multi" in kinds.values():
        writer.write_comment('To map a multi-select question, make it a block with kind = "multi".')
    for column in background:
        if kinds.get(column) == "multi" and can_be_decimals(column.counts):
            writer.write_warning(
                f'If the commas in {format_names([column.name])} are decimal, set kind = "number".'
            )
        entries = [f'kind = "{kinds[column]}"'] if column in kinds else []
        if column in missing:
            entries.append(f"missing = [{', '.join(map(_format_code, missing[column]))}]")
        if entries:
            writer.lines.append(f"{_format_key(column.name)} = {{ {', '.join(entries)} }}")


def _write_maps(
    writer: _TomlWriter, blocks: list[DraftBlock], texts: list[Column], background: list[Column]
) -> None:
    stems = [block.stem or _format_column_range(block.columns) for block in blocks]
    preferred_names = [_make_slug(name) for name in (*stems, *(column.name for column in texts))]
    reserved_names = [column.name for column in background] + [
        c.name for b in blocks for c in b.columns
    ]
    names = deduplicate_names([*reserved_names, *preferred_names])[len(reserved_names) :]
    for block, name in zip(blocks, names, strict=False):
        _write_block(writer, block, name)
    for column, name in zip(texts, names[len(blocks) :], strict=True):
        writer.write_section("texts", name)
        writer.write_comment(column.wording)
        writer.write_value("column", column.name)


def _format_column_range(columns: list[Column]) -> str:
    first, last = columns[0].name, columns[-1].name
    return f"{first}-{last}" if len(first + last) < 40 and " " not in first + last else first


def _make_slug(name: str) -> str:
    """Return `name` if it is short, or else its first four content words."""
    if re.fullmatch(r"[\w-]{1,40}", name):
        return name
    words = re.findall(r"[^\W_]+", name.casefold())
    ignored_words = (
        _QUESTION_STOP_WORDS | set(stop_words(detect([name]))) if len(words) > 3 else set()
    )
    content_words = [word for word in words if word not in ignored_words and len(word) > 1] or words
    return "_".join(list(dict.fromkeys(content_words))[:4])[:40] or "question"


def _write_block(writer: _TomlWriter, block: DraftBlock, name: str) -> None:
    writer.write_section("blocks", name)
    spec = block.spec
    for column in block.columns:
        if column.wording and column.wording != column.name:
            writer.write_comment(f"{column.name}: {column.wording}")
    for warning in block.warnings:
        writer.write_warning(warning, name)
    if " " in block.stem:
        writer.write_value("title", block.stem)
    if spec.kind != "ordered":
        writer.write_value("kind", spec.kind)
    writer.write_value("items", spec.items)
    labels = {key: text for column in block.columns for key, text in column.labels.items()}
    codes = [code for code in (*(spec.scale or ()), *spec.missing) if code in labels]
    writer.write_comment(", ".join(f"{code} = {labels[code]}" for code in codes))
    for key, values in {"scale": spec.scale, "missing": spec.missing}.items():
        if values:
            writer.write_codes(key, values)
    if spec.reverse:
        writer.write_value("reverse", spec.reverse)


def _write_unused_columns(writer: _TomlWriter, column_roles: dict[Column, str]) -> None:
    reasons = [
        role for role in dict.fromkeys(column_roles.values()) if role not in ("text", "background")
    ]
    writer.lines += [""] * bool(reasons)
    for reason in reasons:
        names = format_names(
            (column.name for column in column_roles if column_roles[column] == reason), 40
        )
        write = writer.write_warning if reason.startswith("too ") else writer.write_comment
        write(f"Not analysed ({reason}): {names}.")
