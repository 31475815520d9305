"""Which inputs go to which outputs. Every clash is found here, before any work starts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import (
    PIPE,
    FileError,
    check_exists,
    check_outputs,
    is_special,
    open_input,
    real_path,
)
from deblur_cli.files.folders import NameIndex, list_files, name_key
from deblur_cli.files.photo.formats import FORMATS, PHOTO_SUFFIXES, output_format, output_name


@dataclass(frozen=True)
class Job:
    """One picture's work. `inputs` is that picture, then its partners, such as a kernel."""

    name: Path  # in a batch, its place in the tree of outputs
    inputs: tuple[Path, ...]
    problem: str = ""  # why it cannot run, such as a missing partner
    output: Path = PIPE
    kernel_output: Path | None = None
    debug_dir: Path | None = None
    mask: Path | None = None
    has_reference: bool = False  # the first shot of a burst was named as such
    is_done: bool = False
    overwrite: bool = False  # its outputs may replace files


@dataclass(frozen=True)
class Request:
    """What the options ask of a run: where its results go, and how they are shown."""

    output: Path
    is_folder: bool = False  # typed with a closing slash, so a folder even if it is new
    format_name: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    report: Path | None = None
    kernel: Path | None = None
    debug_dir: Path | None = None
    as_json: bool = False
    dry_run: bool = False
    preview: bool = False
    preview_at: tuple[int, int] | None = None
    is_batch: bool = False  # the input was a folder, a list or several files
    protected: Sequence[Path] = ()  # inputs beside the jobs' own, which no output may replace
    title: str = ""  # of the report
    settings: Mapping[str, Any] = field(default_factory=dict)  # those in use, for provenance
    count: int = 1  # of the run's pictures
    depth: str | None = None
    quality: int | None = None
    strip: bool = False
    only_changed: bool = False
    takes_pages: bool = True
    mask: Path | None = None

    @property
    def folders(self) -> list[Path]:
        """What a search for inputs must pass over, so that results never become inputs."""
        return [path for path in (self.output, self.kernel, self.debug_dir) if path]


def find_pictures(sources: Sequence[Path], leave_out: Sequence[Path] = ()) -> list[Job]:
    """A job for each file, and for each image under a folder.

    Among several sources, a folder's pictures keep its name before theirs, and a source that is
    missing fails alone.
    """
    if PIPE in sources and len(sources) > 1:
        raise SettingsError("a picture from the pipe must be the only one")
    jobs = []
    for source in dict.fromkeys(sources):
        top = Path(real_path(source).name if len(sources) > 1 else "")
        try:
            check_exists(source)
            names = list_files(source, leave_out=leave_out) if source.is_dir() else []
            jobs += [Job(top / name, (source / name,)) for name in names]
            jobs += [] if names else [Job(Path(source.name), (source,))]
        except FileError as error:
            if len(sources) == 1:
                raise
            jobs.append(Job(Path(source.name or "."), (source,), str(error)))
    return jobs


def find_jobs(
    sources: Sequence[Path],
    partner: Path | None,
    to: Request,
    partner_suffixes: Collection[str] = PHOTO_SUFFIXES,
) -> list[Job]:
    """A job for each picture in `sources`. A folder of partners, or of masks, goes by name."""
    if [*sources, partner, to.mask].count(PIPE) > 1:
        raise SettingsError("only one input can come from the pipe")
    partners = [partner] if partner else []
    jobs = find_pictures(sources, [*to.folders, *partners, *([to.mask] if to.mask else [])])
    if to.mask and to.mask.is_dir():
        masks = NameIndex(to.mask)
        jobs = [_with_mask(job, masks) for job in jobs]
    elif to.mask:
        check_exists(to.mask)
        jobs = [replace(job, mask=to.mask) for job in jobs]
    if not (partner and partner.is_dir()):
        return [replace(job, inputs=(*job.inputs, *partners)) for job in jobs]
    index = NameIndex(partner, partner_suffixes)
    return [_with_partner(job, index) for job in jobs]


def _with_mask(job: Job, index: NameIndex) -> Job:
    found = _with_partner(job, index)
    return replace(found, inputs=job.inputs, mask=None if found.problem else found.inputs[-1])


