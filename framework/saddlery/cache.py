"""The user's own folders for what is slow to make and safe to lose."""

import logging
import os
from functools import cache
from pathlib import Path

import platformdirs

SETTING = "SADDLERY_CACHE"
UNUSABLE = OSError, RuntimeError
"""The second is for a user with no home."""


@cache
def _complain(folder: Path) -> None:
    logging.getLogger("saddlery").warning("%s is not used, as others have access to it. Delete it.", folder)


def private_folder(name: str) -> Path:
    """It raises one of `UNUSABLE` unless this user alone can write there, since whoever can may run code as them."""
    folder = Path(os.environ.get(SETTING) or platformdirs.user_cache_dir("saddlery", False), name).expanduser()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o077):  # not on Windows
        _complain(folder)
        raise PermissionError(folder)
    return folder.absolute()
