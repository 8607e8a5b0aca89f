"""Which files a source has, and whether they have changed.

A run with nothing new gets no further than this module, so it imports nothing heavy.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from starload.errors import RefusedFileError, StarloadError, TransientError
from starload.extract.remote import filesystem, public, reaching
from starload.model.source import Source
from starload.settings import expanded

T = TypeVar("T")
_SMALL = 8 << 20
_NOT_DATA = re.compile(
    r"^~\$|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|bak|swp|lock|lck)$|:Zone\.Identifier$",
    re.IGNORECASE,
)
_EXTENSIONS = re.compile(r"(\.(csv|tsv|txt|gz|xlsx|xlsm|parquet))+$")
_WILDCARDS = {"**/": "((?:[^/]+/)*)", "**": "(.*)", "*": "([^/]*)", "?": "([^/])"}


@dataclass(frozen=True)
class File:
    name: str
    url: str
    """A local path, or a URL without its login."""
    size: int
    signature: str | None
    """Changes whenever the content may have. None if the file is too fresh for its times to tell."""
    partners: tuple["File", ...] = ()
    """The files of headers that `join` completes its rows from."""
    stamp: str = ""
    """This one file as it was listed, for `check_unchanged`."""
    origin: tuple[str, str] = field(default=("", ""), repr=False)
    """The project's folder and the location as declared, which give the login again where it is needed."""


def list_files(root: Path, source: Source) -> list[File]:
    found = {file.name: (file, part) for pattern in source.files for file, part in _matches(root, pattern)}
    if source.join:
        headers = {file.name: (file, part) for file, part in _matches(root, source.join.files)}
        for name in found.keys() & headers.keys():
            # A file that fits both patterns belongs to the one that leaves less to its wildcards.
            del (found if len(headers[name][1]) < len(found[name][1]) else headers)[name]
        found = {name: (_paired(*match, headers), "") for name, match in found.items()}
    return [found[name][0] for name in sorted(found)]


def open_bytes(file: File) -> BinaryIO:
    if "://" not in file.url:
        return Path(file.url).open("rb")
    with reaching():
        if file.signature and file.size <= _SMALL:
            return BytesIO(_content(file))
        system, path = located(file)
        return cast(BinaryIO, system.open(path, "rb", block_size=_SMALL))


@lru_cache(2)
def _content(file: File) -> bytes:
    """A reader opens its file several times, and each request is a round trip."""
    system, path = located(file)
    return bytes(system.cat_file(path))


def for_each(
    action: Callable[[File], T], files: Iterable[File], meanwhile: Callable[[], object] | None = None
) -> dict[File, Future[T]]:
    """Many files at a time, since most of the time for a remote one is spent waiting."""
    pool = ThreadPoolExecutor(8)
    try:
        futures = {file: pool.submit(action, file) for file in files}
        if meanwhile:
            meanwhile()
        wait(futures.values())
    finally:
        pool.shutdown(cancel_futures=True)
    return futures


def located(file: File) -> tuple[Any, str]:
    """The file's fsspec system, and its path there."""
    root = Path(file.origin[0])
    login = re.search(r"://[^/]*@", expanded(root, file.origin[1]))
    return filesystem(root, file.url.replace("://", login[0], 1) if login else file.url)


def folder_of(pattern: str) -> str:
    fixed = re.split(r"[*?\[]", pattern)[0]
    return fixed[: fixed.rfind("/") + 1]


def digest(file: File) -> str:
    """A hash of the file's content and its partners'."""
    try:
        with open_bytes(file) as stream:
            own = hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()
    except OSError as error:
        raise unreadable(file, error) from error
    return _combined([own, *((_shared_digest if p.signature else digest)(p) for p in file.partners)])


_shared_digest = lru_cache(64)(digest)


def check_unchanged(file: File) -> None:
    """Refuses a file that is no longer the one that was listed."""
    listed, _, content = file.stamp.partition("\n")
    try:
        if "://" in file.url:
            system, path = located(file)
            system.invalidate_cache()
            with reaching():
                now = _remote_token(system.info(path))
        else:
            now = _local_token(Path(file.url).stat())
    except FileNotFoundError:
        now = None
    except OSError as error:
        raise unreadable(file, error) from error
    if now != listed or (content and content != digest(replace(file, partners=()))):
        raise RefusedFileError(file.name, "it changed while it was being read; run again when it is complete")
    for partner in file.partners:
        check_unchanged(partner)


