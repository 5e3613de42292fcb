"""The one migration of a workspace, from the formats 1 and 2 of the releases 0.1 and 0.2.

The stored text is analysed again, so the data files are not needed. A marker file stays until all
is done, so the next command carries on after a crash or a full disk.
"""

from contextlib import suppress
from pathlib import Path

from ltr.errors import DamagedError, InputError
from ltr.progress import log
from ltr.storage import discard, old_manifest
from ltr.workspace_options import Options


def migrate(workspace: Path) -> None:
    """Bring `workspace` to today's format. This costs next to nothing if it is there already."""
    index, old = workspace / "index", workspace / "index.format-1"
    options, models = workspace / "workspace.json", workspace / "models"
    manifest, marker = index / "manifest.json", workspace / "migration.unfinished"

    def is_unfinished() -> bool:
        is_first = any(map(old_manifest, (manifest, options, *models.glob("*.json"))))
        return bool(is_first or old_manifest(manifest, 2) or old.exists() or marker.exists())

    if not is_unfinished():
        return
    from filelock import FileLock

    from ltr.index.writing.upgrade import from_format_1, from_format_2
    from ltr.learn.models.upgrade import upgrade_models

    try:
        with FileLock(workspace / "migration.lock"):
            if not is_unfinished():  # Another process has done it meanwhile.
                return
            marker.touch()
            if old_manifest(manifest):
                discard(old)
                index.rename(old)
            if old_manifest(manifest, 2) or (old.exists() and not manifest.exists()):
                log.info("%s is from an earlier version of ltr, and is upgraded once.", workspace)
                from_format_2(index) if manifest.exists() else from_format_1(old, index)
            upgrade_models(models, index)
            if old_manifest(options) or old_manifest(options, 2):
                with suppress(DamagedError):  # `ltr index` repairs them from their spare copy.
                    Options.load(workspace).save(workspace)
            discard(old)
            marker.unlink()
    except PermissionError as error:
        raise InputError(
            f"{workspace}: an earlier version of ltr wrote this, and it cannot be upgraded while "
            "it is read-only; run one command on a writable copy"
        ) from error
