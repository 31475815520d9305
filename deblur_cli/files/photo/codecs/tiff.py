"""TIFF, by tifffile. libvips decodes what libtiff turns into RGB or bits by itself."""

import logging
import math
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import tifffile
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.codecs.tiff_samples import CMYK, GREY, LAB, decode_page
from deblur_cli.files.photo.metadata import colour, exif_block, iptc
from deblur_cli.files.photo.metadata.tags import BYTE, LONG, MAIN, UNDEFINED, Tags, as_rational
from deblur_cli.files.photo.model import (
    Header,
    Metadata,
    Stored,
    UnsupportedError,
    check_one_frame,
)

log = logging.getLogger(__name__)
# It remarks on every odd tag. What matters is raised, or checked below.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

# In the first directory, the tags that describe the photograph and not the pixel layout.
DESCRIPTIVE_TAGS = {
    Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.PageName, Base.Software,
    Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating, Base.RatingPercent,
    Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject,
    Base.DateTimeOriginal, Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.FocalLength,
}  # fmt: skip
BLOCK_TAGS = (Base.InterColorProfile, Base.XMLPacket, Base.IPTCNAA, Base.ImageResources)
POINTERS = {"ExifTag": IFD.Exif, "GPSTag": IFD.GPSInfo}  # by number, tifffile refuses them
FAX_COMPRESSIONS = (2, 3, 4)
MAX_CHANNELS = 16
MAX_CLASSIC_BYTES = 2**32 - 2**28


def is_camera_raw(stream: BinaryIO) -> bool:
    """Most RAW files are TIFFs by their signature, and would load as a mosaic or a thumbnail."""
    tags = Tags.read(stream, (Base.NewSubfileType, Base.SubIFDs, Base.DNGVersion))
    is_thumbnail = int(tags.number(MAIN, Base.NewSubfileType)) & 1
    stream.seek(8)
    return stream.read(3) == b"CR\x02" or bool(
        tags.data(MAIN, Base.DNGVersion) or (is_thumbnail and tags.data(MAIN, Base.SubIFDs))
    )


def read_header(stream: BinaryIO) -> Header:
    with _opened(stream) as tiff:
        page = _only_page(tiff)
        return Header(page.imagewidth * page.imagelength, read_metadata(stream).exif)


def read_metadata(stream: BinaryIO) -> Metadata:
    """Of a TIFF, or of a RAW file built on TIFF."""
    tags = Tags.read(stream, {*DESCRIPTIVE_TAGS, *BLOCK_TAGS, *exif_block.RESOLUTION_TAGS})
    icc, packet, records, resources = (tags.data(MAIN, code) for code in BLOCK_TAGS)
    resolution = exif_block.resolution_of(tags)
    tags.remove(MAIN, *BLOCK_TAGS, *exif_block.RESOLUTION_TAGS)
    if tags.text(MAIN, Base.ImageDescription).startswith('{"shape": '):
        tags.remove(MAIN, Base.ImageDescription)  # tifffile would force the result into that shape
    wrapped, resources = iptc.from_resources(resources)
    records = iptc.bare(records or wrapped)
    return Metadata(icc, tags.block(), packet, records, resources, resolution=resolution)


def _opened(stream: BinaryIO) -> tifffile.TiffFile:
    stream.seek(0)
    return tifffile.TiffFile(stream, name="")


def _only_page(tiff: tifffile.TiffFile) -> TiffPage:
    pages = [page.aspage() for page in tiff.pages]
    pictures = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    page = pictures[0]
    # ImageJ gives a large stack one directory.
    check_one_frame(
        max(len(pictures), page.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
    )
    if page.samplesperpixel > (4 if page.photometric in GREY else MAX_CHANNELS):
        raise UnsupportedError(f"has {page.samplesperpixel} channels; expected grey or RGB")
    if page.dtype is None or page.dtype.kind == "c":
        raise UnsupportedError("its samples are not real numbers")
    return page


def decode(stream: BinaryIO) -> Stored:
    metadata = read_metadata(stream)
    with _opened(stream) as tiff:
        page = _only_page(tiff)
        places = zip(page.dataoffsets, page.databytecounts, strict=True)
        is_whole = all(size and offset + size <= tiff.filehandle.size for offset, size in places)
        if not is_whole or len(page.dataoffsets) < math.prod(page.chunked):
            raise ValueError("pixel data is missing")  # tifffile would fill in zeros
        if _needs_libtiff(page):
            image = vips.load(stream, "tiff", page=page.index, unlimited=True)
            if image.interpretation == "cmyk":
                image = vips.cmyk_to_srgb(image)
            stored = Stored.of(
                image.numpy(), replace(metadata, icc=vips.blob(image, "icc-profile"))
            )
        else:
            stored = decode_page(page, metadata)
    return replace(
        stored, orientation=exif_block.orientation_of(Tags.read(stream, [Base.Orientation]))
    )


def _needs_libtiff(page: TiffPage) -> bool:
    is_known = page.photometric in (*GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, CMYK, *LAB)
    is_known |= page.photometric == PHOTOMETRIC.YCBCR and page.subsampling == (1, 1)
    is_fax = page.compression in FAX_COMPRESSIONS
    return not is_known or is_fax or page.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)


def encode(stored: Stored, tags: Tags) -> bytes:
    samples, metadata = stored.samples, stored.metadata
    is_big = samples.nbytes > MAX_CLASSIC_BYTES
    entries = tags.directories.pop(MAIN, {})
    extra: list[tuple[int | str, int, int, bytes | int, bool]] = [
        (code, UNDEFINED if entry.kind > 12 else entry.kind, entry.length, entry.data, False)
        for code, entry in entries.items()
        if code in DESCRIPTIVE_TAGS and entry.data
    ]
    blocks = (
        colour.profile(metadata, stored.colours == 1),
        metadata.xmp,
        metadata.iptc,
        metadata.photoshop,
    )
    for code, kind, block in zip(
        BLOCK_TAGS, (UNDEFINED, BYTE, UNDEFINED, BYTE), blocks, strict=True
    ):
        if block:
            extra.append((code, kind, len(block), block, False))

    file = BytesIO()
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=tags.order, shaped=False) as writer:
        # tifffile writes no subdirectories. They go first, where the maker note can keep its place.
        block, offsets = tags.laid_out()
        pointers = [(name, offsets[code]) for name, code in POINTERS.items() if code in offsets]
        if pointers and is_big:
            log.warning("a TIFF of this size is written without the camera's EXIF and GPS tags")
        elif pointers:
            file.write(block[8:] + bytes(len(block) % 2))
            extra += [(name, LONG, 1, offset, False) for name, offset in pointers]
        others = samples.shape[2] - stored.colours - stored.has_alpha
        resolution = metadata.resolution
        writer.write(
            samples if samples.shape[2] > 1 else samples[..., 0],
            photometric="rgb" if stored.colours == 3 else "minisblack",
            planarconfig="contig" if samples.shape[2] > 1 else None,
            extrasamples=["unassalpha"] * stored.has_alpha + ["unspecified"] * others,
            rowsperstrip=128,
            resolution=resolution
            and (as_rational(resolution.across), as_rational(resolution.down)),
            resolutionunit=resolution and resolution.unit,
            software=False,
            extratags=extra,
        )
    return file.getvalue()
