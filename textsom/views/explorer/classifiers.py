"""Routes that list, train and remove classifiers, and compare two columns of labels."""

from fastapi import APIRouter
from pydantic import Field

from textsom.classifiers.evaluation import AgreementScores
from textsom.collection.topic_api import EDIT_LOCK_TIMEOUT
from textsom.views.explorer.schemas import BoundedText, Schema
from textsom.views.explorer.source_provider import ProviderDependency

router = APIRouter(tags=["classifiers"])

_MAX_FILTERS = 100


class ClassifierRequest(Schema):
    column: BoundedText
    map: BoundedText | None = None


class ClassifierSchema(Schema):
    column: str
    map: str
    classes: list[str]
    variable: str
    """The variable that holds its predictions."""
    confidence: str
    """The column that holds their confidences."""


class AgreementRequest(Schema):
    first: BoundedText
    second: BoundedText
    where: list[BoundedText] = Field([], max_length=_MAX_FILTERS)


@router.get("/classifiers")
def list_classifiers(provider: ProviderDependency) -> list[ClassifierSchema]:
    """List the stored classifiers."""
    dataset = provider.get_source().dataset
    names = {variable.derived_from: name for name, variable in dataset.variables.items()}
    return [
        ClassifierSchema(
            column=entry.column,
            map=map_name,
            classes=list(entry.classes),
            variable=names[*field.columns, entry.column],
            confidence="_confidence".join(
                names[*field.columns, entry.column].rsplit("_predicted", 1)
            ),
        )
        for map_name, field in dataset.texts.items()
        for entry in field.corpus.manifest.classifiers
    ]


@router.post("/classifiers")
def train_classifier(provider: ProviderDependency, request: ClassifierRequest) -> AgreementScores:
    """Learn a column, store the classifier, and return its cross-validated scores."""
    source = provider.copy_source()
    return source.train_classifier(request.column, map=request.map, wait=EDIT_LOCK_TIMEOUT)


@router.post("/classifiers/remove")
def remove_classifier(provider: ProviderDependency, request: ClassifierRequest) -> dict[str, str]:
    """Delete a classifier and its predictions."""
    source = provider.copy_source()
    source.remove_classifier(request.column, map=request.map, wait=EDIT_LOCK_TIMEOUT)
    return {"removed": request.column}


@router.post("/agreement")
def compute_agreement(provider: ProviderDependency, request: AgreementRequest) -> AgreementScores:
    """Measure the agreement of two columns of labels, on the rows where both are filled."""
    source = provider.get_source()
    return source.compute_agreement(request.first, request.second, where=request.where)
