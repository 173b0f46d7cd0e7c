"""PDF, office and e-mail files keep their structure, and unreadable ones are skipped."""

import datetime as dt
import zlib

import docx
import pypdfium2 as pdfium
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from matplotlib.figure import Figure

from tests.sources.document_builders import (
    create_message,
    create_presentation,
    write_docx,
    write_mailbox,
    write_odt,
    write_pdf,
    write_zip,
)
from textsom.errors import InputError
from textsom.sources import limits
from textsom.sources.files import read_document
from textsom.sources.inputs import read_table


def test_pdf_has_headings_and_pages_but_no_running_footer(tmp_path):
    pages = [
        [("Printers", 18), ("Toner", 14), "Shake the cartridge", "before use.", "Manual 1"],
        [],
        [("Jams", 14), "Open the rear door.", "Manual 3"],
        ["Then pull the sheet", "out slowly.", "Manual 4"],
    ]
    path = write_pdf(tmp_path / "a.pdf", pages)
    title, text = read_document(path)
    assert [page.strip() for page in text.split("\f")] == [
        "# Printers\n\n## Toner\n\nShake the cartridge\nbefore use.",
        "",
        "## Jams\n\nOpen the rear door.",
        "Then pull the sheet\nout slowly.",
        "",
    ]
    assert (
        read_table(path).select("id", "title").row(0) == ("a.pdf", title) == ("a.pdf", "Printers")
    )


def test_pdf_header_of_two_lines_is_dropped(tmp_path):
    bodies = [[f"The {word} is", f"in the {word} room."] for word in ("toner", "paper", "ink")]
    path = write_pdf(tmp_path / "a.pdf", [["Example Ltd", "Internal", *body] for body in bodies])
    assert read_document(path)[1].split() == [w for b in bodies for w in " ".join(b).split()]


def test_partly_scanned_pdf_is_read_and_reported(tmp_path, caplog):
    figure = Figure(figsize=(1, 1))
    figure.figimage([[0, 1], [1, 0]])
    figure.savefig(tmp_path / "scan.pdf")
    document = pdfium.PdfDocument(write_pdf(tmp_path / "cover.pdf", [["Contract"]]))
    document.import_pages(pdfium.PdfDocument(tmp_path / "scan.pdf"))
    document.save(tmp_path / "a.pdf")
    assert read_table(tmp_path / "a.pdf")["text"][0].split() == ["Contract"]
    assert "a.pdf has no text layer on 1 of 2 pages" in caplog.text


def test_pdf_stream_past_the_expansion_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PDF_STREAM_BYTES", 1 << 20)
    content = write_pdf(tmp_path / "a.pdf", [["Small"]]).read_bytes()
    stream = b"99 0 obj\n<<%s>>stream\n" + zlib.compress(b" " * (2 << 20)) + b"\nendstream\n"
    (tmp_path / "a.pdf").write_bytes(content + stream.replace(b"%s", b"/Subtype/Image", 1))
    assert read_document(tmp_path / "a.pdf")[1] == "Small\f"
    (tmp_path / "a.pdf").write_bytes(content + stream)
    with pytest.raises(InputError, match="expands past the limit of 1 MiB"):
        read_document(tmp_path / "a.pdf")


def test_docx_notes_follow_their_paragraph_and_contents_are_dropped(tmp_path):
    document = docx.Document()
    document.add_paragraph("Leave\t1", document.styles.add_style("toc 1", 1))
    heading = document.add_heading("Leave")._p
    box = "<w:txbxContent><w:p><w:r><w:t>Ask us</w:t></w:r></w:p></w:txbxContent>"
    heading.append(parse_xml(f'<w:r {nsdecls("w")}><w:footnoteReference w:id="2"/>{box}</w:r>'))
    document.add_heading("Travel")
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Paid only</w:t></w:r></w:p></w:footnote>'
    notes = f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>".encode()
    document.part.relate_to(Part(PackURI("/word/footnotes.xml"), "text/xml", notes), "footnotes")
    document.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx") == (
        "Leave",
        "# Leave\n\nPaid only\n\nAsk us\n\n# Travel",
    )


