"""Let a worker read a file that only the client can see, one block at a time.

The worker publishes a request as a cluster event. The client, subscribed since it sent the graph, reads
the block and delivers it to that worker.
"""

import sys
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from numpy.typing import NDArray

Box = Sequence[tuple[int, int]]
Reader = Callable[[str, Box], NDArray[Any]]

PATIENCE = 300.0
"""Seconds that a worker waits for one block."""

_requests: dict[str, Future[NDArray[Any]]] = {}  # on a worker
_answering = ThreadPoolExecutor(4, "cubelike-relay")  # a handler must not block the client's event loop


def serve(topic: str, read: Reader) -> bool:
    """Answer requests on `topic` through the current client, and say whether there is one."""
    try:
        client = sys.modules["distributed"].Client.current()
    except (KeyError, ValueError):
        return False
    if client.asynchronous or client.status != "running":
        return False
    client.subscribe_topic(topic, partial(_answering.submit, partial(_answer, client, read)))
    return True


def _answer(client: Any, read: Reader, event: tuple[float, dict[str, Any]]) -> None:
    _, message = event
    try:
        reply: Any = read(message["variable"], message["box"])
    except Exception as error:  # raised again in the task that asked
        reply = error
    client.run(_deliver, message["id"], reply, workers=[message["address"]])


def on_worker() -> bool:
    """Say whether this thread runs a task of a cluster."""
    try:
        return bool(sys.modules["distributed"].get_worker())
    except (KeyError, ValueError):
        return False


def request(topic: str, variable: str, box: Box, path: str) -> NDArray[Any]:
    """Ask the client for part of a variable, and wait for it."""
    worker = sys.modules["distributed"].get_worker()
    reply = _requests[request_id := uuid.uuid4().hex] = Future()
    try:
        worker.log_event(
            topic, {"id": request_id, "address": worker.address, "variable": variable, "box": box}
        )
        return reply.result(PATIENCE)
    except TimeoutError:
        raise OSError(
            f"a worker cannot see {path}, and the client that opened it did not send it; "
            "keep that client open, or put the file on a shared disk"
        ) from None
    finally:
        _requests.pop(request_id, None)


def _deliver(request_id: str, reply: Any) -> None:
    if (waiting := _requests.pop(request_id, None)) is not None:
        (waiting.set_exception if isinstance(reply, Exception) else waiting.set_result)(reply)
