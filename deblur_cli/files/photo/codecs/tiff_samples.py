"""From a TIFF page's samples, of any depth and colour model, to grey or RGB."""

from dataclasses import replace

import cv2
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from deblur_cli.core.arrays import Array
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.model import (
    Metadata,
    Stored,
    UnsupportedError,
    white_of,
)

CMYK, LAB = PHOTOMETRIC.SEPARATED, (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


def _read_samples(page: TiffPage) -> Array:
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


def decode_page(page: TiffPage, metadata: Metadata) -> Stored:
    samples, bits, kind = _read_samples(page), page.bitspersample, page.photometric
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
