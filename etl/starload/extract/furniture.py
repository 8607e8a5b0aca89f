"""Drops the rows that are a report's furniture, not data: blanks, repeated headers and totals."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starload.extract.batch import Batch
from starload.extract.fields import with_fault
from starload.extract.header import NUMBER, header_key
from starload.extract.limits import UnreadableError

_TOTAL = r"(?:grand |sub[ -]?)?totals?|totale|totaal|sum|summe|gesamt(?:summe)?|total général"
_LABEL = re.compile(rf"(?:{_TOTAL})\W*", re.IGNORECASE)
_DATE = re.compile(r"\d[-/]\d+[-/]\d|\d\.\d\d?\.\d")
_MAYBE_TOTAL = "it may be the file's total; if it is a row of data, replay it"


class Furniture:
    def __init__(
        self, separator: str, headers: list[str], positions: dict[str, int], needed: Iterable[str]
    ) -> None:
        """`needed` are the columns that no real row leaves blank."""
        self._separator = separator
        self._keys = _keys(headers)
        self._positions = list(positions.values())
        self._needed = [positions[name] for name in needed if name in positions]
        gap = rf'[\s"\x1a\x{{a0}}\x{{feff}}\x{ord(separator):02x}]*'
        names = "|".join(re.escape(header.strip()) for header in headers if header.strip())
        self._has_numbered_header = any(header.strip()[:1].isdigit() for header in headers)
        """Or else a row that begins with a digit, as most do, is no furniture."""
        self._blank = f"^{gap}$"
        self._suspect = rf'(?i)^{gap}(?:$|(?:{_TOTAL})[^a-z]*$|(?:{names})[" ]*(?:$|\x{ord(separator):02x}))'

    def drop(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        # The last row is judged by another rule, so a batch that may end in a total waits for the next.
        held = None
        for batch in batches:
            rows, may_end_in_total = self._without_furniture(batch)
            if len(rows.line):
                if held:
                    yield held
                held = rows if may_end_in_total else None
                if not held:
                    yield rows
        if held and len((last := self._without_last_total(held)).line):
            yield last

    def _without_furniture(self, batch: Batch) -> tuple[Batch, bool]:
        initials = pc.binary_slice(batch.raw.view(pa.binary()), 0, 1).view(pa.string())
        if not self._has_numbered_header and pc.all(pc.ascii_is_decimal(initials)).as_py():
            return batch, False
        suspects = pc.indices_nonzero(pc.match_substring_regex(batch.raw, self._suspect)).to_numpy()
        if not len(suspects):
            return batch, False
        keep = np.ones(len(batch.line), bool)
        keep[suspects] = pc.invert(pc.match_substring_regex(batch.raw.take(suspects), self._blank))
        for row in suspects[keep[suspects]]:
            keep[row] = not self._is_furniture(self._cells(batch.raw[row].as_py()), batch.line[row].as_py())
        batch = batch if keep.all() else batch[keep]
        last = self._cells(batch.raw[-1].as_py()) if keep.any() else []
        return batch, _like_total(last) and any(map(NUMBER.fullmatch, last))

    def _is_furniture(self, cells: list[str], line: int) -> bool:
        keys = _keys(cells)
        if keys != self._keys and sorted(keys) == sorted(self._keys):
            raise UnreadableError(f"line {line}: the header comes again with its columns in another order")
        lacking = _blanks(cells, self._needed) > 0 if self._needed else self._is_sparse(cells)
        return keys == self._keys or (_like_total(cells) and lacking)

    def _is_sparse(self, cells: list[str]) -> bool:
        return _blanks(cells, self._positions) * 3 >= len(self._positions)

    def _without_last_total(self, batch: Batch) -> Batch:
        last = np.arange(len(batch.line)) == len(batch.line) - 1
        if self._is_sparse(self._cells(batch.raw[-1].as_py())):
            return batch[~last]
        return with_fault(batch, last, _MAYBE_TOTAL)

    def _cells(self, raw: str) -> list[str]:
        with suppress(csv.Error):  # A huge field, which no furniture has.
            return [
                cell.strip() for cell in next(csv.reader([raw.lstrip("\ufeff")], delimiter=self._separator))
            ]
        return []


def _keys(cells: list[str]) -> list[str]:
    return "\n".join(map(header_key, cells)).rstrip("\n").split("\n")


def _like_total(cells: list[str]) -> bool:
    label, *others = [cell for cell in cells if cell] or [""]
    sums = all(NUMBER.fullmatch(cell) and not _DATE.search(cell) for cell in others)
    return sums and bool(_LABEL.fullmatch(label))


def _blanks(cells: list[str], positions: list[int]) -> int:
    return sum(position >= len(cells) or not cells[position] for position in positions)
