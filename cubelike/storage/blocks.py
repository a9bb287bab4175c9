"""Compute the blocks of dask arrays and hand each to this process, in bounded memory on any scheduler."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import dask.multiprocessing
import dask.threaded
from dask.base import get_scheduler
from dask.core import get_deps
from dask.highlevelgraph import HighLevelGraph
from dask.typing import Key
from numpy.typing import NDArray

Receiver = Callable[[Key, NDArray[Any]], None]


def active_client() -> Any:
    """Return the `distributed.Client` that dask would compute with, or None, without importing it."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def compute_blocks(arrays: Sequence[da.Array], keys: list[Key], receive: Receiver) -> None:
    """Compute the blocks `keys` of `arrays`, and call `receive(key, block)` here as each one ends.

    Work that blocks share is done once. `receive` may be called from several threads.
    """
    merged = HighLevelGraph.merge(*(array.dask for array in arrays))
    graph = dict(da.Array.__dask_optimize__(merged, keys))
    if (client := active_client()) is not None:
        _on_cluster(client, graph, keys, receive)
        return
    get = get_scheduler(collections=arrays)
    if get is None or get is dask.multiprocessing.get:  # a task in another process could not call `receive`
        get = dask.threaded.get
    name = f"receive-{uuid.uuid4().hex}"
    deliveries = {(name, number): (partial(receive, key), key) for number, key in enumerate(keys)}
    get(graph | deliveries, list(deliveries))


def _on_cluster(client: Any, graph: dict[Key, Any], keys: list[Key], receive: Receiver) -> None:
    """Keep the workers at most two batches ahead, or a slow disk would leave the whole array on them."""
    from distributed import as_completed

    feeder = _Feeder(client, graph, keys)
    running = as_completed()
    try:
        while feeder.waiting or not running.is_empty():
            batch = max(4, 2 * sum(client.nthreads().values()))  # a cluster may grow
            while feeder.waiting and running.count() <= batch:
                running.update(feeder.submit(batch))
            while running.count() > (batch if feeder.waiting else 0):
                future = next(running)
                receive(future.key, future.result())
                feeder.received(future.key)
    finally:
        for future in feeder.futures.values():
            future.release()


class _Feeder:
    """Sends a graph to a cluster piece by piece, holding on to the results that later pieces need."""

    def __init__(self, client: Any, graph: dict[Key, Any], keys: list[Key]) -> None:
        self.client, self.unsent = client, graph
        self.needs, self.unsent_users = get_deps(graph)
        self.waiting = deque(keys)
        self.unreceived = set(keys)
        self.futures: dict[Key, Any] = {}

    def submit(self, count: int) -> list[Any]:
        """Send the next `count` blocks, and return their futures."""
        keys = [self.waiting.popleft() for _ in range(min(count, len(self.waiting)))]
        piece = self._take(keys)
        held = [key for key in {*piece, *keys} if self._needed(key) and key not in self.futures]
        if held:
            self.futures.update(zip(held, self.client.get(piece, held, sync=False), strict=True))
        self._release(list(self.futures))
        return [self.futures[key] for key in keys]

    def received(self, key: Key) -> None:
        """Let the cluster forget a block."""
        self.unreceived.remove(key)
        self._release([key])

    def _take(self, keys: list[Key]) -> dict[Key, Any]:
        """Remove from the unsent graph these blocks' tasks, and all the unsent tasks that they need."""
        piece, stack = {}, list(keys)
        while stack:
            if (key := stack.pop()) in self.unsent:
                piece[key] = self.unsent.pop(key)
                for needed in self.needs[key]:
                    self.unsent_users[needed].discard(key)
                    stack.append(needed)
        return piece

    def _needed(self, key: Key) -> bool:
        return key in self.unreceived or bool(self.unsent_users.get(key))

    def _release(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if not self._needed(key):
                self.futures.pop(key).release()
