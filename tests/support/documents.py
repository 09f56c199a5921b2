"""Small pictures and PDFs."""

import ctypes
from base64 import b64decode
from io import BytesIO

import pypdfium2
from PIL import Image


def write_picture(name, size=(64, 48), colour="red", **options):
    Image.new("RGB", size, colour).save(name, **options)


def sent_pictures(request):
    parts = [p for m in request["messages"] if isinstance(m["content"], list) for p in m["content"]]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(BytesIO(b64decode(url.partition(",")[2]))) for url in urls]


def write_pdf(name, *pages):
    document, raw = pypdfium2.PdfDocument.new(), pypdfium2.raw
    for text in pages:
        page = document.new_page(400, 400)
        line = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 12)
        encoded = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
        if text:
            raw.FPDFText_SetText(line, ctypes.cast(encoded, raw.FPDF_WIDESTRING))
            raw.FPDFPageObj_Transform(line, 1, 0, 0, 1, 20, 200)
            raw.FPDFPage_InsertObject(page, line)
        page.gen_content()
    document.save(name)
    document.close()
