"""Run a coroutine on its own thread and read what it produces as a plain iterator.

A thread of its own also works in a notebook, where an event loop is already running.
"""

import asyncio
import queue
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

_GRACE_SECONDS = 2.0
_END: Any = object()


def produced_by[T](
    job: Callable[[Callable[[T], None], asyncio.Event], Coroutine[Any, Any, None]],
) -> Iterator[T]:
    """Yield all that `job(deliver, stop)` delivers, and only then raise what it raised.

    On Ctrl-C, `stop` is set and the job has a moment to deliver what is already on its way.
    """
    delivered: queue.SimpleQueue[T] = queue.SimpleQueue()
    loop, stop = asyncio.new_event_loop(), asyncio.Event()
    task = loop.create_task(job(delivered.put, stop))

    def run() -> None:
        try:
            loop.run_until_complete(asyncio.wait([task]))
            loop.run_until_complete(loop.shutdown_asyncgens())
        finally:
            delivered.put(_END)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield from iter(delivered.get, _END)
        task.result()
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(stop.set)
        thread.join(_GRACE_SECONDS)
        while not delivered.empty() and (item := delivered.get()) is not _END:
            yield item
        raise
    finally:
        loop.call_soon_threadsafe(stop.set)
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()
        if not task.cancelled():
            task.exception()  # Marks it as seen, or asyncio would print it.
