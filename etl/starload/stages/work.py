"""The folder through which stages hand over. It can be any fsspec URL."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel

from starload.extract.remote import filesystem
from starload.project import Project
from starload.settings import setting

M = TypeVar("M", bound=BaseModel)
_SERIAL = pa.ipc.IpcReadOptions(use_threads=False)


class Work:
    """Tables are Arrow files, which cost next to nothing to write and to read in slices."""

    def __init__(self, url: str, root: Path) -> None:
        self._system, self._folder = filesystem(root, url)

    def reset(self) -> None:
        self.remove()
        self._system.makedirs(self._folder, exist_ok=True)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self._system.rm(self._folder, recursive=True)

    def discard(self, names: Iterable[str]) -> None:
        if paths := [self._path(name) for name in names]:
            self._system.rm(paths)

    def save(self, name: str, note: BaseModel) -> None:
        self._system.pipe_file(f"{self._folder}/{name}.json", note.model_dump_json().encode())

    def recall(self, name: str, kind: type[M]) -> M:
        return kind.model_validate_json(self._system.cat_file(f"{self._folder}/{name}.json"))

    def write(self, name: str, table: pa.Table, ends: Iterable[int] | None = None) -> None:
        """`ends` cut the table into slices that can be read on their own."""
        pieces = [table]
        if ends is not None:
            rows = table.combine_chunks()  # So that each slice is one batch.
            pieces = [rows[start:end] for start, end in pairwise([0, *ends])]
        with (
            self._system.open(self._path(name), "wb") as file,
            # A slice's columns are small, and the system takes them twice as fast in large pieces.
            pa.output_stream(file, buffer_size=1 << 18) as buffered,
            pa.ipc.new_file(buffered, table.schema) as writer,
        ):
            for piece in pieces:
                writer.write_table(piece)

    def read(self, name: str) -> pa.Table:
        with self._system.open(self._path(name), "rb") as file:
            return pa.ipc.open_file(file, options=_SERIAL).read_all()

    def slices(self, name: str, numbers: list[int]) -> list[pa.Table]:
        """A local file is mapped, so that only the rows in use are read. An object store mustn't read ahead."""
        path, is_local = self._path(name), isinstance(self._system, LocalFileSystem)
        with pa.memory_map(path) if is_local else self._system.open(path, "rb", cache_type="none") as file:
            reader = pa.ipc.open_file(file, options=_SERIAL)
            return [pa.Table.from_batches([reader.get_batch(number)]) for number in numbers]

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}.arrow"


def work_of(project: Project, name: str = "", is_shared: bool = True) -> Work:
    """A folder of the project's own. What other machines must reach goes under `STARLOAD_WORK_URL`."""
    base = (is_shared and setting(project.root, "STARLOAD_WORK_URL")) or ".starload"
    return Work(f"{base.rstrip('/')}/work-{project.warehouse.name}/{name}", project.root)
