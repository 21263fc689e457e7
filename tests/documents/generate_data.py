"""Regenerates the files in data/. It needs LibreOffice, a CJK font and pillow-heif."""

import json
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

DATA_DIRECTORY = Path(__file__).parent / "data"
NAMESPACES = {
    "office": "office",
    "style": "style",
    "text": "text",
    "table": "table",
    "draw": "drawing",
    "presentation": "presentation",
    "svg": "svg-compatible",
    "fo": "xsl-fo-compatible",
    "number": "datastyle",
}
TEXT_STYLES = """<office:styles>
<style:style style:name="Heading_20_1" style:family="paragraph"><style:text-properties fo:font-size="22pt"
 style:font-size-asian="22pt"/></style:style>
</office:styles><office:automatic-styles>
<style:style style:name="NewPage" style:family="paragraph"><style:paragraph-properties fo:break-before="page"/>
</style:style><style:page-layout style:name="Layout"/></office:automatic-styles><office:master-styles>
<style:master-page style:name="Standard" style:page-layout-name="Layout">
<style:footer><text:p>Tanaka Trading, VAT DE-4471</text:p></style:footer></style:master-page></office:master-styles>"""
SHEET_STYLES = """<office:automatic-styles>
<number:date-style style:name="date"><number:year number:style="long"/><number:text>年</number:text><number:month/>
<number:text>月</number:text><number:day/><number:text>日</number:text></number:date-style>
<number:number-style style:name="money"><number:text>€</number:text><number:number number:decimal-places="2"
 number:min-decimal-places="2" number:min-integer-digits="1" number:grouping="true"/></number:number-style>
<number:percentage-style style:name="percent"><number:number number:decimal-places="1" number:min-decimal-places="1"
 number:min-integer-digits="1"/><number:text>%</number:text></number:percentage-style>
<style:style style:name="Date" style:family="table-cell" style:data-style-name="date"/>
<style:style style:name="Money" style:family="table-cell" style:data-style-name="money"/>
<style:style style:name="Percent" style:family="table-cell" style:data-style-name="percent"/>
</office:automatic-styles>"""
INVOICE_ROWS = [["Item", "Quantity", "Amount"], ["緑茶", "12", "1,080.00"], ["Café crème", "3", "154.50"]]


def make_document(kind, styles, body):
    """Return a flat OpenDocument file. `kind` is text, spreadsheet or presentation."""
    declarations = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for prefix, name in NAMESPACES.items()
    )
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {declarations} office:version="1.2" '
        f'office:mimetype="application/vnd.oasis.opendocument.{kind}">{styles}'
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
    )


def make_paragraph(text, style="Standard"):
    return f'<text:p text:style-name="{style}">{escape(text)}</text:p>'


def make_heading(text):
    return f'<text:h text:style-name="Heading_20_1" text:outline-level="1">{escape(text)}</text:h>'


def make_text_cell(text):
    return f'<table:table-cell office:value-type="string">{make_paragraph(text)}</table:table-cell>'


def make_sheet_row(name, date, amount, rate, visibility="visible"):
    return (
        f'<table:table-row table:visibility="{visibility}">{make_text_cell(name)}'
        f'<table:table-cell table:style-name="Date" office:value-type="date" office:date-value="{date}"/>'
        f'<table:table-cell table:style-name="Money" office:value-type="float" office:value="{amount}"/>'
        f'<table:table-cell table:style-name="Percent" office:value-type="percentage" office:value="{rate}"/>'
        "</table:table-row>"
    )


def make_table(name, text_rows, other_rows=""):
    rows = "".join(f"<table:table-row>{''.join(map(make_text_cell, row))}</table:table-row>" for row in text_rows)
    columns = f'<table:table-column table:number-columns-repeated="{len(text_rows[0])}"/>'
    return f'<table:table table:name="{name}">{columns}{rows}{other_rows}</table:table>'


def make_slide(*frame_contents):
    frames = "".join(
        f'<draw:frame svg:x="2cm" svg:y="{2 + 4 * index}cm" svg:width="20cm" svg:height="3cm">{content}</draw:frame>'
        for index, content in enumerate(frame_contents)
    )
    return f"<draw:page>{frames}</draw:page>"


def make_text_box(text):
    return f"<draw:text-box>{make_paragraph(text)}</draw:text-box>"


def convert_file(source, target_format, output_directory):
    """Make LibreOffice save `source` in `target_format`, which is an extension and optionally a filter."""
    with_profile = f"-env:UserInstallation={(source.parent / 'profile').as_uri()}"
    command = [
        "soffice",
        with_profile,
        "--headless",
        "--convert-to",
        target_format,
        "--outdir",
        output_directory,
        source,
    ]
    subprocess.run(command, check=True, capture_output=True)


def generate_files():
    invoice = make_document(
        "text",
        TEXT_STYLES,
        make_heading("Invoice 請求書")
        + make_paragraph("Issued on 15 March 2024 to 東京支店, payable within thirty days.")
        + make_table("Items", INVOICE_ROWS)
        + make_paragraph("Total due: 1,234.50 EUR", "NewPage")
        + make_paragraph("감사합니다, thank you.", "NewPage"),
    )
    sales_rows = make_sheet_row("緑茶", "2024-03-15", 1234.5, 0.125)
    sales_rows += make_sheet_row("Hidden | row", "2023-12-01", -7, 1, "collapse")
    sales = make_table("売上", [["Item", "Date", "Amount", "Rate"]], sales_rows)
    ledger = make_document("spreadsheet", SHEET_STYLES, sales + make_table("Notes", [["Note"], ["Audit in April"]]))
    slides = make_slide(make_text_box("Quarterly review 四半期")) + make_slide()
    slides += make_slide(make_text_box("Orders"), make_table("Orders", INVOICE_ROWS))
    encryption = {"EncryptFile": {"type": "boolean", "value": "true"}}
    encryption["DocumentOpenPassword"] = {"type": "string", "value": "secret"}
    sources = {
        "invoice.fodt": (invoice, ["pdf", "docx", "doc", "odt", "epub", "rtf"]),
        "ledger.fods": (ledger, ["xlsx", "xls", "ods"]),
        "review.fodp": (make_document("presentation", "", slides), ["pptx", "odp"]),
        "encrypted.fodt": (
            make_document("text", "", make_paragraph("Secret")),
            ["pdf:writer_pdf_Export:" + json.dumps(encryption)],
        ),
    }
    with tempfile.TemporaryDirectory() as directory:
        for name, (content, target_formats) in sources.items():
            source = Path(directory, name)
            source.write_text(content, "utf-8")
            for target_format in target_formats:
                convert_file(source, target_format, DATA_DIRECTORY)


def generate_photo():
    """Save a 64x32 image whose left half is red, with the orientation that makes that half the top."""
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    image = Image.new("RGB", (64, 32), "blue")
    image.paste("red", (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save(DATA_DIRECTORY / "photo.heic", exif=exif.tobytes())


if __name__ == "__main__":
    generate_files()
    generate_photo()