def test_docx_has_headings_tables_pages_and_accepted_changes(tmp_path):
    document = docx.Document()
    document.core_properties.author = "Helpdesk"
    document.core_properties.created = dt.datetime(2024, 3, 1)
    document.add_heading("Leave")
    paragraph = document.add_paragraph("Days: ")._p
    for change in (
        "<w:del %s><w:r><w:delText>20</w:delText></w:r></w:del>",
        "<w:ins %s><w:r><w:t>25</w:t></w:r></w:ins>",
    ):
        paragraph.append(parse_xml(change % nsdecls("w")))
    document.add_page_break()
    document.add_heading("Rates", 2)
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Hotel", "90"), strict=True):
        cell.text = text
    document.save(tmp_path / "a.docx")
    assert read_table(tmp_path).select("title", "text", "author", "date").row(0) == (
        "Leave",
        "# Leave\n\nDays: 25\n\n\f## Rates\n\nHotel | 90\f",
        "Helpdesk",
        "2024-03-01",
    )
    document.add_paragraph("This flows onto further pages. " * 300)
    document.save(tmp_path / "a.docx")
    assert "\f" not in read_table(tmp_path)["text"][0]


def test_pptx_has_a_page_per_slide_with_notes(tmp_path):
    presentation = create_presentation([("Plan", "Grow"), ("Risks", "Rain")])
    slide = presentation.slides[1]
    slide.notes_slide.notes_text_frame.text = "Bring umbrellas"
    presentation.save(tmp_path / "a.pptx")
    assert read_table(tmp_path).select("title", "text").row(0) == (
        "Plan",
        "# Plan\n\nGrow\n\n\f# Risks\n\nRain\n\nBring umbrellas\n\n\f",
    )


def test_pptx_shape_with_a_fallback_is_read(tmp_path):
    presentation = create_presentation([("Energy", "It follows from this equation")])
    shape = presentation.slides[0].placeholders[1].element
    namespace = "http://schemas.openxmlformats.org/markup-compatibility/2006"
    wrapper = parse_xml(f'<AlternateContent xmlns="{namespace}"><Choice/></AlternateContent>')
    shape.addprevious(wrapper)
    wrapper[0].append(shape)
    presentation.save(tmp_path / "a.pptx")
    assert "It follows from this equation" in read_document(tmp_path / "a.pptx")[1]


def test_odt_has_title_notes_and_aligned_cells(tmp_path):
    cells = "".join(
        f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in ("a", "", "c")
    )
    body = (
        '<text:p text:style-name="Title">Handbook</text:p>'
        "<text:table-of-content><text:p>Leave 1</text:p></text:table-of-content>"
        "<text:p>Annual<text:note><text:note-body><text:p>Paid only</text:p></text:note-body>"
        f"</text:note> leave</text:p><table:table-row>{cells}</table:table-row>"
    )
    assert read_document(write_odt(tmp_path / "a.odt", body)) == (
        "Handbook",
        "# Handbook\n\nAnnual leave\n\nPaid only\n\na |  | c",
    )


def test_odt_has_headings_pages_and_metadata(tmp_path):
    body = (
        "<text:tracked-changes><text:p>deleted</text:p></text:tracked-changes>"
        '<text:h text:outline-level="2">Sää</text:h><text:p>One<text:s/><text:span>two</text:span>'
        "<text:soft-page-break/> three</text:p>"
    )
    meta = "<meta:initial-creator>Helpdesk</meta:initial-creator>"
    rows = read_table(write_odt(tmp_path / "a.odt", body, meta))
    assert rows.select("text", "author").row(0) == ("## Sää\n\nOne two\f three\f", "Helpdesk")


def test_messages_are_decoded_and_identified_by_message_id(tmp_path):
    plain = create_message("Hyvää päivää", "Yö.\nFrom here on, ask us.", charset="latin-1")
    plain.add_attachment(b"1", "application", "pdf", filename="bill.pdf")
    html = create_message("Offer", "<p>Half <b>price</b></p>", subtype="html")
    (tmp_path / "a.eml").write_bytes(bytes(html).replace(b"utf-8", b"unknown-8bit"))
    write_mailbox(tmp_path / "b.mbox", [plain, html, html])
    rows = read_table(tmp_path)
    assert rows.select("id", "title", "text", "attachments").rows() == [
        ("a.eml", "Offer", "Half price", None),
        ("b.mbox#12@example.org", "Hyvää päivää", "Yö.\nFrom here on, ask us.", "bill.pdf"),
        ("b.mbox#5@example.org", "Offer", "Half price", None),
        ("b.mbox#5@example.org-2", "Offer", "Half price", None),
    ]
    assert rows.select("author", "date").row(0) == ("help@example.org", "2024-03-01T09:30:00+02:00")


