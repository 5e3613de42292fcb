"""`find` is in `ltr.index.keys`."""

from ltr.index.keys import find

__all__ = ["find"]
