"""TIFF, by tifffile. libvips decodes what libtiff turns into RGB or bits by itself."""

import logging
import math
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from deblur_cli.core.arrays import Array
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.metadata import colour, exif_block, iptc
from deblur_cli.files.photo.metadata.tags import BYTE, LONG, MAIN, UNDEFINED, Tags, as_rational
from deblur_cli.files.photo.model import (
    Header,
    Metadata,
    Stored,
    UnsupportedError,
    check_one_frame,
    white_of,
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
CMYK, LAB = PHOTOMETRIC.SEPARATED, (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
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
            stored = _interpreted(page, _samples(page), metadata)
    return replace(
        stored, orientation=exif_block.orientation_of(Tags.read(stream, [Base.Orientation]))
    )


def _needs_libtiff(page: TiffPage) -> bool:
    is_known = page.photometric in (*GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, CMYK, *LAB)
    is_known |= page.photometric == PHOTOMETRIC.YCBCR and page.subsampling == (1, 1)
    is_fax = page.compression in FAX_COMPRESSIONS
    return not is_known or is_fax or page.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)


def _samples(page: TiffPage) -> Array:
    """(H, W, C), in a type that libvips has too."""
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise UnsupportedError(f"TIFF compression {page.compression} is not read")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planar, H, W, interleaved
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    if samples.dtype == bool:
        return samples.view(np.uint8)
    if samples.dtype.str[1:] not in vips.TYPES:
        return samples.astype(np.float32)
    return samples


def _interpreted(page: TiffPage, samples: Array, metadata: Metadata) -> Stored:
    bits, kind = page.bitspersample, page.photometric
    if kind == PHOTOMETRIC.PALETTE:
        return Stored.of(_from_palette(page, samples), metadata)
    if samples.dtype.kind == "u" and isinstance(bits, int) and bits < 8 * samples.itemsize:
        scale = white_of(samples.dtype) / (2**bits - 1)
        samples = np.rint(samples * np.float32(scale)).astype(samples.dtype)

    colours = 1 if kind in GREY else 4 if kind == CMYK else min(3, samples.shape[2])
    # Writers that name no extra sample mean alpha.
    extras = [*page.extrasamples, EXTRASAMPLE.UNASSALPHA][: samples.shape[2] - colours]
    if kind in GREY and samples.shape[2] > 2 and not any(extras[:2]):
        colours, extras = 3, extras[2:]  # an array of three planes, saved without saying of what
    is_premultiplied = EXTRASAMPLE.ASSOCALPHA in extras
    alpha = next((colours + at for at, meaning in enumerate(extras) if meaning), None)
    if alpha and alpha != colours:
        samples = samples[
            ..., sorted(range(samples.shape[2]), key=lambda at: (at >= colours, at != alpha))
        ]

    if kind == PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = white_of(samples.dtype) - samples[..., 0]
    elif kind == PHOTOMETRIC.YCBCR:
        samples[..., :3] = cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    elif kind == CMYK or kind in LAB:
        rgb, icc = _to_srgb(samples[..., :colours], kind, metadata.icc)
        rest = samples[..., colours:] * (white_of(rgb.dtype) / white_of(samples.dtype))
        samples, colours = np.dstack([rgb, rest.astype(rgb.dtype)]), 3
        metadata = replace(metadata, icc=icc)
    return Stored(samples, metadata, colours, alpha is not None, is_premultiplied=is_premultiplied)


def _from_palette(page: TiffPage, samples: Array) -> Array:
    palette = np.asarray(page.colormap).T
    # Some writers fill the 16-bit table with 8-bit values.
    palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    is_grey = (palette == palette[:, :1]).all()
    colours = palette[:, : 1 if is_grey else 3][samples[..., 0]]
    return np.dstack([colours, (samples[..., 1:2] >> 8 * (samples.itemsize - 1)).astype(np.uint8)])


def _to_srgb(samples: Array, kind: int, icc: bytes) -> tuple[Array, bytes]:
    if kind == CMYK:
        image = vips.with_profile(vips.view(samples).copy(interpretation="cmyk"), icc)
        image = vips.cmyk_to_srgb(image)
    else:
        lab = np.zeros((*samples.shape[:2], 3), np.float32)
        lab[..., : samples.shape[2]] = samples
        if samples.dtype.kind != "f":
            full, chroma = 2 ** (8 * samples.itemsize), lab[..., 1 : samples.shape[2]]
            # CIELab stores a and b signed, and ICCLab offset by half the range.
            chroma[:] = (chroma + (full / 2 if kind == PHOTOMETRIC.CIELAB else 0)) % full - full / 2
            lab *= np.array([100 / (full - 1), 256 / full, 256 / full], np.float32)
        image = vips.view(lab).copy(interpretation="lab")
        # As in a profile's connection space, and in Photoshop, white is D50.
        image = image.icc_export(output_profile="srgb", depth=8 if samples.itemsize == 1 else 16)
    return image.numpy(), vips.blob(image, "icc-profile")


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
