"""Finding the files in a folder, and matching two folders by name."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES, UNREAD_IMAGE_SUFFIXES

log = logging.getLogger(__name__)

LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "#recycle",
          "thumbs.db", "desktop.ini", "lost+found"}  # fmt: skip


def list_files(
    folder: Path, suffixes: Collection[str] = PHOTO_SUFFIXES, leave_out: Iterable[Path] = ()
) -> list[Path]:
    """Sorted paths relative to `folder`, at any depth, without hidden files and system litter.

    `leave_out` names folders inside it that hold outputs. A subfolder that cannot be listed counts
    as one file, so that it fails alone and is named.
    """

    def note(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise FileError(f"{folder}: {(error.strerror or '').lower()}")
        found.append(Path(error.filename).relative_to(folder))

    seen = {path.resolve() for path in (folder, *leave_out)}
    found: list[Path] = []
    others = 0
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        # A link may lead back up the tree.
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if _is_wanted(name)
            and (target := (here / name).resolve()) not in seen
            and not here.is_relative_to(target)
        ]
        for path in (Path(parent, name) for name in names if _is_wanted(name)):
            if path.suffix.lower() in suffixes:
                found.append(path.relative_to(folder))
            else:
                others += 1
                is_image = path.suffix.lower() in UNREAD_IMAGE_SUFFIXES
                level = logging.WARNING if is_image else logging.INFO
                log.log(level, "%s: skipped; this kind of file is not read", path)
    if not found:
        kind = "images" if suffixes is PHOTO_SUFFIXES else "usable files"
        raise FileError(f"{folder}: no {kind} in this folder ({others} other files)")
    return sorted(found)


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in LITTER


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

    def find(self, name: Path) -> Path:
        """The full path of the file called `name`, whatever its ending and letter case."""
        candidates = self._by_stem.get(name_key(name.with_suffix("")), [])
        same_ending = [other for other in candidates if name_key(other) == name_key(name)]
        candidates = [name] if name in candidates else same_ending or candidates
        if len(candidates) == 1:
            return self.folder / candidates[0]
        if candidates:
            names = " and ".join(map(str, candidates))
            raise FileError(f"{name}: matches both {names} in {self.folder}")
        raise FileError(f"{name}: no file of that name in {self.folder}")
