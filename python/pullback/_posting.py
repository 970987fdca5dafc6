"""Leaving bytes where the workers of an executor can fetch them."""

import importlib
import tempfile
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

Fetch = Callable[[], bytes | None]
"""A small function to send to a worker. It gives the bytes, or None if they are out of reach."""


@contextmanager
def posted(contents: bytes, executor: Executor) -> Iterator[Fetch]:
    """Keep the bytes on Dask's scheduler, which outlives any worker, or else in a private file."""
    name = f"pullback-{uuid.uuid4().hex}"
    client = getattr(executor, "_client", None)
    if client is not None and hasattr(client, "publish_dataset"):
        client.publish_dataset(contents, name=name)
        try:
            yield partial(_from_scheduler, name)
        finally:
            client.unpublish_dataset(name)
    else:
        with tempfile.TemporaryDirectory(prefix="pullback-") as folder:
            path = Path(folder, name)
            path.write_bytes(contents)
            yield partial(_from_file, str(path))


def _from_scheduler(name: str) -> bytes:
    return bytes(importlib.import_module("distributed").get_client().get_dataset(name))


def _from_file(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except OSError:
        return None
