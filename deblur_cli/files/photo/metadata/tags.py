"""TIFF directories as raw entries (TIFF 6.0, section 2), which is also the form of EXIF.

Pillow and libexif re-encode what they read: they change types, replace non-ASCII text and move the
maker note. Here each value keeps its bytes.
"""

import struct
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from io import BytesIO
from typing import BinaryIO, Literal, NamedTuple, Self

from PIL.ExifTags import IFD, Base

MAIN = 0  # the first directory; the others go by the tag that points to them
PARENTS: dict[int, int] = {IFD.Exif: MAIN, IFD.GPSInfo: MAIN, IFD.Interop: IFD.Exif}
BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_LONG = 1, 2, 3, 4, 5, 7, 9
LAYOUTS = {
    1: "B", 2: "B", 3: "H", 4: "I", 5: "II", 6: "b", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f",
    12: "d", 13: "I", 16: "Q", 17: "q", 18: "Q", 129: "B",
}  # fmt: skip
OFFSET_SCHEMA = 0xEA1D  # how far the maker note has been moved
MAX_NOTE_OFFSET = 60_000
MAX_ENTRIES = 4096


class Entry(NamedTuple):
    kind: int
    data: bytes

    @property
    def length(self) -> int:
        return len(self.data) // struct.calcsize(LAYOUTS[self.kind])


