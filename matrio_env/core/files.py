"""Writing files whole or not at all, reading those of a bounded size, and locking folders."""

import errno
import io
import json
import logging
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from matrio_env.core.errors import InputError

PathLike = str | os.PathLike[str]
_LOCK, _PENDING = ".lock", ".matrio-pending"
_LOG = logging.getLogger("matrio_env")
_LOCKED_FOLDERS: set[Path] = set()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error.

    A pipe or a device stays what it is, and is sent the whole content then.

    Windows cannot replace a file that another program has open. In a `locked` folder the new
    content then waits beside it. Elsewhere it is kept in a file that the error names.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part") if target.name else target
    try:
        if _is_stream(path):
            content = io.BytesIO()
            yield content
            Path(path).write_bytes(content.getvalue())
            return
        with draft.open("xb") as file:
            if target.is_file():
                # Some file systems have no permissions to keep.
                with suppress(OSError):
                    shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.parent in _LOCKED_FOLDERS and not target.is_dir():
            draft.replace(f"{target}{_PENDING}")
            _put_in_place(target.parent)
            return
        try:
            draft.replace(target)
        except PermissionError:
            kept = draft.rename(draft.with_name(f"unsaved-{draft.stem[1:9]}{target.suffix}"))
            reason = f"It is open elsewhere, or protected. The new content is in {kept}"
            raise PermissionError(errno.EACCES, reason) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.is_file():
            draft.unlink()


def _put_in_place(folder: Path) -> list[Path]:
    """Returns the pending files that must wait longer."""
    for pending in folder.glob(f"*{_PENDING}"):
        with suppress(PermissionError):
            pending.replace(pending.with_suffix(""))
    return list(folder.glob(f"*{_PENDING}"))


def _finish_pending(folder: Path) -> None:
    if _put_in_place(folder):
        # Virus scanners and indexers hold a new file for a moment.
        time.sleep(0.5)
    for pending in _put_in_place(folder):
        try:
            # Most readers allow this. If it is cut short, the pending file is still whole.
            shutil.copyfile(pending, pending.with_suffix(""))
            pending.unlink()
        except PermissionError:
            _LOG.warning(
                "%s is open elsewhere, so its new content is in %s. Close it, and resume.",
                pending.with_suffix(""),
                pending.name,
            )


def newest(path: Path) -> Path:
    """`path`, or the file that is waiting to replace it."""
    pending = path.with_name(path.name + _PENDING)
    return pending if pending.is_file() else path


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left. Nobody else may be writing in the folder."""
    for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
        draft.unlink()


def _is_stream(path: PathLike) -> bool:
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


@contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Hold a folder against other runs until the block ends, or the process does.

    A folder that is made for this is removed again if nothing was put in it.
    """
    from filelock import FileLock, Timeout

    path = Path(folder).resolve()
    made = [each for each in (path, *path.parents) if not each.exists()]
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is using {folder}. Wait, or choose another folder."
        ) from None
    with held:
        _LOCKED_FOLDERS.add(path)
        try:
            _finish_pending(path)
            yield
        finally:
            _LOCKED_FOLDERS.remove(path)
            _finish_pending(path)
            with suppress(OSError):
                if made and [each.name for each in path.iterdir()] == [_LOCK]:
                    (path / _LOCK).unlink()
                    for each in made:
                        each.rmdir()


def read_text(path: PathLike, max_bytes: int) -> str:
    """A UTF-8 or UTF-16 file, without its byte-order mark, and with \\n for every line end."""
    with Path(path).open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(
            f"{path} is larger than the {max_bytes:,} bytes that such a file may take."
        )
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: see byte {error.start + 1}.") from None


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Fail now, rather than after the work whose result is to go in `path`."""
    if _is_stream(path):
        return
    target = Path(path).resolve()
    for source in inputs if target.exists() else ():
        if os.path.exists(source) and target.samefile(source):  # noqa: PTH110
            raise InputError(
                f"{path} is an input of this command, and would be lost. Name another."
            )
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is missing or read-only.")


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
