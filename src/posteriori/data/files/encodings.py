"""Which encoding some text has."""

import codecs

from posteriori.runtime.errors import warn
from posteriori.runtime.mentions import mention

DETECTION_BYTES = 200_000

# Windows-1252 is the only Latin code page here. Among mostly ASCII cells the others cannot be told from it,
# and would read its £ as Ł or ú.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "euc-jp", "gb18030", "cp949"),
)
# An ASCII start says nothing about the rest, and readers skip a byte-order mark themselves.
_READ_AS_UTF8 = ("ascii", "utf-8", "utf-8-sig")


def detected_encoding(content: bytes) -> str:
    import chardet

    found = chardet.detect(content, include_encodings=_CANDIDATES, prefer_superset=False)["encoding"]
    return standard_name(found or "utf-8")


def standard_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return "utf-8" if name in _READ_AS_UTF8 else name


def tell_of_encoding(name: str, encoding: str) -> None:
    """Say which encoding was detected, unless it is UTF-8."""
    if encoding != "utf-8":
        warn(
            f"{name} is not UTF-8, and is read as {encoding}. "
            f"If its letters come out wrong, name its encoding with {mention('ReadOptions.encoding')}."
        )
