"""The one migration of a workspace from format 1, which the first release wrote."""

from pathlib import Path


def migrate(workspace: Path) -> None:
    """Bring `workspace` to today's format. The index is still read in format 1."""
