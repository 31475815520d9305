"""Metadata between any two formats. Pillow makes the inputs and reads the results."""

import io
import itertools
import logging
import struct
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pytest
import tifffile
from fixtures import camera_exif
from PIL import Image, ImageCms, IptcImagePlugin
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from deblur_cli import Photo, read_photo, write_photo
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.files.photo.exif import focal_length_pixels
from deblur_cli.files.photo.model import Metadata

pytestmark = pytest.mark.usefixtures("deblur")  # for its working folder

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]
PICTURE = Image.new("RGB", (24, 16), (200, 120, 60))
RIGHTS = "© José Müller"
KEYWORDS = b"\x1c\x02\x00\x00\x02\x00\x04\x1c\x02\x19\x00\x04caf\xe9\x1c\x02\x19\x00\x03sea"
NOTE_OFFSET = 300
# One entry, whose value is found by an offset from the block's start.
NOTE = struct.pack(">HHHII4x", 1, 9, 2, 8, NOTE_OFFSET + 18) + b"Someone\0"


def packet(properties, attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" {attributes}>'
        f"{properties}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def xmp_values(xmp, name):
    found = ElementTree.fromstring(xmp).iterfind(f".//{{*}}{name}")
    return [text for element in found for text in element.itertext()]


def encoded(picture, form="JPEG", **options):
    stream = io.BytesIO()
    picture.save(stream, form, **options)
    return stream.getvalue()


THUMBNAIL = encoded(Image.new("L", (8, 8), 77))


def full_exif(note=NOTE):
    """Big-endian, with UTF-8 text, a signed ratio, a maker note, GPS and a thumbnail."""

    def directory(*entries, following=0):
        body = b"".join(struct.pack(">HHII", *entry) for entry in entries)
        return struct.pack(">H", len(entries)) + body + struct.pack(">I", following)

    rights, end = RIGHTS.encode() + b"\0", NOTE_OFFSET + len(note)
    parts = {
        0: b"MM\0*\0\0\0\x08",
        8: directory(
            (33432, 2, len(rights), 220), (34665, 4, 1, 60), (34853, 4, 1, 110), following=140
        ),
        60: directory((37380, 10, 1, 250), (37500, 7, len(note), NOTE_OFFSET)),
        110: directory((1, 2, 2, ord("S") << 24)),
        140: directory((513, 4, 1, end), (514, 4, 1, len(THUMBNAIL))),
        220: rights,
        250: struct.pack(">ii", 2, 6),
        NOTE_OFFSET: note + THUMBNAIL,
    }
    block = b""
    for offset, part in parts.items():
        block = block.ljust(offset, b"\0") + part
    return b"Exif\0\0" + block


def with_segments(jpeg, *segments):
    added = (struct.pack(">BBH", 255, marker, len(body) + 2) + body for marker, body in segments)
    return jpeg[:2] + b"".join(added) + jpeg[2:]


def converted(source, *suffixes):
    for step, suffix in enumerate(suffixes):
        write_photo(target := Path(f"step{step}{suffix}"), read_photo(source))
        source = target
    return source


def exif_block(path):
    with Image.open(path) as opened:
        return opened.info.get("exif", path.read_bytes()).removeprefix(b"Exif\0\0")


@pytest.mark.parametrize("route", list(itertools.product(SUFFIXES, repeat=2)), ids="".join)
def test_everything_survives_between_any_two_formats(route):
    resource = b"8BIM\4\4\0\0" + len(KEYWORDS).to_bytes(4) + KEYWORDS
    jpeg = encoded(
        PICTURE, exif=full_exif(), xmp=packet("<xmp:Rating>5</xmp:Rating>"), dpi=(300, 150)
    )
    Path("in.jpg").write_bytes(with_segments(jpeg, (0xED, b"Photoshop 3.0\0" + resource)))
    result = converted("in.jpg", *route)

    block, exif = exif_block(result), Image.Exif()
    exif.load(block)
    assert exif[Base.Copyright].encode("latin-1").decode() == RIGHTS
    assert exif.get_ifd(IFD.GPSInfo) == {1: "S"}
    camera = ImageFileDirectory_v2(block[:8], group=IFD.Exif)
    stream = io.BytesIO(block)
    stream.seek(exif[IFD.Exif])
    camera.load(stream)
    bias = camera[Base.ExposureBiasValue]
    assert (camera.tagtype[Base.ExposureBiasValue], bias.numerator, bias.denominator) == (10, 2, 6)
    assert camera[Base.MakerNote] == block[NOTE_OFFSET:][: len(NOTE)] == NOTE
    assert THUMBNAIL not in result.read_bytes() and not exif.get_ifd(IFD.IFD1)

    with Image.open(result) as opened:
        dpi = opened.info.get("dpi") or (exif[Base.XResolution], exif[Base.YResolution])
        assert tuple(map(float, dpi)) == pytest.approx((300, 150), abs=0.02)
        assert xmp_values(opened.info["xmp"], "Rating") == ["5"]
        if {".webp", ".avif"} & set(route):
            assert xmp_values(opened.info["xmp"], "subject") == ["café", "sea"]
        elif route[1] == ".png":
            assert KEYWORDS.hex() in opened.info["Raw profile type iptc"].replace("\n", "")
        else:
            assert IptcImagePlugin.getiptcinfo(opened)[2, 25] == [b"caf\xe9", b"sea"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("size", [62_000, 200_000])
def test_large_xmp_survives(suffix, size):
    history = "é" * (size // 2)
    chunks = PngInfo()
    properties = f"<xmp:Rating>5</xmp:Rating><dc:source>{history}</dc:source>"
    chunks.add_itxt("XML:com.adobe.xmp", packet(properties).decode(), zip=True)
    PICTURE.save("in.png", pnginfo=chunks)
    between = converted("in.png", suffix)
    assert xmp_values(Image.open(between).info["xmp"], "Rating") == ["5"]
    xmp = Image.open(converted(between, ".webp")).info["xmp"]
    assert xmp_values(xmp, "source") == [history] and b"HasExtendedXMP" not in xmp


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_preview_hides_in_xmp_a_maker_note_or_photoshops_resources(suffix):
    xmp = packet("<xmp:Thumbnails>/9j/old</xmp:Thumbnails><xmp:Rating>5</xmp:Rating>")
    resource = b"Photoshop 3.0\0008BIM\4\x0c\0\0" + len(THUMBNAIL).to_bytes(4) + THUMBNAIL
    jpeg = encoded(PICTURE, exif=full_exif(NOTE + THUMBNAIL), xmp=xmp)
    Path("in.jpg").write_bytes(with_segments(jpeg, (0xED, resource)))
    data = converted("in.jpg", suffix).read_bytes()
    assert NOTE in data and b"Rating" in data
    assert not any(old in data for old in (THUMBNAIL, THUMBNAIL[-20:].hex().encode(), b"/9j/old"))


@pytest.mark.parametrize(
    ("name", "attributes", "trailer"),
    [
        ("HDR gain map", 'xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0"',
         encoded(PICTURE, xmp=b"http://ns.adobe.com/hdr-gain-map/1.0/")),
        ("motion video", 'xmlns:g="http://ns.google.com/photos/1.0/camera/" g:MotionPhoto="1"',
         b"\0\0\0\x10ftypmp42\0\0\0\0"),
    ],
    ids=["gain map", "video"],
)  # fmt: skip
def test_an_attachment_goes_with_a_message_and_so_do_pointers_to_it(
    caplog, name, attributes, trailer
):
    directory = '<c:Directory xmlns:c="http://ns.google.com/photos/1.0/container/"/>'
    xmp = packet(f"{directory}<xmp:Rating>5</xmp:Rating>", attributes)
    Path("in.jpg").write_bytes(encoded(PICTURE, xmp=xmp) + trailer)
    logging.getLogger("deblur_cli").addHandler(caplog.handler)
    kept = Image.open(converted("in.jpg", ".jpg")).info["xmp"]
    logging.getLogger("deblur_cli").removeHandler(caplog.handler)
    assert name in caplog.text and xmp_values(kept, "Rating") == ["5"]
    assert not any(word in kept for word in (b"Directory", b"gain-map", b"MotionPhoto"))


@pytest.mark.parametrize("video", [b"\0\0\0\x08mpvd", b"\0\0\0\x0cftypmp42\0\0\0\x08moov"])
def test_a_video_behind_an_avif_is_an_attachment(video):
    Path("in.avif").write_bytes(encoded(PICTURE, "AVIF") + video)
    assert read_photo("in.avif").metadata.attachments == ("motion video",)


def test_exif_too_large_for_jpeg_loses_only_its_largest_entry():
    PICTURE.save("in.png", exif=full_exif(bytes(70_000)))
    assert exif_block(converted("in.png", ".tif", ".png")).count(bytes(70_000)) == 1
    exif = Image.open(converted("in.png", ".jpg")).getexif()
    assert list(exif.get_ifd(IFD.Exif)) == [Base.ExposureBiasValue]


def test_a_maker_note_far_into_a_tiff_is_moved_and_says_how_far():
    PICTURE.save("in.png", exif=full_exif())
    data = bytearray(converted("in.png", ".tif").read_bytes().ljust(100_000, b"\0") + NOTE)
    entry = data.index(struct.pack(">HHII", 37500, 7, len(NOTE), NOTE_OFFSET))
    data[entry + 8 : entry + 12] = (100_000).to_bytes(4)
    Path("far.tif").write_bytes(data)
    result = converted("far.tif", ".jpg")
    camera = Image.open(result).getexif().get_ifd(IFD.Exif)
    assert exif_block(result).index(NOTE) == 100_000 + camera[0xEA1D]


@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_tiff_keeps_its_tags(bigtiff, order):
    tags = [(33432, "s", 0, RIGHTS.encode(), True), (33723, 7, len(KEYWORDS), KEYWORDS, True)]
    tifffile.imwrite("in.tif", np.array(PICTURE), bigtiff=bigtiff, byteorder=order, extratags=tags)
    result = Image.open(converted("in.tif", ".jpg"))
    assert result.getexif()[Base.Copyright].encode("latin-1").decode() == RIGHTS
    assert IptcImagePlugin.getiptcinfo(result)[2, 25] == [b"caf\xe9", b"sea"]


def test_text_and_comments_find_a_place():
    chunks = PngInfo()
    for keyword, text in {"Author": "José", "Comment": "写真", "Lens": "old"}.items():
        chunks.add_text(keyword, text)
    PICTURE.save("in.png", pnginfo=chunks)
    assert Image.open(converted("in.png", ".png")).text == Image.open("in.png").text
    assert Image.open(converted("in.png", ".jpg", ".png")).text == {"Comment": "写真"}
    exif = Image.open(converted("in.png", ".webp")).getexif()
    assert exif[Base.Artist].encode("latin-1").decode() == "José"
    assert exif.get_ifd(IFD.Exif)[Base.UserComment][8:].decode("utf-16-le") == "写真"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("unit", [1, 2, 3])
def test_resolution_keeps_its_unit_and_turns_with_the_picture(suffix, unit):
    turned = [(274, "H", 1, 6, True)]
    tifffile.imwrite(
        "in.tif", np.array(PICTURE), resolution=(6.25, 40), resolutionunit=unit, extratags=turned
    )
    with tifffile.TiffFile(converted("in.tif", suffix, ".tif")) as result:
        page = result.pages.first
        assert (page.shape, page.resolution, page.resolutionunit) == ((24, 16, 3), (40, 6.25), unit)


def as_shown(path):
    """The first pixel in sRGB, as a viewer that knows only profiles shows it."""
    with Image.open(path) as opened:
        profile = io.BytesIO(opened.info["icc_profile"])
        return ImageCms.profileToProfile(opened, profile, ImageCms.createProfile("sRGB")).getpixel(
            (0, 0)
        )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_colour_given_without_a_profile_looks_the_same(suffix):
    signal = np.array(PICTURE.getpixel((0, 0))) / 255
    p3_to_srgb = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
    adobe_to_srgb = [[1.3982, -0.3982, 0], [0, 1, 0], [0, -0.0429, 1.0429]]
    Path("p3.avif").write_bytes(
        imagecodecs.avif_encode(np.array(PICTURE), 100, primaries=12, transfer=13)
    )
    exif = Image.Exif()
    exif[IFD.Exif] = {IFD.Interop: {Base.InteropIndex: "R03"}}
    PICTURE.save("adobe.jpg", exif=exif, quality=100)
    cases = {"p3.avif": p3_to_srgb @ to_linear(signal), "adobe.jpg": adobe_to_srgb @ signal**2.2}
    if suffix != ".png":
        chunks = PngInfo()
        chunks.add(b"gAMA", (100_000).to_bytes(4))
        PICTURE.save("linear.png", pnginfo=chunks)
        # Eight bits of linear light are written with sRGB's curve, which needs no profile.
        shown = Image.open(converted("linear.png", suffix)).getpixel((0, 0))[:3]
        np.testing.assert_allclose(shown, 255 * to_encoded(signal), atol=3)
    for name, light in cases.items():
        np.testing.assert_allclose(
            as_shown(converted(name, suffix)), 255 * to_encoded(light), atol=3
        )


@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("transfer", [16, 18])
def test_an_hdr_code_stays_a_code(has_alpha, transfer):
    pixels = np.full((16, 24, 3), (0.6, 0.3, 0.1), np.float32)
    alpha = pixels[..., 0] if has_alpha else None
    write_photo(
        "in.png", Photo(pixels, np.dtype("uint16"), alpha, Metadata(colour_code=(9, transfer)))
    )
    assert b"cICP" + bytes([9, transfer, 0, 1]) in converted("in.png", ".avif", ".png").read_bytes()
    data = Path("step0.avif").read_bytes()
    assert struct.pack(">4sHH", b"nclx", 9, transfer) in data
    np.testing.assert_allclose(imagecodecs.avif_decode(data)[..., :3] / 4095, pixels, atol=0.01)
    assert as_shown(converted("in.png", ".jpg"))[0] == 255 or transfer == 18


def test_damaged_metadata_costs_no_photograph():
    rng, block = np.random.default_rng(0), full_exif()
    for suffix in SUFFIXES * 12:
        damaged = bytearray(block)
        for at in rng.integers(6, 180, 6):
            damaged[at] = rng.integers(256)
        PICTURE.save("in.jpg", exif=bytes(damaged), xmp=b"<xmp:Thumbnails")
        assert read_photo(converted("in.jpg", suffix)).pixels.size == 24 * 16 * 3


def test_focal_length_of_a_resized_file_is_right_or_unknown():
    lens = {"FocalLength": 50, "FocalPlaneXResolution": 2540}  # 100 pixels a millimetre

    def focal_length(recorded, original=None):
        exif = Image.Exif()
        exif.load(camera_exif(**lens, ExifImageWidth=recorded, ExifImageHeight=recorded * 2 // 3))
        if original:
            sizes = {Base.RelatedImageWidth: original, Base.RelatedImageLength: original * 2 // 3}
            exif.get_ifd(IFD.Exif)[IFD.Interop] = sizes
        return focal_length_pixels(exif.tobytes(), (600, 900))

    assert focal_length(3600) == pytest.approx(1250)
    assert focal_length(900, original=3600) == pytest.approx(1250)
    assert focal_length(900, original=900) == pytest.approx(5000)
    assert focal_length(900) is None
