"""Routes that draft, apply, list and delete codebooks, and code rows manually."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from textsom.analysis.code_review import find_next_id
from textsom.analysis.codebook_file import MAX_CODES, parse_toml
from textsom.analysis.codes import CodeSummary
from textsom.analysis.selection import select_by_ids
from textsom.classifiers.evaluation import AgreementScores
from textsom.collection.codebook_api import CodedCorpus
from textsom.views.explorer.schemas import BoundedText, BoundedTextList, Schema
from textsom.views.explorer.source_provider import ProviderDependency

router = APIRouter(tags=["codebooks"])

IdList = Annotated[list[BoundedText], Field(max_length=100_000)]


class CodeRuleSchema(Schema):
    query: BoundedText = ""
    include: IdList = Field([])
    exclude: IdList = Field([])
    learn: bool = False


class ApplyCodebookRequest(Schema):
    codes: dict[BoundedText, CodeRuleSchema] = Field(max_length=MAX_CODES)
    name: BoundedText = ""
    maps: BoundedTextList = Field([])
    """A study's open question, or several to pool."""
    overwrite: bool = False
    """Discard the manual coding that `codes` does not list."""


class ApplyTomlRequest(Schema):
    toml: BoundedText
    """The text of a codebook file."""
    overwrite: bool = False


class DraftCodebookRequest(Schema):
    maps: BoundedTextList = Field([])
    fresh: bool = False
    """Draft from the map even if there is a codebook."""
    name: BoundedText | None = None
    """An existing codebook, in place of `maps`."""


class DraftSchema(Schema):
    toml: str


class SetCodeRequest(Schema):
    code: BoundedText
    ids: IdList
    value: bool | None = True
    """True includes the rows, false excludes them, and null leaves them to the code's rule."""
    codebook: BoundedText | None = None


class ConfirmCodesRequest(Schema):
    id: BoundedText
    codes: list[BoundedText] = Field(max_length=MAX_CODES)
    """The row has these codes, and no others of the codebook."""
    codebook: BoundedText | None = None


class CodebookSchema(Schema):
    name: str
    maps: list[str]
    draft: bool
    codes: list[CodeSummary]
    """In the codebook's order."""
    assigned: list[str] | None
    """The codes of the row `id`. Null without `id`, or if that row is not in the base."""
    next_id: str | None
    """The row to review after `id`: the least certain of a learned code, or else a random one."""
    agreement: AgreementScores | None
    """Of the codes' rules with the rows that were coded by id."""


@router.get("/codebooks")
def list_codebooks(
    provider: ProviderDependency,
    id: Annotated[BoundedText | None, Query(description="A row whose codes to list.")] = None,
    examples: Annotated[int, Query(ge=0, le=20)] = 0,
) -> list[CodebookSchema]:
    """List the codebooks, with each code's count, share and examples."""
    source = provider.get_source()
    row = None if id is None else int(select_by_ids(source.dataset, [id]).rows[0])
    return [_describe_codebook(source, name, row, examples) for name in source.dataset.codebooks]


@router.post("/codebooks")
def apply_codebook(provider: ProviderDependency, request: ApplyCodebookRequest) -> CodebookSchema:
    """Store a codebook. It replaces the one with its name."""
    source = provider.copy_source()
    content: dict[str, Any] = request.model_dump(exclude={"overwrite"}, exclude_defaults=True)
    return _describe_codebook(source, source.apply_codebook(content, overwrite=request.overwrite))


@router.post("/codebooks/toml")
def apply_toml(provider: ProviderDependency, request: ApplyTomlRequest) -> CodebookSchema:
    """Store a codebook from the text of its file."""
    source, content = provider.copy_source(), parse_toml(request.toml, "The codebook")
    return _describe_codebook(source, source.apply_codebook(content, overwrite=request.overwrite))


@router.delete("/codebooks", status_code=204)
def delete_codebook(provider: ProviderDependency, name: BoundedText) -> None:
    """Delete an applied codebook."""
    provider.copy_source().delete_codebook(name)


@router.post("/codebooks/draft")
def draft_codebook(provider: ProviderDependency, request: DraftCodebookRequest) -> DraftSchema:
    """Return the current codebook as TOML, or draft one from the map. Nothing is stored."""
    source = provider.get_source()
    return DraftSchema(
        toml=source.draft_codebook(request.maps, fresh=request.fresh, name=request.name)
    )


@router.post("/codebooks/set")
def set_code(provider: ProviderDependency, request: SetCodeRequest) -> CodebookSchema:
    """Code rows manually, overriding the code's rule."""
    source = provider.copy_source()
    source.set_code(request.code, request.ids, request.value, codebook=request.codebook)
    source = provider.get_source()  # Later requests reuse its evaluated codes.
    return _describe_codebook(source, source.dataset.get_codebook(request.codebook).name)


@router.post("/codebooks/confirm")
def confirm_codes(provider: ProviderDependency, request: ConfirmCodesRequest) -> CodebookSchema:
    """Record all codes of a reviewed row. `next_id` is the row to review after it."""
    provider.copy_source().confirm_codes(request.id, request.codes, codebook=request.codebook)
    source = provider.get_source()
    name = source.dataset.get_codebook(request.codebook).name
    return _describe_codebook(source, name, int(source.dataset.find_rows([request.id])[0]))


def _describe_codebook(
    source: CodedCorpus, name: str, row: int | None = None, example_count: int = 0
) -> CodebookSchema:
    codebook, variable = source.dataset.codebooks[name], source.dataset.variables[name]
    summaries = {summary.name: summary for summary in source.codes(name, examples=example_count)}
    assigned = None
    if row is not None and variable.answered[row]:
        assigned = [code for code in codebook.codes if variable.get_indicator(code)[row]]
    return CodebookSchema(
        name=name,
        maps=list(codebook.maps),
        draft=codebook.is_draft,
        codes=[summaries[code] for code in codebook.codes],
        assigned=assigned,
        next_id=find_next_id(source.dataset, name, row),
        agreement=source.compute_code_agreement(name),
    )