def join_parts(subtype, *parts):
    body = b"".join(b"--b\nContent-Type: %s\n" % part for part in parts)
    return b"multipart/%s; boundary=b\n\n%s--b--" % (subtype, body)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"text/plain; charset=iso-8859-1\n\nIt\x92s 5 \x80", "It’s 5 €"),
        (b"text/plain; format=flowed; delsp=yes\n\n> a \nPrin \nter", "> a \nPrinter"),
        (b"text/html\n\nFixed<blockquote><p>Broken</p></blockquote>Bye", "Fixed\n> Broken\nBye"),
        (b"multipart/mixed; boundary=missing\n\nText", "Text"),
        (
            join_parts(b"mixed", b"text/plain\n\nAbove", b"image/png\n\nx", b"text/plain\n\nBelow"),
            "Above\n\nBelow",
        ),
        (
            join_parts(b"mixed", b"text/plain\n\nFYI", b"message/rfc822\n\nSubject: VPN\n\nDown"),
            "FYI\n\nVPN\n\nDown",
        ),
        (
            join_parts(b"alternative", b"text/plain\n\nUse HTML", b"text/html\n\n" + b"News " * 4),
            "News News News News",
        ),
    ],
)
def test_message_body_is_what_a_mail_client_shows(tmp_path, content, expected):
    (tmp_path / "a.eml").write_bytes(b"Subject: Test\nContent-Type: " + content)
    assert read_document(tmp_path / "a.eml") == ("Test", expected)


def test_unencoded_subject_has_the_charset_of_the_body(tmp_path):
    message = "Subject: Päivää\nContent-Type: text/plain; charset=iso-8859-1\n\nHei"
    (tmp_path / "a.eml").write_bytes(message.encode("latin-1"))
    assert read_document(tmp_path / "a.eml") == ("Päivää", "Hei")


def test_mailbox_is_split_only_before_headers(tmp_path):
    body = "From Monday 10:30 until 2025 we are closed.\nSorry"
    (tmp_path / "a.mbox").write_text(f"From \nSubject: A\n\n{body}\n\nFrom \nSubject: B\n\nOpen\n")
    assert read_table(tmp_path).select("title", "text").rows() == [("A", body), ("B", "Open")]


def test_markdown_keeps_headings_and_code_lines_but_not_shell_comments(tmp_path):
    (tmp_path / "a.md").write_text("# Guide\n\n## Install\n\n```\n# as root\nmake\n```\n")
    assert read_document(tmp_path / "a.md") == ("Guide", "## Install\n # as root\nmake")


def test_rst_section_titles_become_headings(tmp_path):
    table = "=== ===\na   b\n=== ==="
    (tmp_path / "a.rst").write_text(
        f"=====\nGuide\n=====\n\nSetup\n=====\n\n{table}\n\nLinux\n-----\nRun.\n\nUse\n===\n"
    )
    assert read_document(tmp_path / "a.rst") == (
        "Guide",
        f"# Guide\n\n## Setup\n\n{table}\n\n### Linux\n\nRun.\n\n## Use",
    )


def test_unreadable_files_are_reported_and_skipped(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(limits, "MAX_XML_BYTES", 2 << 20)
    content = write_docx(tmp_path / "good.docx", [("", "Readable")]).read_bytes()
    (tmp_path / "truncated.docx").write_bytes(content[:5000])
    (tmp_path / "locked.pptx").write_bytes(
        b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    )
    write_pdf(tmp_path / "scan.pdf", [[]])
    write_zip(tmp_path / "large.odt", {"content.xml": " " * (3 << 20)})
    for name in ("noise.pdf", "noise.eml", "noise.mbox"):
        (tmp_path / name).write_bytes(bytes(range(256)))
    assert read_table(tmp_path)["id"].to_list() == ["good.docx"]
    for expected in (
        "truncated.docx is damaged",
        "locked.pptx is encrypted",
        "scan.pdf has no text layer",
        "large.odt expands to 3 MiB of XML",
        "noise.pdf is damaged",
        "noise.eml has no e-mail headers",
        "noise.mbox is not an mbox file",
    ):
        assert expected in caplog.text
    with pytest.raises(InputError, match="OCR"):
        read_table(tmp_path / "scan.pdf")
