"""Provides each request with the latest committed snapshot of the served directory."""

import copy
import gc
import os
import threading
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
import xxhash
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from textsom.analysis.dataset import Map
from textsom.errors import InputError
from textsom.loader import open_directory
from textsom.storage.group_store import GROUP_STORE_FILE
from textsom.storage.reader import MANIFEST_FILE
lazy from textsom.collection.facade import Collection
lazy from textsom.retrieval.synonyms import load_synonyms
lazy from textsom.survey.study import Study


class StaleSelectionError(InputError):
    """A request names topics or nodes of a map revision that has been replaced."""


class SourceProvider:
    """Holds the open collection or study, and reopens it after a commit. Thread-safe."""

    def __init__(
        self, directory: str | os.PathLike[str], synonyms: str | os.PathLike[str] | None = None
    ) -> None:
        self._source = open_directory(directory)
        self.synonyms = synonyms
        if synonyms is not None:
            load_synonyms(synonyms)  # report an invalid file at start-up
        self._lock = threading.Lock()

    def get_source(self) -> Collection | Study:
        """Return the latest snapshot. A copy is refreshed, so running requests keep theirs."""
        with self._lock:
            refreshed = copy.copy(self._source)
            if refreshed.refresh():
                self._source = refreshed
                # Snapshots are reference cycles that retain tables and map deleted files. A
                # server allocates too few objects to trigger a full collection in time.
                gc.collect()
            return self._source

    def copy_source(self) -> Collection | Study:
        """Return a private copy of the latest snapshot, for an edit, which refreshes it."""
        return copy.copy(self.get_source())

    def read_revision(self) -> str:
        """Return a token that changes when the manifest or group store is replaced."""
        paths = (self._source.directory / name for name in (MANIFEST_FILE, GROUP_STORE_FILE))
        stats = [path.stat() for path in paths if path.exists()]
        return "-".join(f"{stat.st_mtime_ns:x}.{stat.st_ino:x}" for stat in stats)


async def _get_provider(request: Request) -> SourceProvider:
    return request.app.state.provider


ProviderDependency = Annotated[SourceProvider, Depends(_get_provider)]


def run_in_worker_thread[**P, T](endpoint: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """Run `endpoint` in one thread pool call; FastAPI uses two for a synchronous endpoint."""

    @wraps(endpoint)
    async def run_endpoint(*arguments: P.args, **options: P.kwargs) -> T:
        return await run_in_threadpool(endpoint, *arguments, **options)

    return run_endpoint


def cache_per_object[T](function: Callable[..., T]) -> Callable[..., T]:
    """Memoize `function` for the lifetime of its first argument.

    That argument is held weakly, so a result must not reference it.
    """
    caches: WeakKeyDictionary[Any, dict[Any, T]] = WeakKeyDictionary()

    @wraps(function)
    def get_cached(owner: Any, *arguments: Any) -> T:
        owner_cache = caches.setdefault(owner, {})
        if arguments not in owner_cache:
            owner_cache[arguments] = function(owner, *arguments)
        return owner_cache[arguments]

    return get_cached


@cache_per_object
def compute_map_revision(target_map: Map) -> str:
    """Return a digest of what node and topic numbers mean. Adding rows does not change it."""
    digest = xxhash.xxh3_64(
        np.ascontiguousarray(target_map.tree.get_prototypes(target_map.depth)).data
    )
    digest.update(target_map.node_topics.astype(np.int64).data)
    digest.update(np.array(target_map.topic_tree.leaves, np.int64).data)
    return digest.hexdigest()


def check_map_revision(target_map: Map, revision: str | None) -> None:
    """Raise `StaleSelectionError` if `revision` is set and is not that of `target_map`."""
    if revision not in (None, compute_map_revision(target_map)):
        raise StaleSelectionError(
            f"The map {target_map.name!r} has changed since this selection was made, so its "
            "topics and nodes contain other rows. Select again."
        )
