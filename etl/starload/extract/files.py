"""Opens a file of any format as batches of text."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name

import pyarrow as pa

from starload.errors import RefusedFileError
from starload.extract import context
from starload.extract.batch import Batch, Reader
from starload.extract.furniture import Furniture
from starload.extract.header import Matcher, require, required
from starload.extract.limits import UnreadableError
from starload.extract.listing import File, open_bytes, unreadable
from starload.extract.replay import read_again
from starload.model.source import Source

__all__ = ["open_file", "peek", "read_again"]

# By a file's first bytes, since its extension often lies. The second is Excel's old format, refused by name.
_FORMATS = {
    b"PK\x03\x04": "workbook:Workbook",
    b"\xd0\xcf\x11\xe0": "workbook:Workbook",
    b"PAR1": "parquet:Parquet",
}


def open_file(file: File, source: Source) -> Reader:
    """Finds the file's header, and adds the cells that `file_name`, `fill_down` and `join` supply."""
    by = source.join.by if source.join else []
    if source.join and not file.partners:
        raise RefusedFileError(file.name, f"no file of headers matches {source.join.files}")
    headers = _headers(file.partners, source, by) if file.partners else None
    partners, in_name = headers.readers if headers else [], context.from_name(file.name, source.file_name)
    offered = dict.fromkeys(name for partner in partners for name in partner.present)
    needed = [name for name in required(source) if name not in in_name and name not in offered] + by
    own = _table(file, source, Matcher(source.columns, needed))

    named = {name: value for name, value in in_name.items() if name in source.columns.keys() - own.present}
    filled = [name for name in source.fill_down if name in own.present]
    lent = tuple(name for name in offered if name not in own.present and name not in named)
    added, present = [*named, *filled, *lent], [*own.present, *named, *lent]
    ignored = list(dict.fromkeys(header for each in (own, *partners) for header in each.ignored))
    unnamed = f"; the file's name doesn't match `file_name`, {source.file_name}"
    with _refusing(file):
        require(needed, present, ignored, unnamed if source.file_name and not in_name else "")
    for partner_file, partner in zip(file.partners, partners, strict=True):
        with _refusing(partner_file):
            require(
                by + [name for name in lent if name in required(source)], partner.present, partner.ignored
            )

    def batches() -> Iterator[Batch]:
        found = map(partial(context.with_constants, named), own.batches()) if named else own.batches()
        for batch in context.fill_down(found, filled) if filled else found:
            yield context.with_context(headers.complete(lent, batch) if headers else batch, added)

    return Reader(file.name, own.layout | ({"context": added} if added else {}), present, ignored, batches)


def peek(file: File, *, encoding: str | None = None, sheet: str | None = None) -> Reader:
    """Opens a file that has no declaration. Its columns are all the named ones, under their headers."""
    return _table(file, Source(files=[file.name], columns={}, encoding=encoding, sheet=sheet), Matcher({}))


def _table(file: File, source: Source, matcher: Matcher) -> Reader:
    """A file's own rows and columns."""
    with _refusing(file):
        with open_bytes(file) as stream:
            kind = _FORMATS.get(stream.read(4), "delimited:Delimited")
        opened = resolve_name(f"starload.extract.{kind}")(file, source, matcher)
        headers = opened.layout["headers"]
        positions = matcher.positions(headers)
    needed = [name for name in required(source) if name not in source.fill_down]
    furniture = Furniture(opened.layout["separator"], headers, positions, needed)

    def batches() -> Iterator[Batch]:
        with _refusing(file):
            # A query's rows, which the engine wrote down itself, are all data.
            yield from (
                furniture.drop(opened.batches(positions)) if source.files else opened.batches(positions)
            )

    return Reader(file.name, opened.layout, list(positions), matcher.unknown(headers), batches)


_latest: dict[tuple[tuple[File, ...], str], context.Headers] = {}


def _headers(partners: tuple[File, ...], source: Source, by: list[str]) -> context.Headers:
    """Kept for the next file, since a thousand files of lines may share one of headers."""
    if not (found := _latest.get(key := (partners, source.model_dump_json()))):
        found = context.Headers([_table(file, source, Matcher(source.columns, by)) for file in partners], by)
        _latest.clear()
        _latest[key] = found
    return found


@contextmanager
def _refusing(file: File) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except UnreadableError as error:
        raise RefusedFileError(file.name, str(error)) from error
    except (EOFError, zlib.error, gzip.BadGzipFile, pa.ArrowException, UnicodeDecodeError) as error:
        raise RefusedFileError(file.name, f"it is damaged or incomplete: {error}") from error
    except OSError as error:
        raise unreadable(file, error) from error