def unreadable(file: File, error: OSError) -> StarloadError:
    if isinstance(error, ConnectionError | TimeoutError):
        return TransientError(f"{file.name}: {error}")
    return RefusedFileError(file.name, f"it can't be read: {error.strerror or error}")


def _paired(file: File, part: str, headers: dict[str, tuple[File, str]]) -> File:
    names = [name for name, (_, other) in headers.items() if other == part] or headers
    partners = tuple(headers[name][0] for name in sorted(names))
    signatures = [each.signature or "" for each in (file, *partners)]
    return replace(file, partners=partners, signature=_combined(signatures) if all(signatures) else None)


def _combined(tokens: list[str]) -> str:
    return tokens[0] if len(tokens) == 1 else hashlib.sha256("\n".join(tokens).encode()).hexdigest()


def _matches(root: Path, declared: str) -> Iterator[tuple[File, str]]:
    """Each file that fits the pattern, with the part of its name that the wildcards matched."""
    pattern, origin = expanded(root, declared), (str(root), declared)
    folder = folder_of(pattern)
    glob = pattern.removeprefix(folder)
    fits = re.compile(re.sub(r"\*\*/?|\[[^]]+]|.", _translate, glob), re.IGNORECASE | re.DOTALL).fullmatch
    depth = None if "**" in glob else glob.count("/") + 1
    try:
        for path, info in _objects(root, folder, depth) if "://" in folder else _walk(root / folder, depth):
            hidden = "/." in f"/{path}" and "/." not in f"/{glob}"
            if (match := fits(path)) and not hidden and not _NOT_DATA.search(path.rpartition("/")[2]):
                file = (
                    _remote_file(folder + path, info) if "://" in folder else _local_file(folder + path, info)
                )
                file = replace(file, origin=origin) if "://" in folder else file
                yield file, _EXTENSIONS.sub("", "".join(match.groups()).lower()).strip("_-. ")
    except OSError as error:
        kind = TransientError if isinstance(error, ConnectionError | TimeoutError) else StarloadError
        raise kind(f"{public(pattern)} can't be listed: {error}") from error


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("[") and len(token) > 1:
        return "(" + token.replace("[!", "[^", 1) + ")"
    return _WILDCARDS.get(token) or re.escape(token)


def _walk(folder: Path, depth: int | None) -> Iterator[tuple[str, Any]]:
    for entry in list(os.scandir(folder.absolute())) if folder.is_dir() else ():
        if entry.is_file():
            yield entry.name, entry
        elif depth != 1 and entry.is_dir(follow_symlinks=depth is not None):
            for path, inner in _walk(Path(entry), depth and depth - 1):
                yield f"{entry.name}/{path}", inner


def _local_file(name: str, entry: os.DirEntry[str]) -> File:
    stat = entry.stat()
    token = _local_token(stat)
    # A name that isn't UTF-8 could be neither stored nor shown.
    name = os.fsencode(name).decode(errors="backslashreplace")
    file = File(name, entry.path, stat.st_size, token, stamp=token)
    if not any(map(_within_a_tick, (stat.st_mtime_ns, stat.st_ctime_ns))):
        return file
    try:
        return replace(file, signature=None, stamp=f"{token}\n{digest(file)}")
    except RefusedFileError:  # Opening it will refuse this one file, and spare the others.
        return replace(file, signature=None)


def _local_token(stat: os.stat_result) -> str:
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def _within_a_tick(moment: int) -> bool:
    """Whether another write could still leave this time as it is. FAT's clock ticks every two seconds."""
    return abs(time.time_ns() - moment) < (50_000_000 if moment % 10**9 else 2_050_000_000)


def _objects(root: Path, folder: str, depth: int | None) -> Iterator[tuple[str, Any]]:
    system, base = filesystem(root, folder)
    system.invalidate_cache()
    # Without a depth, an object store lists a whole prefix at once instead of folder by folder.
    with reaching():
        found = system.find(base, maxdepth=1 if depth == 1 else None, detail=True)
    for path, info in found.items():
        if info["type"] == "file" and not path.endswith("/"):
            yield path.removeprefix(base).lstrip("/"), info


def _remote_file(url: str, info: dict[str, Any]) -> File:
    token = _remote_token(info)
    return File(public(url), public(url), info["size"], token if ":" in token else None, stamp=token)


def _remote_token(info: dict[str, Any]) -> str:
    marks = [info[key] for key in ("ETag", "etag", "mtime", "created") if info.get(key)]
    marks = [mark.timestamp() if hasattr(mark, "timestamp") else mark for mark in marks]
    return ":".join(map(str, [info["size"], *marks[:2]]))
