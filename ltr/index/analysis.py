"""A stream of question batches to segments, on all workers, skipping those already written."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.keys import hash_strings
from ltr.index.layout import Layout
from ltr.index.segment import Job, Segment, job_for, write_segment
from ltr.parallel import map_tasks
from ltr.progress import log, progress
from ltr.storage import Array
from ltr.text.analyser import AnalyserSettings

_BATCHES_FOR_THREADS = 2  # Up to this, starting processes would cost more than it saves.


def write_segments(
    layout: Layout,
    settings: AnalyserSettings,
    batches: Iterable[pd.DataFrame],
    scheduler: str | None = None,
) -> list[str]:
    """The names of the batches' segments. Of the rows with one id, the first is the question."""
    names: list[str] = []
    reused = 0

    def unwritten() -> Iterator[Job]:
        nonlocal reused
        for job in _jobs(layout, settings, batches):
            names.append(job.name)
            if _is_whole(layout, job.name):
                reused += job.size
            else:
                yield job

    jobs = unwritten()
    first = list(islice(jobs, _BATCHES_FOR_THREADS + 1))
    processes = len(first) > _BATCHES_FOR_THREADS
    with progress("Questions analysed") as advance:
        for size in map_tasks(
            write_segment, chain(first, jobs), scheduler=scheduler, processes=processes
        ):
            advance(size)
    if scheduler and not all(layout.segment(name).exists() for name in names):
        raise InputError(
            f"{layout.folder}: the Dask workers wrote to another disk; put the workspace in a "
            "folder that every machine has under the same path"
        )
    if reused:
        log.info("%s questions were already analysed.", f"{reused:,}")
    return names


def _jobs(
    layout: Layout, settings: AnalyserSettings, batches: Iterable[pd.DataFrame]
) -> Iterator[Job]:
    seen = _SeenKeys()
    for batch in batches:
        is_new = seen.add(hash_strings(batch["question_id"]))
        listings = batch if "query_id" in batch else None
        if is_new.any() or (len(batch) and listings is not None):
            yield job_for(layout, settings, batch if is_new.all() else batch[is_new], listings)


class _SeenKeys:
    """A set at eight bytes a key: sorted runs, merged whenever two are of like size."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, keys: Array) -> Array:
        """Add `keys`, and say which of them come for the first time."""
        new, positions = np.unique(keys, return_index=True)
        for run in self._runs:
            unseen = run[np.minimum(np.searchsorted(run, new), len(run) - 1)] != new
            new, positions = new[unseen], positions[unseen]
        while self._runs and len(self._runs[-1]) <= 2 * len(new):
            new = np.sort(np.concatenate([self._runs.pop(), new]))
        if len(new):
            self._runs.append(new)
        is_new = np.zeros(len(keys), np.bool_)
        is_new[positions] = True
        return is_new


def _is_whole(layout: Layout, name: str) -> bool:
    try:
        Segment(layout.segment(name))
    except InputError:
        return False
    return True
