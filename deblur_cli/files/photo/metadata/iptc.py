"""IPTC records (IIM 4.2), and the Photoshop image resources that wrap them in JPEG."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator

from deblur_cli.files.disk import decoded

IPTC_RESOURCE = 1028
# The copyright flag and address, the records' digest, and paths. Others hold thumbnails or
# describe the old file.
KEPT_RESOURCES = {1034, 1035, 1061, *range(2000, 3000)}
# Datasets of the application record, and their twins in the IPTC Photo Metadata Standard.
XMP_NAMES = {
    5: "dc:title", 25: "dc:subject", 40: "photoshop:Instructions", 80: "dc:creator",
    85: "photoshop:AuthorsPosition", 90: "photoshop:City", 95: "photoshop:State",
    101: "photoshop:Country", 103: "photoshop:TransmissionReference", 105: "photoshop:Headline",
    110: "photoshop:Credit", 115: "photoshop:Source", 116: "dc:rights", 120: "dc:description",
    122: "photoshop:CaptionWriter",
}  # fmt: skip


def from_resources(resources: bytes) -> tuple[bytes, bytes]:
    """The IPTC records, and the other resources that are worth keeping."""
    records, kept, at = b"", [], 0
    while resources[at : at + 4] == b"8BIM" and at + 12 <= len(resources):
        code, name_length = struct.unpack_from(">HB", resources, at + 4)
        start = at + 12 + name_length - name_length % 2
        size = int.from_bytes(resources[start - 4 : start])
        if code == IPTC_RESOURCE:
            records = resources[start : start + size]
        elif code in KEPT_RESOURCES:
            kept += [resources[at : start + size], bytes(size % 2)]
        at = start + size + size % 2
    return records, b"".join(kept)


def as_resources(records: bytes, others: bytes) -> bytes:
    if not records:
        return others
    head = struct.pack(">4sH2xI", b"8BIM", IPTC_RESOURCE, len(records))
    return head + records + bytes(len(records) % 2) + others


def bare(block: bytes) -> bytes:
    """Records without padding, from a block that some writers wrap in image resources."""
    if not block.startswith(b"\x1c"):
        block = from_resources(block[max(0, block.find(b"8BIM")) :])[0]
    return block[: max((end for *_, end in _datasets(block)), default=0)]


def as_xmp_properties(records: bytes) -> dict[str, list[str]]:
    properties = defaultdict(list)
    for record, number, value, _ in _datasets(records):
        if record == 2 and number in XMP_NAMES and (text := decoded(value)):
            # XML cannot hold control characters.
            properties[XMP_NAMES[number]].append(re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f]", "", text))
    return dict(properties)


def _datasets(records: bytes) -> Iterator[tuple[int, int, bytes, int]]:
    at = 0
    while records[at : at + 1] == b"\x1c" and at + 5 <= len(records):
        record, number, size = struct.unpack_from(">xBBH", records, at)
        at += 5
        if size >= 0x8000:  # the length of a longer length
            size, at = int.from_bytes(records[at : at + size - 0x8000]), at + size - 0x8000
        yield record, number, records[at : at + size], at + size
        at += size
