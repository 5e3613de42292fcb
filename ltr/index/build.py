"""Building and updating an index. Whatever happens, the last published one stays usable."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from dataclasses import replace as changed
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ltr.errors import DamagedError, InputError
from ltr.index.analysis import write_segments
from ltr.index.keys import content_name
from ltr.index.layout import FORMAT, Layout, discard, sweep, writing
from ltr.index.merge import merge
from ltr.index.overlay import Overlay, row_digests
from ltr.index.reader import Index, open_index
from ltr.index.segment import FIELDS, QUESTION_SCHEMA, Segment
from ltr.index.source import describe_source, is_untouched, same_content
from ltr.progress import log
from ltr.storage import Arrays, staged_folder, write_manifest
from ltr.text.analyser import AnalyserSettings, analyser_for, dictionary_version, language_of

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder

Prepare = Callable[[Index], None]

_CHANGES_LOST = "The index was damaged; repeat any --add and --remove once it is rebuilt."


def build_index(
    data: "DataFolder",
    folder: Path | str,
    settings: AnalyserSettings,
    *,
    scheduler: str | None = None,
    replace: bool = False,
    prepare: Prepare | None = None,
) -> Index:
    """Index `data`, reusing what is already analysed and keeping changes made by hand.

    `prepare` runs on the new generation before it is published.
    """
    layout = Layout(Path(folder).resolve())
    with writing(layout):
        previous = _previous_manifest(layout)
        source = describe_source(data)
        batches = (batch for batch in data.question_batches() if len(batch))
        first = next(batches, None)
        if first is None:
            raise InputError(f"{data.path}: there are no questions to index; check the files")
        if settings.language is None:
            settings = changed(settings, language=_language_of(first, settings))
        analyser_for(settings, layout.dictionaries)  # Compiled here, not once per worker.
        segments = write_segments(layout, settings, chain([first], batches), scheduler)
        manifest = {
            "settings": asdict(settings),
            "dictionary": dictionary_version(str(settings.language)),
            "source": source,
            "data_segments": segments,
        }
        overlay = _carried_over(layout, previous, manifest) if previous else Overlay()
        return _publish(layout, manifest, overlay, prepare)


def update_index(
    folder: Path | str,
    *,
    add: Iterable[pd.DataFrame] = (),
    remove: Sequence[str] = (),
    prepare: Prepare | None = None,
) -> Index:
    """Remove these ids, then add or replace these questions. Only they are analysed."""
    layout = Layout(Path(folder).resolve())
    with writing(layout):
        index = open_index(layout.folder)
        manifest = layout.read_manifest()
        overlay = Overlay.read(layout.generation(index.generation))
        known = dict(zip(remove, index.docs_of(remove) >= 0, strict=True))
        removed = [question_id for question_id in known if known[question_id]]
        if unknown := [question_id for question_id in known if not known[question_id]]:
            log.warning("Not in the index, so not removed: %s.", _some(unknown))
        for question_id in removed:
            overlay.added.pop(question_id, None)
        added = _add(layout, index.settings, add)
        overlay.added |= added
        overlay.overridden |= row_digests(layout, manifest["data_segments"], [*removed, *added])
        for question_id in removed:
            if not overlay.overridden[question_id] and question_id not in added:
                del overlay.overridden[question_id]  # It was never in the data.
        replaced = int((index.docs_of(list(added)) >= 0).sum())
        del index  # Its hold would keep the old generation on disk.
        updated = _publish(layout, manifest, overlay, prepare)
    log.info("Added %d, replaced %d, removed %d.", len(added) - replaced, replaced, len(removed))
    return updated


def follow_source(index: Index, data: "DataFolder") -> None:
    """Record where matching data is now, so that a moved or touched file is read only once."""
    layout = Layout(index.folder)
    if is_untouched(layout.read_manifest()["source"], data.collection_files()):
        return
    with suppress(InputError, OSError), writing(layout):  # It can wait for a writer, or for ever.
        manifest = layout.read_manifest()
        if same_content(manifest["source"], data):
            source = describe_source(data)
            write_manifest(layout.manifest, FORMAT, manifest | {"source": source})


def _language_of(batch: pd.DataFrame, settings: AnalyserSettings) -> str:
    sample = "".join(text[:200] for name in FIELDS for text in batch[name])
    language = "ja" if settings.user_dictionary else language_of(sample)
    name = {"ja": "Japanese", "en": "English"}[language]
    log.info("Reading the questions as %s; --language chooses otherwise.", name)
    return language


def _add(
    layout: Layout, settings: AnalyserSettings, batches: Iterable[pd.DataFrame]
) -> dict[str, str]:
    """Analyse these questions, and say which segment holds each."""
    names = write_segments(layout, settings, (batch[QUESTION_SCHEMA.names] for batch in batches))
    return {
        question_id: name
        for name in names
        for question_id in Segment(layout.segment(name)).column("question_id").to_pylist()
    }


def _previous_manifest(layout: Layout) -> dict[str, Any] | None:
    if not layout.manifest.exists():
        return None
    try:
        return layout.read_manifest()
    except DamagedError:  # A newer ltr's index, by contrast, is not ours to replace.
        log.warning(_CHANGES_LOST)
        return None


def _carried_over(layout: Layout, previous: dict[str, Any], manifest: dict[str, Any]) -> Overlay:
    """The earlier changes by hand, but for those that the data files have overtaken."""
    old, new = previous["source"], manifest["source"]
    try:
        overlay = Overlay.read(layout.generation(previous["generation"]))
        list(overlay.added_questions(layout))
    except (InputError, FileNotFoundError):
        log.warning(_CHANGES_LOST)
        return Overlay()
    if old["path"] != new["path"] and not _mostly_the_same(layout, previous, manifest):
        log.warning("The index was of %s. It starts afresh from %s.", old["path"], new["path"])
        if overlay.overridden:
            log.warning("That drops the changes by hand to %s.", _some(list(overlay.overridden)))
        return Overlay()

    now = row_digests(layout, manifest["data_segments"], overlay.overridden)
    if overtaken := [key for key, digest in overlay.overridden.items() if digest != now[key]]:
        log.warning(
            "Changed in the data files since --add or --remove, so the files now decide: %s.",
            _some(overtaken),
        )
    for question_id in overtaken:
        del overlay.overridden[question_id]
        overlay.added.pop(question_id, None)
    if any(previous[key] != manifest[key] for key in ("settings", "dictionary")):
        settings = AnalyserSettings(**manifest["settings"])
        overlay.added = _add(layout, settings, overlay.added_questions(layout))
    if overlay.overridden:
        removed = len(overlay.overridden) - len(overlay.added)
        log.info("Kept the changes by hand: %d added, %d removed.", len(overlay.added), removed)
    return overlay


def _mostly_the_same(layout: Layout, previous: dict[str, Any], manifest: dict[str, Any]) -> bool:
    """Whether the data is a later export of the same site: half of a sample of rows is in it."""
    try:
        ids = Segment(layout.segment(previous["data_segments"][0])).column("question_id")
        sample = ids.to_pylist()[:: len(ids) // 200 + 1]
        then, now = (row_digests(layout, m["data_segments"], sample) for m in (previous, manifest))
    except (InputError, FileNotFoundError):
        return bool(previous["source"]["digests"] == manifest["source"]["digests"])
    return 2 * sum(then[key] == now[key] for key in sample) >= len(sample)


def _publish(
    layout: Layout, manifest: dict[str, Any], overlay: Overlay, prepare: Prepare | None
) -> Index:
    # Segment names already cover the text, the settings and the dictionary.
    name = content_name(
        [manifest["data_segments"], overlay.overridden, list(overlay.added.items())]
    )
    manifest = {**manifest, "generation": name}
    generation = layout.generation(name)
    index = None
    with suppress(InputError):
        index = Index(layout.folder, manifest)
    if index is None:
        parts = overlay.parts(layout, manifest["data_segments"])
        if not any(part.questions.any() for part in parts):
            raise InputError("that would remove every question; an index needs at least one")
        with staged_folder(generation) as staging:
            overlay.write(staging)
            settings = AnalyserSettings(**manifest["settings"])
            analyser = analyser_for(settings, layout.dictionaries)
            merge(parts, staging, analyser, _published_arrays(layout, settings))
            discard(generation)  # A damaged copy.
        index = Index(layout.folder, manifest)
    if prepare:
        prepare(index)
    write_manifest(layout.manifest, FORMAT, manifest)
    sweep(layout, name)
    return index


def _published_arrays(layout: Layout, settings: AnalyserSettings) -> Arrays | None:
    with suppress(InputError):
        index = open_index(layout.folder)
        return index.arrays if index.settings == settings else None
    return None


def _some(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'}, such as {ids[0]!r}"


def stored_settings(folder: Path | str) -> AnalyserSettings | None:
    with suppress(InputError):
        return AnalyserSettings(**Layout(Path(folder)).read_manifest()["settings"])
    return None


def is_current(data: "DataFolder | None", folder: Path | str, settings: AnalyserSettings) -> bool:
    layout = Layout(Path(folder))
    if not layout.manifest.exists():
        return False
    manifest = layout.read_manifest()
    language = settings.language or manifest["settings"]["language"]
    return (
        asdict(changed(settings, language=language)) == manifest["settings"]
        and manifest["dictionary"] == dictionary_version(language)
        and (data is None or same_content(manifest["source"], data))
    )
