"""Hook specifications. A plugin implements them in a module of the entry-point group `textsom`.

Each registration hook returns a mapping from a name to a class (for a command, a function), or to
an import string such as `"my_plugin.heavy:MyEncoder"`, which is imported on first use.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("textsom")
hookimpl = pluggy.HookimplMarker("textsom")

Components = Mapping[str, Callable[..., Any] | str]


@hookspec
def textsom_sources() -> Components:
    """Register readers of files and directories, which `--source` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Source`, or its import string.
    """


@hookspec
def textsom_preprocessors() -> Components:
    """Register preprocessors, which `--preprocessor` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Preprocessor`, or its import string.
    """


@hookspec
def textsom_tokenizers() -> Components:
    """Register tokenizers, which `--tokenizer` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Tokenizer`, or its import string.
    """


@hookspec
def textsom_stemmers() -> Components:
    """Register stemmers and lemmatizers, which `--stemmer` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Stemmer`, or its import string.
    """


@hookspec
def textsom_encoders() -> Components:
    """Register document encoders, which `--encoder` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Encoder`, or its import string.
    """


@hookspec
def textsom_labelers() -> Components:
    """Register keyword scorers, which `--labeler` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Labeler`, or its import string.
    """


@hookspec
def textsom_expanders() -> Components:
    """Register query expanders, which `search --expand` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Expander`, or its import string.
    """


@hookspec
def textsom_rerankers() -> Components:
    """Register rerankers, which `search --rerank` selects by name.

    Returns
    -------
    mapping of str to class or str
        For each name, a class that implements `protocols.Reranker`, or its import string.
    """


@hookspec
def textsom_commands() -> Components:
    """Register subcommands, which run as `textsom NAME`.

    Returns
    -------
    mapping of str to callable or str
        For each name, a function that Typer accepts, a `typer.Typer`, or an import string.
    """


@hookspec(firstresult=True)
def textsom_default_stemmer(language: str) -> str | None:
    """Select the stemmer for a language when the user specifies none.

    Parameters
    ----------
    language : str
        The collection's language code, such as `"fi"`.

    Returns
    -------
    str or None
        The name of a registered stemmer, or None to leave the choice to other plugins. The
        fallback is `"snowball"`.
    """


@hookspec(firstresult=True)
def textsom_default_encoder(
    language: str, languages: Sequence[str], settings: Mapping[str, Any]
) -> str | None:
    """Select the encoder of a new collection or open question when the user specifies none.

    An implementation declares only the parameters that it needs.

    Parameters
    ----------
    language : str
        The code of the main language.
    languages : sequence of str
        All language codes, the main one first.
    settings : mapping
        The user's encoder settings, by key without the component name.

    Returns
    -------
    str or None
        The name of a registered encoder, or None to leave the choice to other plugins. The
        fallback is `"lsi"`, or `"answers"` in a study.
    """
