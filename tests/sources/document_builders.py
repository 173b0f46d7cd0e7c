"""Builders of small synthetic PDF, office and e-mail files."""

import ctypes
import zipfile
from email.message import EmailMessage

import docx
import pptx
import pypdfium2 as pdfium
from pypdfium2 import raw

ODF_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "meta", "table")
)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_odt(path, body, meta=""):
    members = {
        "content.xml": f"<doc {ODF_NAMESPACES}><office:body>{body}</office:body></doc>",
        "meta.xml": f"<office:meta {ODF_NAMESPACES}>{meta}</office:meta>",
    }
    return write_zip(path, members)


def create_presentation(slides):
    presentation = pptx.Presentation()
    for title, body in slides:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    return presentation


def write_pdf(path, pages):
    """Write pages of lines. A line is a string or (string, font size); "" leaves a gap."""
    document = pdfium.PdfDocument.new()
    for lines in pages:
        page, baseline = document.new_page(595, 842), 800
        for text, size in ((line, 10) if isinstance(line, str) else line for line in lines):
            baseline -= 1.2 * size
            if text:
                item = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", size)
                buffer = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
                raw.FPDFText_SetText(item, ctypes.cast(buffer, raw.FPDF_WIDESTRING))
                raw.FPDFPageObj_Transform(item, 1, 0, 0, 1, 40, baseline)
                raw.FPDFPage_InsertObject(page, item)
        page.gen_content()
    document.save(path)
    document.close()
    return path


def write_docx(path, sections):
    """Write (heading, paragraph) pairs. An empty heading is omitted."""
    document = docx.Document()
    for heading, paragraph in sections:
        if heading:
            document.add_heading(heading)
        document.add_paragraph(paragraph)
    document.save(path)
    return path


def create_message(subject, body, **options):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "help@example.org"
    message["Date"] = "Fri, 01 Mar 2024 09:30:00 +0200"
    message["Message-ID"] = f"<{len(subject)}@example.org>"
    message.set_content(body, **options)
    return message


def write_mailbox(path, messages):
    separator = b"From help@example.org Fri Mar  1 09:30:00 2024\n"
    path.write_bytes(b"".join(separator + bytes(message) + b"\n" for message in messages))
    return path