def _with_partner(job: Job, index: NameIndex) -> Job:
    try:
        return replace(job, inputs=(*job.inputs, index.find(job.name)))
    except FileError as error:
        return replace(job, problem=job.problem or str(error))


def place_outputs(jobs: Sequence[Job], to: Request) -> list[Job]:
    """Give each job its outputs, and refuse any that clash with each other or with a file."""
    if to.is_batch:
        for folder in to.folders:
            looks_like_file = folder.suffix.lower() in PHOTO_SUFFIXES and not folder.is_dir()
            if folder == PIPE or folder.is_file() or looks_like_file:
                raise SettingsError(f"{folder}: several pictures need a folder to go to")
    placed = [_in_tree(job, to) if to.is_batch else _alone(job, to) for job in jobs]
    placed = [_resumed(replace(job, overwrite=to.overwrite), to) for job in placed]

    claims = [(to.report, "the report")] if to.report else []
    for job in placed:
        paths = () if job.problem else (job.output, job.kernel_output)
        claims += [(path, str(job.inputs[0])) for path in paths if path]
    check_claims(claims)
    inputs = [*to.protected, *(path for job in placed for path in (*job.inputs, job.mask) if path)]
    # An unfinished job may have left files. They are kept if this run makes the same ones.
    resuming = to.overwrite or to.skip_existing
    check_outputs((path for path, _ in claims), inputs, resuming)
    if to.report:
        check_outputs([to.report], inputs, to.overwrite or (resuming and _is_report(to.report)))
    if to.debug_dir:
        _check_debug_dir(to.debug_dir, inputs, resuming)
    return placed


def _is_report(path: Path) -> bool:
    """A resumed run shows the earlier pictures again, so its page may replace the earlier one."""
    if not path.is_file():
        return False
    with open_input(path) as stream:
        return b"<title>deblur " in stream.read(1024)


def _resumed(job: Job, to: Request) -> Job:
    if not (to.skip_existing and job.output != PIPE and job.output.is_file()):
        return job
    from deblur_cli.batch.preview import is_preview

    if not to.preview and is_preview(job.output, job.inputs[0]):
        return replace(job, overwrite=True)
    return replace(job, is_done=True)


def check_claims(claims: Iterable[tuple[Path, object]]) -> None:
    """Refuse an output that is claimed twice. Each claim is a path and what it is made from."""
    owners: dict[str, object] = {}
    for path, owner in claims:
        if (key := name_key(real_path(path.parent) / path.name)) in owners:
            raise SettingsError(f"{owners[key]} and {owner} would both be written to {path}")
        owners[key] = owner


def _check_debug_dir(folder: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """The names of debug files are not known in advance, so the folder is judged as a whole."""
    if folder == PIPE or folder.is_file():
        raise SettingsError(f"--debug-dir {folder} is not a folder")
    if any(path.is_file() and real_path(path).parent == real_path(folder) for path in inputs):
        raise SettingsError(f"--debug-dir {folder} holds an input; give it a folder of its own")
    if not overwrite and any(folder.glob("*")):
        raise SettingsError(f"--debug-dir {folder} is not empty; pass --overwrite to write into it")


def _in_tree(job: Job, to: Request) -> Job:
    output = to.output / output_name(job.name, to.format_name)
    kernel = to.kernel and to.kernel / job.name.with_suffix(".png")
    for path in (output, kernel):
        if path and is_special(path):
            job = replace(job, problem=f"{path}: a pipe or a device, not a file")
    debug_dir = to.debug_dir and to.debug_dir / job.name
    return replace(job, output=output, kernel_output=kernel, debug_dir=debug_dir)


def _alone(job: Job, to: Request) -> Job:
    output = to.output
    if to.is_folder or output.is_dir():
        if job.inputs[0] == PIPE:
            raise SettingsError(f"{output} is a folder; give a file name for a piped picture")
        output /= output_name(job.name, to.format_name)
    elif output != PIPE and to.format_name and output_format(output) != FORMATS[to.format_name]:
        raise SettingsError(f"{output} does not end as --format {to.format_name} would")
    elif output != PIPE:
        output_format(output)
    return replace(job, output=output, kernel_output=to.kernel, debug_dir=to.debug_dir)
