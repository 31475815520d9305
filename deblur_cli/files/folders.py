"""Finding the files in a folder, and matching two folders by name."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from deblur_cli.files.disk import FileError, is_special, real_path
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES, UNREAD_IMAGE_SUFFIXES

log = logging.getLogger(__name__)

LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "#recycle",
          "thumbs.db", "desktop.ini", "lost+found"}  # fmt: skip


def list_files(
    folder: Path, suffixes: Collection[str] = PHOTO_SUFFIXES, leave_out: Iterable[Path] = ()
) -> list[Path]:
    """Sorted paths relative to `folder`, at any depth, without hidden files and system litter.

    `leave_out` names folders inside it that hold outputs. A subfolder that cannot be listed counts
    as one file, so that it fails alone and is named. Links are followed, but no folder twice.
    """

    def note(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise FileError(f"{folder}: {(error.strerror or '').lower()}")
        found.append(Path(error.filename).relative_to(folder))

    root = real_path(folder)
    outputs = [path for path in map(real_path, leave_out) if not root.is_relative_to(path)]
    seen = set(root.parents)  # a link may lead back up the tree
    found: list[Path] = []
    others = 0
    tops = [folder]  # links wait their turn, so that a folder is listed under its own name
    for parent, folders, names in (step for top in tops for step in os.walk(top, onerror=note)):
        here = real_path(Path(parent))
        if here in seen or any(map(here.is_relative_to, outputs)):
            log.info("%s: skipped; it is listed under another name, or holds outputs", parent)
            folders.clear()
            continue
        seen.add(here)
        inside = _wanted(Path(parent, name) for name in folders)
        folders[:] = [path.name for path in inside]
        tops += filter(os.path.islink, inside)
        for path in _wanted(Path(parent, name) for name in names):
            if path.suffix.lower() not in suffixes:
                others += 1
                is_image = path.suffix.lower() in UNREAD_IMAGE_SUFFIXES
                level = logging.WARNING if is_image else logging.INFO
                log.log(level, "%s: skipped; this kind of file is not read", path)
            elif is_special(path):
                others += 1
                log.warning("%s: skipped; it is a pipe or a device, not a file", path)
            else:
                found.append(path.relative_to(folder))
    if not found:
        kind = "images" if suffixes is PHOTO_SUFFIXES else "usable files"
        raise FileError(f"{folder}: no {kind} in this folder ({others} other files)")
    return sorted(found)


def _wanted(paths: Iterable[Path]) -> list[Path]:
    return sorted(p for p in paths if not p.name.startswith(".") and p.name.lower() not in LITTER)


def name_key(path: Path) -> str:
    """Equal for names that some file systems take for the same file."""
    return unicodedata.normalize("NFC", path.as_posix()).casefold()


class NameIndex:
    """The files of a folder, to be looked up by the relative name of a file in another."""

    def __init__(self, folder: Path, suffixes: Collection[str] = PHOTO_SUFFIXES) -> None:
        self.folder = folder
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for name in list_files(folder, suffixes):
            self._by_stem[name_key(name.with_suffix(""))].append(name)
        # A folder with several names, through links, is listed under one of them.
        parents = {name.parent for names in self._by_stem.values() for name in names}
        self._folders = {real_path(folder / parent): parent for parent in parents}

    def find(self, name: Path) -> Path:
        """The full path of the file called `name`, whatever its ending and letter case."""
        listed_as = self._folders.get(real_path(self.folder / name.parent), name.parent)
        stems = (name_key(parent / name.stem) for parent in (name.parent, listed_as))
        candidates: list[Path] = next(filter(None, map(self._by_stem.get, stems)), [])
        same_ending = [other for other in candidates if other.suffix.lower() == name.suffix.lower()]
        candidates = [name] if name in candidates else same_ending or candidates
        if len(candidates) == 1:
            return self.folder / candidates[0]
        if candidates:
            names = " and ".join(map(str, candidates))
            raise FileError(f"{name}: matches both {names} in {self.folder}")
        raise FileError(f"{name}: no file of that name in {self.folder}")
