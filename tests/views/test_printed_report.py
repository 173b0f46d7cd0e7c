import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.explorer import launch_chromium
from textsom.views.report import report_html


def test_printed_report_fills_pages_and_strands_no_heading(survey, request):
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright) or pytest.skip("Chromium is not installed.")
        page = browser.new_page()
        page.set_content(report_html(survey))
        headings = {text.strip() for text in page.locator("h2, h3").all_text_contents()}
        document = pypdfium2.PdfDocument(page.pdf(format="A4"))
    request.addfinalizer(document.close)
    assert len(document) > 1
    for pdf_page in list(document)[:-1]:
        assert pdf_page.get_textpage().get_text_range().splitlines()[-1].strip() not in headings
        has_ink = (pdf_page.render(scale=0.5).to_numpy() < 200).any(axis=(1, 2))
        assert np.flatnonzero(has_ink)[-1] > 0.6 * len(has_ink)
