"""Finds the ids and addresses that are useless unless they are exact."""

import re

from hermesish.text import lazy_pattern

_IDENTIFIER = lazy_pattern(
    r"[a-z][a-z0-9+]{1,15}://[!#-&(*-;=?-_a-z~]*[\w/]"  # A URL.
    r"|(?<![\w/\\.~@#*-])(?:"
    r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"  # An email address, or user@host.
    r"|(?:~|\.{1,2})?(?:/[\w.@-]*\w){2,}|(?:~|\.{1,2})/[\w.@-]*\w"  # A path from a known folder.
    r"|[A-Za-z]:(?:\\[\w.-]*\w)+"
    r"|(?:[\w.@-]{1,80}/){1,12}[\w.-]{0,80}\.[a-z]\w{0,5}\b"  # A relative path.
    r"|(?:localhost|[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}):\d{2,5}\b"  # A host and its port.
    r"|(?:[a-z0-9-]{1,63}\.){1,6}(?:com|org|net|io|dev|app|jp|uk|de|local|internal)\b"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # A UUID.
    r"|v?\d+(?:\.\d+){2,}"  # A version or an IP address.
    r"|(?:\+\d{1,3}[ -]|0)\d{1,4}[ -]\d{2,4}[ -]\d{3,4}\b"  # A telephone number.
    r"|#\d{2,}\b|#[0-9a-fA-F]{6}\b"  # An issue or a colour.
    r"|(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{7,64}\b"  # A hash.
    r"|[A-Za-z]{1,20}(?:[-_][A-Za-z]{1,20}){0,4}[-_]?\d(?:[\w-]{0,80}\w)?(?<=[\w-]{4})"  # db-07
    r"|\d{1,10}[A-Z]{1,10}\d[A-Z\d]{2,40}\b|\d{6,40}\b"  # A booking or an order.
    r")",
    re.ASCII,
)


def find_identifiers(text: str) -> list[str]:
    """Each once, in order. Unlike `salience.IDENTIFIER`, it leaves out names in code."""
    return list(dict.fromkeys(_IDENTIFIER.findall(text)))
