"""A progress bar on a terminal, for dask's threads and for a cluster alike."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

Update = Callable[[int, int], None]


@contextmanager
def progress_bar(label: str) -> Iterator[Update]:
    """Yield a function of the steps done and in all, which draws a bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def following_dask(label: str) -> Iterator[None]:
    """Show a bar for whatever dask computes in the block."""
    from cubelike.storage.blocks import active_client

    if not sys.stderr.isatty():
        yield
        return
    client = active_client()
    with progress_bar(label) as update, _on_cluster(client, update) if client else _on_threads(update):
        yield


def _on_threads(update: Update) -> AbstractContextManager[Any]:
    from dask.callbacks import Callback

    def count(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
        done = len(state["finished"])
        update(done, done + sum(len(state[stage]) for stage in ("waiting", "ready", "running")))

    return Callback(posttask=count)


def _on_cluster(client: Any, update: Update) -> AbstractContextManager[Any]:
    """Make dask compute through a function that listens to the scheduler's reports of progress."""
    import dask
    from distributed import futures_of
    from distributed.diagnostics.progressbar import ProgressBar

    class Bar(ProgressBar):
        def _draw_bar(self, remaining: int, all: int, **status: Any) -> None:
            update(all - remaining, all)

    def get(graph: Any, keys: Any, **options: Any) -> Any:
        futures = client.get(graph, keys, sync=False, **options)
        client.sync(Bar(futures_of(futures)).listen)
        return client.gather(futures)

    return dask.config.set(scheduler=get)
