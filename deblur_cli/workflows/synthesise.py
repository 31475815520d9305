"""From sharp files to the files of `deblur synth`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deblur_cli.core.srgb import to_encoded
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.files.disk import PIPE, FileError
from deblur_cli.files.folders import list_files, name_key
from deblur_cli.files.kernel.saved import SavedBlur, encode_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS, output_format
from deblur_cli.settings.synth import SynthSettings
from deblur_cli.simulate.shots import synthesise


@dataclass(frozen=True)
class Scene:
    """A sharp file, and where its blurred shot, its noisy shot and any kernel go."""

    name: Path
    source: Path
    outputs: tuple[Path, ...]


def find_scenes(source: Path, folder: Path, format_name: str | None, blur: str) -> list[Scene]:
    if folder == PIPE or folder.is_file():
        raise SettingsError(f"{folder}: synth writes several files, so -o must be a folder")
    trees = [folder / tree for tree in ("blurred", "noisy", "kernels")]
    if source.is_dir():
        sources = {name: source / name for name in list_files(source, leave_out=[folder, *trees])}
    else:
        sources = {Path("piped" if source == PIPE else source.name): source}

    scenes: dict[str, Scene] = {}
    for name, path in sources.items():
        # Lossless unless asked otherwise. Only TIFF holds all that a TIFF can.
        lossless = "tiff" if name.suffix.lower() in FORMATS["tiff"].suffixes else "png"
        shot = name.with_suffix(FORMATS[format_name or lossless].suffixes[0])
        outputs = [trees[0] / shot, trees[1] / shot]
        if blur in ("shake", "roll"):
            outputs.append(trees[2] / name.with_suffix(".png"))
        if other := scenes.get(key := name_key(name.with_suffix(""))):
            raise SettingsError(f"{other.source} and {path} would share the output {outputs[0]}")
        scenes[key] = Scene(name, path, tuple(outputs))
    return list(scenes.values())


def degrade_scene(
    settings: SynthSettings, max_megapixels: float, scene: Scene
) -> dict[Path, bytes] | DeblurError:
    """The encoded outputs, or why there are none."""
    try:
        photo = read_photo(scene.source, max_megapixels)
        height, width = photo.pixels.shape[:2]
        if settings.size >= min(height, width):
            raise FileError(
                f"{scene.source}: {width}x{height} is too small for a blur of {settings.size} "
                "pixels; lower --size"
            )
        # Seeded by name, so that a picture's shots do not depend on what lies beside it.
        rng = np.random.default_rng([settings.seed, *os.fsencode(scene.name.stem)])
        sharp = to_encoded(photo.pixels) if photo.is_linear else photo.pixels
        shots = synthesise(sharp, settings, rng)
        files = {
            path: encode_photo(replace(photo, pixels=shot, is_linear=False), output_format(path))
            for path, shot in zip(scene.outputs, (shots.blurred, shots.noisy), strict=False)
        }
        if shots.blur is not None:
            saved = SavedBlur(shots.blur, "linear" if settings.stops else "encoded")
            files[scene.outputs[2]] = encode_kernel(saved, scene.outputs[2])
    except DeblurError as error:
        return error
    return files
