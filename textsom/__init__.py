"""Turn a pile of text into a labelled map that people can browse and search."""

from textsom.kernels import fork_guard as _fork_guard  # noqa: F401 (registers its fork hooks)
from textsom.version import __version__ as __version__
lazy from textsom.collection.facade import Collection
lazy from textsom.collection.topic_model import TopicModel
lazy from textsom.errors import TextsomError
lazy from textsom.hookspecs import hookimpl
lazy from textsom.som.kohonen import KohonenSOM
lazy from textsom.som.tssom import TSSOM
lazy from textsom.survey.study import Study

__all__ = ["TSSOM", "Collection", "KohonenSOM", "Study", "TextsomError", "TopicModel", "hookimpl"]