@dataclass
class Tags:
    order: Literal["<", ">"] = "<"
    directories: dict[int, dict[int, Entry]] = field(default_factory=dict)
    note_offset: int = 0

    @classmethod
    def parse(cls, block: bytes) -> Self:
        return cls.read(BytesIO(block.removeprefix(b"Exif\0\0")))

    @classmethod
    def read(
        cls, stream: BinaryIO, wanted: Collection[int] | None = None, at: int | None = None
    ) -> Self:
        """`wanted` limits the main directory, which is the first unless it is `at` another offset.

        Damage costs only the entries that it touches.
        """
        stream.seek(0)
        head = stream.read(16)
        tags = cls(">" if head[:2] == b"MM" else "<")
        if len(head) < 16 or head[:2] not in (b"II", b"MM"):
            return tags
        is_big = struct.unpack_from(f"{tags.order}H", head, 2) == (43,)
        (first,) = struct.unpack_from(tags.order + ("8xQ" if is_big else "4xI"), head)
        tags._read_directory(stream, MAIN, at or first, is_big, wanted)
        for name, parent in PARENTS.items():
            if offset := int(tags.number(parent, name)):
                tags._read_directory(stream, name, offset, is_big, None)
            tags.remove(parent, name)
        return tags

    def _read_directory(
        self, stream: BinaryIO, name: int, at: int, is_big: bool, wanted: Collection[int] | None
    ) -> None:
        count, entry, pointer = (
            struct.Struct(self.order + layout)
            for layout in (("Q", "HHQ8s", "Q") if is_big else ("H", "HHI4s", "I"))
        )
        entries = self.directories[name] = {}
        end = stream.seek(0, 2)
        room = 2 * end  # entries may overlap, so that a small file could claim gigabytes
        stream.seek(min(at, end))
        with suppress(struct.error):
            table = stream.read(
                min(*count.unpack(stream.read(count.size)), MAX_ENTRIES) * entry.size
            )
            for start in range(0, len(table), entry.size):
                code, kind, length, data = entry.unpack_from(table, start)
                if kind not in LAYOUTS or not (wanted is None or code in wanted or code in PARENTS):
                    continue
                size, (offset,) = length * struct.calcsize(LAYOUTS[kind]), pointer.unpack(data)
                if size > pointer.size:
                    if size > min(room, end - offset):
                        continue
                    stream.seek(offset)
                    data, room = stream.read(size), room - size
                    if (name, code) == (IFD.Exif, Base.MakerNote):
                        self.note_offset = offset
                entries[code] = Entry(kind, data[:size])

    def data(self, name: int, code: int) -> bytes:
        entry = self.directories.get(name, {}).get(code)
        return entry.data if entry else b""

    def text(self, name: int, code: int) -> str:
        return self.data(name, code).partition(b"\0")[0].decode(errors="replace").strip()

    def number(self, name: int, code: int) -> float:
        """The first value, or 0 where it is missing, negative or not a number."""
        value = self._signed(name, code)
        return value if 0 < value < 2**63 else 0.0

    def _signed(self, name: int, code: int) -> float:
        with suppress(KeyError, struct.error, ZeroDivisionError):
            kind, data = self.directories[name][code]
            value, divisor, *_ = *struct.unpack_from(self.order + LAYOUTS[kind], data), 1
            return 0.0 if kind == ASCII else float(value / divisor)
        return 0.0

    def put(self, name: int, code: int, kind: int, value: float | bytes) -> None:
        if not isinstance(value, bytes):
            parts = as_rational(value) if kind == RATIONAL else (int(value),)
            value = struct.pack(self.order + LAYOUTS[kind], *parts)
        self.directories.setdefault(name, {})[code] = Entry(kind, value)

    def remove(self, name: int, *codes: int) -> None:
        for code in codes:
            self.directories.get(name, {}).pop(code, None)

    def block(self) -> bytes:
        """A TIFF header and the directories; empty if there are no entries."""
        return self.laid_out()[0] if any(self.directories.values()) else b""

    def laid_out(self) -> tuple[bytes, dict[int, int]]:
        """The block, and where each directory starts.

        Many maker notes hold offsets from the block's start, so the note keeps its place and the
        rest goes round it. One that lies too far in is moved, and the distance is recorded.
        """
        note = self.data(IFD.Exif, Base.MakerNote)
        pinned = self.note_offset if note and 8 <= self.note_offset <= MAX_NOTE_OFFSET else 0
        moved = self.note_offset if note and not pinned else 0
        placed = Tags(self.order, {k: dict(v) for k, v in self.directories.items() if v})
        placed.directories.setdefault(MAIN, {})
        if moved:
            placed.put(IFD.Exif, OFFSET_SCHEMA, SIGNED_LONG, 0)
        for name, parent in reversed(PARENTS.items()):
            if name in placed.directories:
                placed.put(parent, name, LONG, 0)

        space = _Space(pinned, note)
        offsets = {
            name: space.add(bytes(6 + 12 * len(entries)))
            for name, entries in sorted(placed.directories.items())
        }
        for name in PARENTS.keys() & offsets:
            placed.put(PARENTS[name], name, LONG, offsets[name])
        note_offset = pinned or space.add(note)
        if moved:
            shift = self._signed(IFD.Exif, OFFSET_SCHEMA) + note_offset - moved
            placed.put(IFD.Exif, OFFSET_SCHEMA, SIGNED_LONG, min(max(shift, -(2**31)), 2**31 - 1))
        for name, entries in placed.directories.items():
            table = struct.pack(f"{self.order}H", len(entries))
            for code, entry in sorted(entries.items()):
                value = entry.data
                if len(value) > 4:
                    is_note = (name, code) == (IFD.Exif, Base.MakerNote)
                    at = note_offset if is_note else space.add(value)
                    value = struct.pack(f"{self.order}I", at)
                table += struct.pack(f"{self.order}HHI4s", code, entry.kind, entry.length, value)
            space.put(offsets[name], table)
        mark = b"II" if self.order == "<" else b"MM"
        space.put(0, struct.pack(f"{self.order}2sHI", mark, 42, offsets[MAIN]))
        return bytes(space.data), offsets


class _Space:
    """A growing block with one part at a fixed place. The gap before that part is used first."""

    def __init__(self, offset: int, fixed: bytes) -> None:
        self.data = bytearray(bytes(offset) + fixed if offset else bytes(8))
        self._gap, self._gap_end = 8, offset

    def add(self, value: bytes) -> int:
        if self._gap + len(value) <= self._gap_end:
            at, self._gap = self._gap, self._gap + len(value) + len(value) % 2
        else:
            self.data += bytes(len(self.data) % 2)  # values start on even bytes
            at = len(self.data)
        self.put(at, value)
        return at

    def put(self, at: int, value: bytes) -> None:
        self.data[at : at + len(value)] = value


def as_rational(value: float) -> tuple[int, int]:
    """The nearest ratio of two 32-bit numbers."""
    largest = 2**32 - 1
    ratio = Fraction(min(value, largest)).limit_denominator(max(1, int(largest / (value + 1))))
    return ratio.numerator, ratio.denominator
