"""The hook `textsom_default_encoder`, and its conformance check."""

from types import SimpleNamespace

import pytest

from textsom import hookimpl, testing
from textsom.collection import default_encoder
from textsom.collection.default_encoder import BUILTIN_ENCODER_VARIABLE, select_default_encoder
from textsom.registry import Registry


def create_plugin(select_encoder):
    return SimpleNamespace(textsom_default_encoder=hookimpl(select_encoder))


@pytest.fixture
def install_hook(monkeypatch):
    def install(select_encoder):
        registry = Registry([create_plugin(select_encoder)], installed=False)
        monkeypatch.setattr(default_encoder, "default_registry", lambda: registry)
        return registry

    monkeypatch.delenv(BUILTIN_ENCODER_VARIABLE)
    return install


def test_hook_selects_encoder_by_language(install_hook):
    install_hook(lambda language: "websom" if language == "fi" else None)
    assert select_default_encoder(["fi", "en"]) == "websom"
    assert select_default_encoder(["en"]) == "lsi"
    assert select_default_encoder(["en"], fallback="answers") == "answers"


def test_lsi_setting_and_environment_variable_override_hook(install_hook, monkeypatch):
    install_hook(lambda: "tfidf")
    assert select_default_encoder(["en"], {"words.layers": 3}) == "tfidf"
    assert select_default_encoder(["en"], {"lsi.dimensions": 32}) == "lsi"
    monkeypatch.setenv(BUILTIN_ENCODER_VARIABLE, "1")
    assert select_default_encoder(["en"]) == "lsi"


def test_unknown_encoder_is_reported_and_skipped(install_hook):
    registry = install_hook(lambda: "missing")
    assert select_default_encoder(["en"]) == "lsi"
    assert "missing" in registry.problems[0]


def test_check_accepts_text_encoder_and_rejects_others():
    testing.check_default_encoder(create_plugin(lambda: "tfidf"))
    for name, message in [("missing", "missing"), ("vectors", "needs only text")]:
        with pytest.raises(AssertionError, match=message):
            testing.check_default_encoder(create_plugin(lambda name=name: name))
