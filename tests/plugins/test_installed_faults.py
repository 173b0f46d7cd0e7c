"""Invalid plugins, discovered through entry points by the CLI."""

import sys
from pathlib import Path

import pytest

from textsom.registry import default_registry

HOOK_PREAMBLE = "from textsom import hookimpl\nfrom textsom.protocols import *\n@hookimpl\n"
VALID_PLUGIN = """
def textsom_stemmers(): return {"initials": Initials}
class Initials:
    def stem(self, words): return Stems([word[:4] for word in words])
"""
LOAD_ERRORS = {
    "raises": ("import no_such_module", "no_such_module"),
    "syntax": ("def (", "SyntaxError"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "misspelt": (HOOK_PREAMBLE + "def textsom_stemers(): return {}", "textsom_stemers"),
    "argument": (HOOK_PREAMBLE + "def textsom_stemmers(lang): return {}", "lang"),
    "unmarked": ("def textsom_stemmers(): return {}", "hookimpl"),
    "listing": (HOOK_PREAMBLE + "def textsom_stemmers(): return ['mine']", "is skipped"),
    "builtin": (HOOK_PREAMBLE + "def textsom_stemmers(): return {'snowball': dict}", "'snowball'"),
    "twice": (HOOK_PREAMBLE + "def textsom_stemmers(): return {'initials': dict}", "acme-aaa"),
    "command": (HOOK_PREAMBLE + "def textsom_commands(): return {'build': print}", "'build'"),
}
INVALID_COMPONENT_TEMPLATE = """
def textsom_{kind}s(): return {{"invalid": InvalidComponent}}
class InvalidComponent:
    context_free = encodes_queries = semantic = False
    def accepts(self, location): return False
    def fit(self, sample): pass
    def arrays(self): return {{}}
    def restore(self, arrays): pass
    def {method}(self, *args, **kwargs): return {result}
"""


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Install a single-module plugin with its dist-info, or uninstall it if `code` is None."""
    monkeypatch.chdir(tmp_path)
    words = ["printer toner paper", "login password reset", "invoice refund card"]
    Path("in.csv").write_text("text\n" + "".join(f"{words[n % 3]} n{n}\n" for n in range(30)))

    def install_plugin(name, code=None):
        site = tmp_path / f"site-{name}"
        if code is None:
            sys.path.remove(str(site))
        else:
            info = site / f"acme_{name}-1.0.dist-info"
            info.mkdir(parents=True)
            (site / f"acme_{name}.py").write_text(code)
            (info / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: acme-{name}\nVersion: 1\n"
            )
            (info / "entry_points.txt").write_text(f"[textsom]\n{name} = acme_{name}\n")
            monkeypatch.syspath_prepend(site)
        default_registry.cache_clear()

    yield install_plugin
    for module in [name for name in sys.modules if name.startswith("acme_")]:
        del sys.modules[module]
    default_registry.cache_clear()


@pytest.mark.parametrize("error_case", LOAD_ERRORS)
def test_load_error_names_plugin_and_leaves_others_usable(error_case, install_plugin, cli):
    code, cause = LOAD_ERRORS[error_case]
    install_plugin("aaa", HOOK_PREAMBLE + VALID_PLUGIN)
    install_plugin(error_case, code)
    result = cli("analyze", "--language", "en", "--stemmer", "initials", "--json", "printers")
    assert result.json()[0]["term"] == "prin"
    assert f"acme-{error_case}" in result.err and cause in result.err


@pytest.mark.parametrize("result", ["None", "[1]", "1 / 0"])
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("source", "read"),
        ("tokenizer", "tokenize"),
        ("stemmer", "stem"),
        ("encoder", "transform"),
        ("labeler", "score"),
        ("expander", "expand"),
    ],
)
def test_component_error_names_plugin_and_preserves_collection(
    kind, method, result, install_plugin, cli
):
    install_plugin(
        "invalid",
        HOOK_PREAMBLE + INVALID_COMPONENT_TEMPLATE.format(kind=kind, method=method, result=result),
    )
    cli("build", "in.csv", "-o", "c")
    if kind == "expander":
        failed = cli("search", "c", "printer", "--expand", "invalid", status=1)
    else:
        failed = cli("build", "in.csv", "-o", "c", "--overwrite", f"--{kind}", "invalid", status=1)
    assert "acme" in failed.err.splitlines()[-1]
    assert len(cli("search", "c", "printer", "--json").json()) == 10


def test_collection_reports_missing_plugin(install_plugin, cli):
    install_plugin("aaa", HOOK_PREAMBLE + VALID_PLUGIN)
    cli("build", "in.csv", "-o", "c", "--stemmer", "initials")
    install_plugin("aaa")
    for command in (["search", "c", "printer"], ["add", "c", "in.csv"]):
        failed = cli(*command, status=1)
        assert "Install the plugin acme-aaa" in failed.err
    for command in (["info", "c"], ["topics", "c"], ["export", "c", "-o", "out.csv"]):
        cli(*command)


def test_source_import_error_leaves_other_sources_usable(install_plugin, cli):
    install_plugin(
        "pdf", HOOK_PREAMBLE + "def textsom_sources(): return {'pdf': 'no_such_module:Pdf'}"
    )
    assert "acme-pdf" in cli("build", "in.csv", "-o", "c").err
    cli("build", "in.csv", "-o", "d", "--source", "pdf", status=1)


@pytest.mark.parametrize(
    ("kind", "method", "result"),
    [
        ("stemmer", "steam", "None"),
        ("stemmer", "stem", "Stems([1] * len(args[0]))"),
        ("stemmer", "stem", "Stems(args[0], extra=args[0])"),
        ("tokenizer", "tokenize", "Tokens(list(args[0]))"),
    ],
)
def test_protocol_violation_names_plugin(kind, method, result, install_plugin, cli):
    install_plugin(
        "invalid",
        HOOK_PREAMBLE + INVALID_COMPONENT_TEMPLATE.format(kind=kind, method=method, result=result),
    )
    assert "acme" in cli("build", "in.csv", "-o", "c", f"--{kind}", "invalid", status=1).err
