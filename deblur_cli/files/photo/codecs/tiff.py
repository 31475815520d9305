"""TIFF, by tifffile. libvips decodes what libtiff turns into RGB or bits by itself."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.codecs.tiff_samples import CMYK, GREY, LAB, decode_page
from deblur_cli.files.photo.metadata import colour, exif_block, iptc, stack
from deblur_cli.files.photo.metadata.tags import (
    BYTE,
    LONG,
    MAIN,
    UNDEFINED,
    Entry,
    Tags,
    as_rational,
)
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
        pages = _pictures(tiff)
        planes = _planes_in_each(tiff, pages)
        pixels = planes * sum(page.imagewidth * page.imagelength for page in pages)
        return Header(pixels, read_metadata(stream).exif, planes * len(pages))


def read_metadata(stream: BinaryIO, directory: int | None = None) -> Metadata:
    """Of a TIFF, or of a RAW file built on TIFF. `directory` is a later page's offset."""
    wanted = {*DESCRIPTIVE_TAGS, *BLOCK_TAGS, *exif_block.RESOLUTION_TAGS, *stack.IMAGEJ_TAGS}
    tags = Tags.read(stream, wanted, directory)
    entries = tags.directories.get(MAIN, {})
    imagej = tuple((code, *entries.pop(code)) for code in stack.IMAGEJ_TAGS if code in entries)
    icc, packet, records, resources = (tags.data(MAIN, code) for code in BLOCK_TAGS)
    resolution = exif_block.resolution_of(tags)
    tags.remove(MAIN, *BLOCK_TAGS, *exif_block.RESOLUTION_TAGS)
    if tags.text(MAIN, Base.ImageDescription).startswith('{"shape": '):
        tags.remove(MAIN, Base.ImageDescription)  # tifffile would force the result into that shape
    wrapped, resources = iptc.from_resources(resources)
    records = iptc.bare(records or wrapped)
    return Metadata(
        icc, tags.block(), packet, records, resources, resolution=resolution, stack_tags=imagej
    )


def _opened(stream: BinaryIO) -> tifffile.TiffFile:
    stream.seek(0)
    return tifffile.TiffFile(stream, name="")


def _pictures(tiff: tifffile.TiffFile) -> list[TiffPage]:
    pages = [page.aspage() for page in tiff.pages]
    pictures = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    for page in pictures:
        check_one_frame(page.imagedepth)
        if page.samplesperpixel > MAX_CHANNELS:
            raise UnsupportedError(
                f"has {page.samplesperpixel} channels; the limit is {MAX_CHANNELS}"
            )
        if page.dtype is None or page.dtype.kind == "c":
            raise UnsupportedError("its samples are not real numbers")
    return pictures


def _planes_in_each(tiff: tifffile.TiffFile, pages: list[TiffPage]) -> int:
    """ImageJ gives a large stack one directory, with the planes' data one after another."""
    return int((tiff.imagej_metadata or {}).get("images", 1)) if len(pages) == 1 else 1


def decode_pages(stream: BinaryIO) -> Iterator[Stored]:
    with _opened(stream) as tiff:
        pages = _pictures(tiff)
        for page in pages:
            first = page.dataoffsets
            for plane in range(_planes_in_each(tiff, pages)):
                page.dataoffsets = tuple(offset + plane * page.nbytes for offset in first)
                yield _decode(stream, tiff, page)


def _decode(stream: BinaryIO, tiff: tifffile.TiffFile, page: TiffPage) -> Stored:
    metadata = read_metadata(stream, page.offset)
    places = zip(page.dataoffsets, page.databytecounts, strict=True)
    is_whole = all(size and offset + size <= tiff.filehandle.size for offset, size in places)
    if not is_whole or len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError("pixel data is missing")  # tifffile would fill in zeros
    if _needs_libtiff(page):
        image = vips.load(stream, "tiff", page=page.index, unlimited=True)
        if image.interpretation == "cmyk":
            image = vips.cmyk_to_srgb(image)
        stored = Stored.of(image.numpy(), replace(metadata, icc=vips.blob(image, "icc-profile")))
    else:
        stored = decode_page(page, metadata)
    orientation = exif_block.orientation_of(Tags.read(stream, [Base.Orientation], page.offset))
    return replace(stored, orientation=orientation)


def _needs_libtiff(page: TiffPage) -> bool:
    is_known = page.photometric in (*GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, CMYK, *LAB)
    is_known |= page.photometric == PHOTOMETRIC.YCBCR and page.subsampling == (1, 1)
    is_fax = page.compression in FAX_COMPRESSIONS
    return not is_known or is_fax or page.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)


def encode(pages: Sequence[tuple[Stored, Tags]]) -> bytes:
    is_big = sum(stored.samples.nbytes for stored, _ in pages) > MAX_CLASSIC_BYTES
    (first, tags), file = pages[0], BytesIO()
    # ImageJ takes a stack's planes to follow each other, so they are written as one array.
    is_stack = (
        stack.is_measurement(first.metadata) and len({s.samples.shape for s, _ in pages}) == 1
    )
    runs = [pages] if is_stack else [[page] for page in pages]
    extras = [_extra_tags(*run[0]) for run in runs]
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=tags.order, shaped=False) as writer:
        # tifffile writes no subdirectories. They go first, where the maker note can keep its place.
        block, offsets = tags.laid_out()
        pointers = [(name, offsets[code]) for name, code in POINTERS.items() if code in offsets]
        if pointers and is_big:
            log.warning("a TIFF of this size is written without the camera's EXIF and GPS tags")
        elif pointers:
            file.write(block[8:] + bytes(len(block) % 2))
            extras[0] += [(name, LONG, 1, offset, True) for name, offset in pointers]
        for run, extra in zip(runs, extras, strict=True):
            stored = run[0][0]
            samples = np.array([s.samples for s, _ in run]) if len(run) > 1 else stored.samples
            bands, resolution = samples.shape[-1], stored.metadata.resolution
            others = bands - stored.colours - stored.has_alpha
            writer.write(
                samples if bands > 1 else samples[..., 0],
                photometric="rgb" if stored.colours == 3 else "minisblack",
                planarconfig="contig" if bands > 1 else None,
                extrasamples=["unassalpha"] * stored.has_alpha + ["unspecified"] * others,
                rowsperstrip=128,
                resolution=resolution
                and (as_rational(resolution.across), as_rational(resolution.down)),
                resolutionunit=resolution and resolution.unit,
                software=False,
                extratags=extra,
            )
    return file.getvalue()


def _extra_tags(stored: Stored, tags: Tags) -> list[tuple[int | str, int, int, bytes | int, bool]]:
    """Takes the first directory out of `tags`."""
    stack.describe(tags, stored.samples.shape, stored.samples.dtype)
    metadata, main = stored.metadata, tags.directories.pop(MAIN, {})
    entries = {code: entry for code, entry in main.items() if code in DESCRIPTIVE_TAGS}
    entries |= {code: Entry(kind, data) for code, kind, data in metadata.stack_tags}
    profile = colour.profile(metadata, stored.colours == 1)
    blocks = (profile, metadata.xmp, metadata.iptc, metadata.photoshop)
    kinds = (UNDEFINED, BYTE, UNDEFINED, BYTE)
    entries |= dict(zip(BLOCK_TAGS, map(Entry, kinds, blocks, strict=False), strict=True))
    return [
        (code, UNDEFINED if entry.kind > 12 else entry.kind, entry.length, entry.data, True)
        for code, entry in entries.items()
        if entry.data
    ]
