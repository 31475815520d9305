"""A file's colour space, by ICC profile, by code (ITU-T H.273), by EXIF or by PNG's chunks."""

import logging
import struct
from dataclasses import replace

import numpy as np
from PIL.ExifTags import IFD, Base

from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import Metadata

log = logging.getLogger(__name__)

D65, ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
# x and y of white, red, green and blue.
PRIMARIES = {
    1: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    4: (*ILLUMINANT_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
ADOBE_RGB = (*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
LINEAR_SRGB = (1, LINEAR)
SIGNAL = np.linspace(0, 1, 1024)
# Curves that differ by less than this, in sRGB's values, are the same one.
SAME_CURVE = 0.006
# What a code says when it says nothing new: sRGB, or "unspecified".
PLAIN_CODES = {(primaries, transfer) for primaries in (1, 2) for transfer in (2, SRGB)}


def profile(metadata: Metadata, is_grey: bool, even_srgb: bool = False) -> bytes:
    """The file's own profile, or one that means what it says otherwise. None is needed for sRGB."""
    if metadata.icc:
        return metadata.icc
    primaries, light = _space(metadata)
    if np.allclose(primaries, PRIMARIES[1], atol=1e-3) and light is None and not even_srgb:
        return b""
    import imagecodecs

    points = [(x, y, 1.0) for x, y in zip(primaries[::2], primaries[1::2], strict=True)]
    curve = np.rint(65535 * (to_linear(SIGNAL) if light is None else light).clip(0, 1))
    try:
        made = imagecodecs.cms_profile(
            "gray" if is_grey else "rgb",
            whitepoint=points[0],
            primaries=None if is_grey else [value for point in points[1:] for value in point],
            transferfunction=curve.astype(np.uint16),
        )
    except imagecodecs.CmsError:
        log.warning("the file's primaries make no colour space, and are left out")
        return b""
    # A fixed date, so that the same run gives the same file.
    return bytes(made[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + made[36:])


def states_curve(metadata: Metadata) -> bool:
    chunks = dict(metadata.png_colour)
    has_code = metadata.colour_code is not None and metadata.colour_code[1] != 2
    return bool(metadata.icc or has_code or b"sRGB" in chunks or b"gAMA" in chunks)


def light_curve(metadata: Metadata) -> Array | None:
    """The light that each value of SIGNAL stands for, rising, with white at 1. None for sRGB."""
    by_profile = metadata.icc and not is_hdr(metadata.colour_code)
    light = _by_profile(metadata.icc) if by_profile else _space(metadata)[1]
    if light is None or np.abs(to_encoded(light) - SIGNAL).max() < SAME_CURVE:
        return None
    return np.asarray(np.maximum.accumulate(light) + 1e-7 * SIGNAL)


def is_linear(curve: Array | None) -> bool:
    return curve is not None and np.abs(curve - SIGNAL).max() < SAME_CURVE / 2


def _by_profile(icc: bytes) -> Array | None:
    """The luminance of greys, which serves profiles of curves and of tables alike."""
    import imagecodecs

    is_grey = icc[16:20] == b"GRAY"
    greys = np.tile(SIGNAL.astype(np.float32)[:, None, None], (1, 2, 1 if is_grey else 3))
    try:
        xyz = imagecodecs.cms_transform(
            greys[..., 0] if is_grey else greys,
            icc,
            imagecodecs.cms_profile("xyz"),
            colorspace="gray" if is_grey else "rgb",
            outcolorspace="xyz",
            outdtype=np.float32,
        )
    except imagecodecs.CmsError, ValueError:
        log.warning("the file's colour profile is damaged, so its tone is taken for sRGB")
        return None
    light = xyz[:, 0, 1].astype(np.float64)
    return np.asarray((light - light[0]) / np.ptp(light)) if light[-1] > light[0] else None


def for_srgb_curve(pixels: Array, metadata: Metadata) -> tuple[Array, Metadata]:
    """Linear `pixels` with sRGB's curve, and `metadata` that say so."""
    if metadata.icc[16:20] == b"RGB " and pixels.ndim == 3:
        import imagecodecs

        srgb = imagecodecs.cms_profile("srgb")
        pixels = imagecodecs.cms_transform(
            np.ascontiguousarray(pixels), metadata.icc, srgb, colorspace="rgb", outcolorspace="rgb"
        )
    else:
        pixels = to_encoded(pixels)
    code = metadata.colour_code and (metadata.colour_code[0], SRGB)
    chunks = tuple(chunk for chunk in metadata.png_colour if chunk[0] != b"gAMA")
    return pixels, replace(
        metadata,
        icc=b"",
        colour_code=None if metadata.icc or code in PLAIN_CODES else code,
        png_colour=chunks,
    )


def is_hdr(code: tuple[int, int] | None) -> bool:
    return code is not None and code[1] in (PQ, HLG)


Space = tuple[tuple[float, ...], Array | None]  # primaries, and light by signal unless sRGB's


def _space(metadata: Metadata) -> Space:
    return (
        _by_code(metadata, SIGNAL)
        or _by_exif(metadata.exif, SIGNAL)
        or _by_chunks(dict(metadata.png_colour), SIGNAL)
    )


def _by_code(metadata: Metadata, signal: Array) -> Space | None:
    """A profile ends at white, so HDR is scaled to its reference white (ITU-R BT.2408)."""
    if not metadata.colour_code:
        return None
    code, transfer = metadata.colour_code
    primaries = PRIMARIES.get(code, PRIMARIES[1])
    if transfer == PQ:
        root = signal ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        return primaries, ratio ** (8192 / 1305) * 10_000 / 203
    if transfer == HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return primaries, (np.where(signal <= 0.5, signal**2 / 3, upper) / 0.265) ** 1.2
    # The television curves are taken for sRGB's, as is usual for still pictures.
    return primaries, signal ** GAMMAS[transfer] if transfer in GAMMAS else None


def _by_exif(exif: bytes, signal: Array) -> Space | None:
    """Cameras set to Adobe RGB embed no profile, and mark the file as DCF's "option file"."""
    is_adobe = Tags.parse(exif).text(IFD.Interop, Base.InteropIndex) == "R03"
    return (ADOBE_RGB, signal ** (563 / 256)) if is_adobe else None


def _by_chunks(chunks: dict[bytes, bytes], signal: Array) -> Space:
    if b"sRGB" in chunks:
        return PRIMARIES[1], None
    primaries: tuple[float, ...] = PRIMARIES[1]
    if len(chunks.get(b"cHRM", b"")) == 32:
        primaries = tuple(value / 1e5 for value in struct.unpack(">8I", chunks[b"cHRM"]))
    exponent = int.from_bytes(chunks.get(b"gAMA", b"")[:4]) / 1e5
    # Writers put 1/2.2 for sRGB.
    return primaries, signal ** (1 / exponent) if exponent and abs(
        exponent - 0.4545
    ) > 0.005 else None
