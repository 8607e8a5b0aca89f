"""Work that is done on other threads while the caller is busy with the last result."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice, repeat
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def map_ahead(
    task: Callable[[T], R], items: Iterable[T], threads: int, spare: int = 0
) -> Iterator[Iterator[R]]:
    """Starts at once, and gives the results in order. At most `threads + spare` of them wait in memory."""

    def results() -> Iterator[R]:
        while coming:
            result = coming.popleft().result()
            coming.extend(islice(submitted, 1))
            yield result

    pool = ThreadPoolExecutor(threads, "starload")
    try:
        submitted = (pool.submit(task, item) for item in items)
        coming = deque(islice(submitted, threads + spare))
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items, each made while the one before it is in use."""
    with closing(items), map_ahead(lambda rest: next(rest, None), repeat(items), 1) as made:
        while (item := next(made)) is not None:
            yield item
