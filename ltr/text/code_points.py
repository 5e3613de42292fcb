"""Text as an array, which a kernel can read."""

import numpy as np

from ltr.storage import Array


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def text_of(codes: Array) -> str:
    return str(codes.data, "utf-32-le")
