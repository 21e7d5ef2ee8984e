"""Named arrays as one NumPy archive, which holds no pickle."""

import io

import numpy as np

from foldwise.core.arrays import Arrays


def archive(arrays: Arrays, *, compressed: bool = False) -> bytes:
    """The bytes of an `.npz` file."""
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_archive(content: bytes) -> Arrays:
    """The arrays of an `.npz` file. Its checksums make a damaged one raise."""
    with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)
