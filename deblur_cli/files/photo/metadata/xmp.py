"""XMP packets. One that needs no change is carried byte for byte."""

import hashlib
import logging
import re
from collections.abc import Iterator
from xml.dom.minidom import Attr, Document, Element, parseString
from xml.parsers.expat import ExpatError

log = logging.getLogger(__name__)

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "deblur": "urn:deblur:provenance:1/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
PACKET = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'
# What shows the old picture, or points at data that no result carries.
STALE_NAMESPACES = re.compile(
    r"hdr-gain-map|HDRGainMap|google\.com/photos/(dd|1\.0/(container|image|depthmap))/"
)
STALE_NAMES = re.compile(r"Thumbnails|PageInfo|MotionPhoto|MicroVideo|HasExtendedXMP")
CONTAINERS = {
    "subject": "Bag",
    "creator": "Seq",
    "title": "Alt",
    "description": "Alt",
    "rights": "Alt",
}


def for_result(xmp: bytes) -> bytes:
    # The pixels are upright now, and a viewer that trusts XMP must not turn them again.
    xmp = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", xmp)
    text = xmp.decode("latin-1")
    if not (STALE_NAMESPACES.search(text) or STALE_NAMES.search(text)):
        return xmp
    document = _parsed(xmp)
    for node in list(_properties(document)):
        if STALE_NAMESPACES.search(node.namespaceURI or "") or STALE_NAMES.match(_name(node)):
            _detach(node)
    for element in document.getElementsByTagName("*"):
        for attribute in list(element.attributes.values()):
            if attribute.prefix == "xmlns" and STALE_NAMESPACES.search(attribute.value):
                element.removeAttributeNode(attribute)
    return _packet(document)


def with_properties(xmp: bytes, properties: dict[str, list[str]]) -> bytes:
    """Add those, under names such as dc:subject, that the packet does not have yet."""
    if not properties:
        return xmp
    document = _parsed(xmp)
    present = {(node.namespaceURI, _name(node)) for node in _properties(document)}
    description = _add_description(document)
    for qualified, values in properties.items():
        prefix, name = qualified.split(":")
        if (NAMESPACES[prefix], name) in present:
            continue
        description.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
        holder = _add(description, qualified)
        if name not in CONTAINERS:
            holder.appendChild(document.createTextNode(values[0]))
            continue
        container = _add(holder, f"rdf:{CONTAINERS[name]}")
        for value in values:
            item = _add(container, "rdf:li")
            item.appendChild(document.createTextNode(value))
            if CONTAINERS[name] == "Alt":
                item.setAttribute("xml:lang", "x-default")
    return _packet(document)


def with_provenance(xmp: bytes, values: dict[str, str]) -> bytes:
    """In place of any that an earlier run left."""
    if NAMESPACES["deblur"].encode() in xmp:
        document = _parsed(xmp)
        for node in _own_properties(document):
            _detach(node)
        xmp = _packet(document)
    return with_properties(xmp, {f"deblur:{name}": [value] for name, value in values.items()})


def provenance(xmp: bytes) -> dict[str, str]:
    nodes = _own_properties(_parsed(xmp))
    return {_name(n): "".join(part.nodeValue or "" for part in n.childNodes) for n in nodes}


def _own_properties(document: Document) -> list[Element | Attr]:
    return [node for node in _properties(document) if node.namespaceURI == NAMESPACES["deblur"]]


def joined(standard: bytes, extended: bytes) -> bytes:
    """One packet from the two that a JPEG holds (XMP Specification, part 3, 1.1.3.1)."""
    document, other = _parsed(standard), _parsed(extended)
    for description in _descriptions(other):
        _root(document).appendChild(document.importNode(_self_contained(description), True))
    return _packet(document)


