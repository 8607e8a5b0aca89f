"""Ids, text, labels and booleans, which read the same way in every file."""

import pyarrow as pa
import pyarrow.compute as pc

from starload.model.source import Column
from starload.transform.frames import Mask, mask, text_bytes
from starload.transform.reading import Reading, reading
from starload.transform.types import NATIVE

LONGEST_ID = 255
_SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\u200b\u2060\ufeff"
_VISIBLE = bytes(range(0x21, 0x7F))
_NEVER_IN_A_FLOAT = _VISIBLE.translate(None, b".,+")
_TRUE = ["true", "t", "yes", "y", "on", "1", "1.0", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si"]
_FALSE = ["false", "f", "no", "n", "off", "0", "0.0", "falsch", "nein", "faux", "non", "falso"]
# Three zeros are left alone, since 1.000 may be a thousand.
_WHOLE_FLOAT = r"^(0|-?[1-9]\d*)[.,](?:00?|0{4,})$"
_EXPONENT = r"^-?\d(?:[.,]\d+[eE][-+]?|[eE]\+)\d+$"


def _made_of(texts: pa.Array, allowed: bytes) -> bool:
    return not text_bytes(texts)[1].translate(None, allowed)


def plain(texts: pa.Array) -> bool:
    """Whether one look at their bytes shows that the texts need no cleaning, even as ids."""
    return _made_of(texts, _NEVER_IN_A_FLOAT)


def trimmed(texts: pa.Array) -> pa.Array:
    return texts if _made_of(texts, _VISIBLE) else pc.utf8_trim(texts, _SPACES)


def bare(texts: pa.Array) -> pa.Array:
    """Without the prefix of native cells."""
    return pc.utf8_ltrim(texts, NATIVE) if NATIVE.encode()[:1] in text_bytes(texts)[1] else texts


def _text(texts: pa.Array) -> Reading:
    if b"\0" not in text_bytes(texts)[1]:
        return Reading(texts)
    return reading(texts, {"has a NUL character": mask(pc.match_substring(texts, "\0"))})


def _labels(texts: pa.Array) -> Reading:
    """A no-break space would make a second label that looks just like the first."""
    return _text(pc.replace_substring(texts, "\xa0", " "))


def _ids(texts: pa.Array) -> Reading:
    faults = {}
    if not plain(texts):
        faults["has a control character"] = mask(pc.match_substring_regex(texts, r"\p{Cc}"))
        faults["digits lost to scientific notation"] = mask(pc.match_substring_regex(texts, _EXPONENT))
        floats = pc.match_substring_regex(texts, _WHOLE_FLOAT).fill_null(False)
        whole = pc.ascii_rtrim(pc.ascii_rtrim(texts.filter(floats), "0"), ".,")
        texts = pc.replace_with_mask(texts, floats, whole)
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > LONGEST_ID:
        faults[f"longer than {LONGEST_ID} characters"] = mask(pc.greater(pc.utf8_length(texts), LONGEST_ID))
    return reading(texts, faults)


def _booleans(texts: pa.Array) -> Reading:
    found = pc.index_in(pc.utf8_lower(texts), pa.array(_TRUE + _FALSE))
    return reading(pc.less(found, len(_TRUE)), {"not true or false": mask(found.is_null())})


class Words:
    def __init__(self, texts: pa.Array, column: Column) -> None:
        self.clues: dict[str, Mask] = {}
        self._reading = {"id": _ids, "label": _labels, "boolean": _booleans}.get(column.type, _text)(
            bare(texts)
        )

    def read(self, choice: str | None) -> Reading:
        return self._reading
