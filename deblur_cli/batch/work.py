"""One job from files to encoded results. Workers write no result, so their death leaves none."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deblur_cli.analysis.levels import Levels
from deblur_cli.batch.plan import Job
from deblur_cli.core.arrays import Array
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.errors import DeblurError, NoCredibleKernelError, SettingsError
from deblur_cli.files.disk import PIPE, FileError, read_bytes
from deblur_cli.files.kernel.saved import SavedBlur, blur_picture, encode_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import check_fits, encode_photo
from deblur_cli.files.photo.formats import FORMATS, output_format
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.logs import subject

if TYPE_CHECKING:
    from deblur_cli.report.page import Pictures

log = logging.getLogger(__name__)

PREVIEW_SIDE = 1024


@dataclass(frozen=True)
class Shot:
    """A photograph as an engine needs it. A preview is a `window` of the whole `frame`."""

    photo: Photo  # with its pixels at working levels
    levels: Levels
    frame: tuple[int, ...]
    window: tuple[slice, slice] | None

    @classmethod
    def of(cls, photo: Photo, window: tuple[slice, slice] | None = None) -> "Shot":
        if photo.is_linear or photo.dtype == "uint8":
            levels = Levels(is_linear=photo.is_linear)
        else:
            levels = Levels.of(photo.pixels)
        stored = photo.cropped(window) if window else photo
        return cls(stored, Levels(), photo.pixels.shape[:2], window).at_levels(levels)

    def at_levels(self, levels: Levels) -> "Shot":
        if levels == self.levels:
            return self
        pixels = levels.normalise(self.levels.restore(self.photo.pixels))
        return replace(self, photo=self.photo.with_pixels(pixels), levels=levels)


@dataclass(frozen=True)
class Restored:
    image: Array
    status: str = "deblurred"
    facts: dict[str, Any] = field(default_factory=dict)
    blur: SavedBlur | None = None
    source: Shot | None = None  # whose depth and metadata it takes, if not the first input's


Engine = Callable[[Job, Shot, Progress], Restored]


@dataclass(frozen=True)
class Outcome:
    status: str  # deblurred, sharp, skipped, no-kernel or failed
    facts: dict[str, Any] = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)
    error: str = ""
    exit_code: int = 0
    pictures: "Pictures | None" = None  # for the report


def _pictures(photo: Photo, restored: Restored) -> "Pictures":
    from deblur_cli.report.page import compare_photos

    before = replace(photo, is_linear=False)  # working levels have a tone curve already
    kernel = (
        blur_picture(restored.blur.blur) if restored.blur and restored.status != "sharp" else None
    )
    return compare_photos(before, before.with_pixels(restored.image), kernel)


def failure(job: Job, error: Exception) -> Outcome:
    if isinstance(error, MemoryError):
        error = DeblurError("out of memory; try --jobs 1 or --preview")
    elif not isinstance(error, DeblurError):
        log.debug("traceback:", exc_info=error)
        detail = " ".join(str(error).split())
        error = DeblurError(f"unexpected {type(error).__name__}: {detail} (-v shows where)")
    message = str(error) if isinstance(error, FileError) else f"{job.inputs[0]}: {error}"
    status = "no-kernel" if isinstance(error, NoCredibleKernelError) else "failed"
    return Outcome(status, error=message, exit_code=error.exit_code)


@dataclass(frozen=True)
class Task:
    """What is done to every job of a run."""

    engine: Engine
    max_megapixels: float
    format_name: str | None = None
    preview: bool = False
    preview_centre: tuple[int, int] | None = None
    for_report: bool = False

    def __call__(self, job: Job, progress: Progress = no_progress) -> Outcome:
        token = subject.set(str(job.inputs[0]))
        try:
            return self._restore(job, progress)
        except Exception as error:  # whatever one file does, the rest of a batch goes on
            return failure(job, error)
        finally:
            subject.reset(token)

    def _restore(self, job: Job, progress: Progress) -> Outcome:
        started = time.perf_counter()
        shot = self._read(job.inputs[0])
        if job.output == PIPE:
            form = FORMATS.get(self.format_name or shot.photo.format_name, FORMATS["png"])
        else:
            form = output_format(job.output)
        check_fits(shot.photo, form)

        restored = self.engine(job, shot, progress)
        shot = restored.source or shot
        photo, files = shot.photo, {}
        if job.kernel_output and restored.blur:
            files[job.kernel_output] = encode_kernel(restored.blur, job.kernel_output)
        # The picture is written last: --skip-existing takes it as the sign of a finished job.
        if restored.status == "sharp" and form.name == photo.format_name and not shot.window:
            files[job.output] = read_bytes(job.inputs[0])  # not even compressed again
        else:
            result = photo.with_pixels(shot.levels.restore(restored.image))
            files[job.output] = encode_photo(result, form)

        height, width = photo.pixels.shape[:2]
        facts = {"width": width, "height": height, **restored.facts}
        if shot.window:
            facts["preview"] = [shot.window[1].start, shot.window[0].start, width, height]
        facts["seconds"] = round(time.perf_counter() - started, 3)
        pictures = _pictures(photo, restored) if self.for_report else None
        return Outcome(restored.status, facts, files, pictures=pictures)

    def _read(self, path: Path) -> Shot:
        photo = read_photo(path, self.max_megapixels)
        frame = photo.pixels.shape[:2]
        if min(frame) < 2:
            raise FileError(f"{path}: {frame[1]}x{frame[0]} pixels is too small to deblur")
        return Shot.of(photo, self._preview_window(frame) if self.preview else None)

    def _preview_window(self, frame: tuple[int, ...]) -> tuple[slice, slice]:
        x, y = self.preview_centre or (frame[1] // 2, frame[0] // 2)
        if not (0 <= x < frame[1] and 0 <= y < frame[0]):
            raise SettingsError(f"the preview's centre {x},{y} is outside {frame[1]}x{frame[0]}")

        def span(centre: int, length: int) -> slice:
            start = max(0, min(centre - PREVIEW_SIDE // 2, length - PREVIEW_SIDE))
            return slice(start, min(length, start + PREVIEW_SIDE))

        return span(y, frame[0]), span(x, frame[1])