def split(xmp: bytes, limit: int) -> tuple[bytes, bytes, bytes]:
    """A packet of at most `limit` bytes, one with the largest properties, and the latter's name."""
    if len(xmp) <= limit:
        return xmp, b"", b""
    standard, extended = _parsed(xmp), _parsed(xmp)
    if len(whole := _packet(standard)) <= limit:  # the rest was padding
        return whole, b"", b""
    note = _add_description(standard)
    twins = list(zip(_properties(standard), _properties(extended), strict=True))
    note.setAttribute("xmlns:xmpNote", NAMESPACES["xmpNote"])
    note.setAttribute("xmpNote:HasExtendedXMP", "0" * 32)
    excess = len(_packet(standard)) - limit
    for first, second in sorted(twins, key=lambda pair: -_size(pair[0])):
        _detach(first if excess > 0 else second)
        excess -= _size(first)
    if len(_packet(standard)) > limit:  # its bulk is not in properties
        standard = _parsed(b"")
        _root(standard).appendChild(standard.importNode(note, True))
        note, extended = _descriptions(standard)[0], _parsed(xmp)
    rest = _serialised(extended).encode()
    digest = hashlib.md5(rest, usedforsecurity=False).hexdigest().upper()
    note.setAttribute("xmpNote:HasExtendedXMP", digest)
    return _packet(standard), rest, digest.encode()


def _parsed(xmp: bytes) -> Document:
    xmp = xmp.strip(b"\0 \t\r\n") or EMPTY
    try:
        if b"<!DOCTYPE" not in xmp:  # XMP has none, and its entities can expand without end
            document = parseString(xmp)
            if document.getElementsByTagNameNS(RDF, "RDF") and document.toxml():
                return document
    except ExpatError, RecursionError, LookupError, ValueError:
        pass
    log.warning("the XMP is damaged, and is left out")
    return parseString(EMPTY)


def _root(document: Document) -> Element:
    return document.getElementsByTagNameNS(RDF, "RDF")[0]


def _descriptions(document: Document) -> list[Element]:
    return [node for node in _root(document).childNodes if isinstance(node, Element)]


def _properties(document: Document) -> Iterator[Element | Attr]:
    for description in _descriptions(document):
        yield from (node for node in description.childNodes if isinstance(node, Element))
        for attribute in description.attributes.values():
            if attribute.prefix not in ("xmlns", "xml", None) and attribute.namespaceURI != RDF:
                yield attribute


def _name(node: Element | Attr) -> str:
    return node.nodeName.rpartition(":")[2]


def _size(node: Element | Attr) -> int:
    return len((node.name + node.value if isinstance(node, Attr) else node.toxml()).encode())


def _detach(node: Element | Attr) -> None:
    if isinstance(node, Attr) and node.ownerElement:
        node.ownerElement.removeAttributeNode(node)
    elif isinstance(node, Element) and isinstance(node.parentNode, Element):
        node.parentNode.removeChild(node)


def _self_contained(description: Element) -> Element:
    """With the prefixes that its ancestors declare."""
    parent = description.parentNode
    while isinstance(parent, Element):
        for name, value in parent.attributes.items():
            if name.startswith("xmlns:") and not description.hasAttribute(name):
                description.setAttribute(name, value)
        parent = parent.parentNode
    return description


def _add(parent: Element, name: str) -> Element:
    element = Element(name)
    element.ownerDocument = parent.ownerDocument
    return parent.appendChild(element)


def _add_description(document: Document) -> Element:
    """All descriptions in a packet must be about the same thing."""
    about = next((each.getAttributeNS(RDF, "about") for each in _descriptions(document)), "")
    description = _add(_root(document), "rdf:Description")
    description.setAttribute("xmlns:rdf", RDF)
    description.setAttribute("rdf:about", about)
    return description


def _serialised(document: Document) -> str:
    return "".join(node.toxml() for node in document.childNodes if isinstance(node, Element))


def _packet(document: Document) -> bytes:
    return PACKET.format(_serialised(document)).encode()
