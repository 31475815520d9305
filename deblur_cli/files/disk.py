"""Opening inputs and placing outputs, with one clear line when the system refuses."""

import locale
import math
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from deblur_cli.errors import DeblurError, SettingsError

PIPE = Path("-")
MAX_TEXT_BYTES = 2**25


class FileError(DeblurError):
    """A file could not be read or written. The message starts with its name."""


@cache
def _piped_bytes(path: Path) -> bytes:
    """Kept, so that a pipe can be opened more than once, like a file."""
    return sys.stdin.buffer.read() if path == PIPE else path.read_bytes()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn the system's complaint into a `FileError` about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"{path}: {(error.strerror or str(error)).lower()}") from error


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    with naming(path):
        is_pipe = path == PIPE or path.is_fifo()
        with BytesIO(_piped_bytes(path)) if is_pipe else path.open("rb", buffering=0) as stream:
            yield stream


def check_exists(path: Path) -> None:
    if path != PIPE:
        with naming(path):
            path.stat()


def read_bytes(path: Path) -> bytes:
    with open_input(path) as stream:
        return stream.read()


def read_text(path: Path) -> str:
    with open_input(path) as stream:
        data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise FileError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file")
    if (text := decoded(data)) is None:
        raise FileError(f"{path}: not text in a known encoding; save it as UTF-8")
    return text


def decoded(data: bytes) -> str | None:
    """Unicode, or else the local or Western code page. Names are too short for a free guess."""
    from charset_normalizer import from_bytes

    known = ["utf_32", "utf_16", "utf_8", locale.getencoding(), "cp1252"]
    fits = from_bytes(data, cp_isolation=known, threshold=math.inf, preemptive_behaviour=False)
    return str(min(fits, key=lambda fit: not fit.encoding.startswith("utf"))) if fits else None


def real_path(path: Path) -> Path:
    """Absolute and without links. `Path.resolve` would raise on a loop of links."""
    return Path(os.path.realpath(path))


def is_special(path: Path) -> bool:
    """A named pipe, device or socket: opening one may wait for ever."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def write_bytes(path: Path, data: bytes, overwrite: bool = True) -> None:
    """Write `path` whole or not at all, making its folder if need be.

    Without `overwrite`, a file that is there stays, and is an error unless it holds `data`.
    """
    with naming(path):
        if path == PIPE:
            if sys.__stdout__ is None:
                raise FileError(f"{path}: standard output is closed")
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif path.is_char_device() or path.is_fifo():  # renaming would replace /dev/null itself
            path.write_bytes(data)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            _write_whole(path, data, overwrite)


def _write_whole(path: Path, data: bytes, overwrite: bool) -> None:
    partial = path.with_name(f".deblur-{secrets.token_hex(8)}.partial")
    old = path.stat() if overwrite and path.is_file() else None
    try:
        partial.touch(0o600 if old else 0o666, exist_ok=False)
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())  # some file systems report a full disk only here
        if old:
            _copy_access(old, partial)
        if overwrite:
            partial.replace(path)
        elif not _claimed(path, partial) and path.read_bytes() != data:
            raise _in_the_way(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, path: Path) -> None:
    """As far as the user's rights and the file system allow."""
    if hasattr(os, "chown"):  # not on Windows
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    with suppress(OSError):
        path.chmod(old.st_mode & 0o777)


def _claimed(path: Path, partial: Path) -> bool:
    """Give `partial` the name `path` unless it is taken, perhaps just now by another run."""
    try:
        os.link(partial, path)
    except OSError:  # the name is taken, or this is a memory card, which has no hard links
        if os.path.lexists(path):
            return False
        partial.rename(path)
    return True


def _in_the_way(path: Path) -> SettingsError:
    return SettingsError(f"{path} already exists; pass --overwrite to replace it")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, outputs that would replace an input or an unasked-for file."""
    protected = {_identity(path) for path in inputs} - {None}
    for path in outputs:
        if path == PIPE:
            continue
        identity = _identity(path)
        if identity in protected:
            raise SettingsError(f"{path} is an input, and inputs are never replaced")
        with naming(path):
            with suppress(FileNotFoundError, NotADirectoryError):
                path.stat()  # refuses a loop of links
            if not overwrite and (identity or (path.is_symlink() and not path.exists())):
                raise _in_the_way(path)
            if path.is_dir():
                raise SettingsError(f"{path} is a folder; give a file name")
            if path.is_char_device():
                continue
            folder = next(parent for parent in path.parents if parent.exists())
        if not folder.is_dir():
            raise FileError(f"{path}: {folder} is not a folder")
        if not os.access(folder, os.W_OK):
            raise FileError(f"{path}: the folder {folder} is not writable")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file: links, and other letter case where that is ignored."""
    if path == PIPE or not os.path.isfile(path):  # noqa: PTH113 - Path.is_file can raise
        return None
    status = path.stat()
    return status.st_dev, status.st_ino
