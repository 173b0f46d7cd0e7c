"""The reader dims masked text, and highlights query words inside it."""

from playwright.sync_api import expect

from tests.explorer.browser_helpers import open_view
from textsom import Collection


def test_masked_text_is_dimmed(page, serve_source, tmp_path):
    texts = [f"<p>😀 paper jam {i}</p><p>Kind regards<br>Ada Example</p>" for i in range(10)]
    rows = {"id": list("abcdefghij"), "title": ["Re: Printer"] * 10, "text": texts}
    open_view(page, serve_source(Collection.build(rows, tmp_path / "c")), doc="a", q="Ada")
    expect(page.locator(".full")).to_have_text("😀 paper jam 0 Kind regards Ada Example")
    expect(page.locator(".full .masked")).to_have_text("Kind regards Ada Example")
    expect(page.locator(".full .masked mark")).to_have_text("Ada")


def test_reader_opens_at_the_passage_of_a_long_document(page, serve_source, tmp_path):
    sections = [f"# Part {i}\n\n" + f"Filler sentence {i} 😀. " * 60 for i in range(150)]
    sections[120] = "# Toner\n\nShake the cartridge."
    texts = ["\n\n".join(sections), *(f"paper jam {i}" for i in range(9))]
    collection = Collection.build({"id": list("abcdefghij"), "text": texts}, tmp_path / "c")
    open_view(page, serve_source(collection), q="cartridge")
    expect(page.locator(".hits .location").first).to_have_text("Toner")
    page.locator(".hits .document-link").first.click()
    expect(page.locator(".passage")).to_have_text("# Toner Shake the cartridge.")
    expect(page.locator(".passage mark")).to_have_text("cartridge")
    expect(page.locator(".passage")).to_be_in_viewport()
