"""Vega, Vega-Lite and Vega-Embed as one script."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path


def _digest(script: bytes) -> bytes:
    return hashlib.sha256(script).hexdigest().encode()


def _cache_file() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (never raises)
    return folder / "foldwise" / f"vega-{version('vl-convert-python')}.js"


@cache
def vega_script() -> str:
    """Bundling takes seconds, so the script is kept in the user's cache folder, under a checksum, where that can be."""
    kept = _cache_file()
    with suppress(OSError):
        checksum, _, script = kept.read_bytes().partition(b"\n")
        if checksum == _digest(script):
            return script.decode()

    import vl_convert

    script = vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(_digest(script) + b"\n" + script)
    return script.decode()
