"""Where a command computes: on this machine's threads, on local processes or on a cluster."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from cubelike.cli.output import note

MAX_WORKERS = 1024
CONNECT_PATIENCE = 10.0  # seconds
_LOOPBACK = "127.0.0.1"
_PANEL = "Where to compute (by default, a thread for each core)"


@dataclass(frozen=True)
class SchedulerOptions:
    """The options that choose a dask scheduler."""

    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Join a running dask cluster.", rich_help_panel=_PANEL),
    ] = None
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Start N worker processes on this machine.", rich_help_panel=_PANEL),
    ] = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Make the chosen cluster dask's default, for the length of the block."""
        if self.scheduler is None and self.workers is None:
            import dask.threaded

            # Unless given a function, dask imports `distributed` to look for a client, which is slow.
            with dask.config.set(scheduler=dask.config.get("scheduler", None) or dask.threaded.get):
                yield
            return
        if self.scheduler is not None and self.workers is not None:
            raise ValueError("--scheduler joins a cluster and --workers starts one; give only one of them")
        import distributed

        with ExitStack() as stack:
            address = self.scheduler if self.workers is None else stack.enter_context(_start(self.workers))
            client = stack.enter_context(_join(address))
            if self.workers is not None:
                client.run(_ignore_ctrl_c)
            elif not client.nthreads():
                note("The cluster has no workers yet; waiting for them")
            try:
                yield
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise OSError(
                    f"the cluster lost the computation; check its logs and run again. {error}"
                ) from None


def _start(workers: int) -> Any:
    from distributed import LocalCluster

    if not 1 <= workers <= MAX_WORKERS:
        raise ValueError(f"--workers is {workers}; give from 1 to {MAX_WORKERS}, usually one for each core")
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",  # its HTTP server would listen on every interface
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def _ignore_ctrl_c() -> None:
    """A terminal interrupts the workers too, and each would print a traceback. This process stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _join(address: Any) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_PATIENCE)
    except (OSError, ValueError) as error:
        raise OSError(
            f"no dask scheduler answers at {address!r} ({error}); give the address that it printed, "
            "as in tcp://HOST:8786"
        ) from None
