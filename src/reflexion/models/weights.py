"""Getting a local model's GGUF file: downloaded once, whole or not at all."""

import os
import re
import shutil
import sys
from pathlib import Path

from reflexion import folders
from reflexion.core.errors import InputError, ModelError, ReflexionError, describe, missing_extra
from reflexion.core.text import shorten

DEFAULT = "ibm-granite/granite-3.3-2b-instruct"

_QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")


def is_file(source: str) -> bool:
    return source.lower().endswith(".gguf")


def check_source(source: str) -> None:
    if not is_file(source):
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
            raise InputError(f'no model "local:{source}"; write local, local:OWNER/REPOSITORY or local:FILE.gguf')
        return
    try:
        with Path(source).expanduser().open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{source} is not a GGUF model file; download it again")
    except OSError as error:
        raise InputError(f"the model file {source} cannot be read: {error.strerror}") from None


def cached_path(repository: str) -> Path:
    return folders.downloads() / "models" / f"{repository.replace('/', '--')}.gguf"


def fetch(source: str) -> Path:
    """The GGUF file for `source`. It gets its final name only when complete, and one process at a time makes it."""
    if is_file(source):
        return Path(source).expanduser().resolve()
    path = cached_path(source)
    if path.exists():
        return path
    try:
        from filelock import FileLock

        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _install(source, path)
    except ReflexionError:
        raise
    except ImportError as error:
        raise missing_extra("the local model", "local") from error
    except Exception as error:  # the hub's client, the network and the disk each have errors of their own
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise InputError(
                f'no model "{source}" is open to you on Hugging Face; check the name, or set HF_TOKEN'
            ) from error
        cause = shorten(describe(error), 200)
        raise ModelError(
            f"{source} could not be downloaded ({cause}); check the network and disk, and run again"
        ) from error
    return path


def _install(repository: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download, list_repo_files

    from reflexion.models import convert

    work = path.with_suffix(".partial")
    shutil.rmtree(work, ignore_errors=True)  # left by a run that was killed

    def download(name: str) -> Path:
        return Path(hf_hub_download(repository, name, local_dir=work, tqdm_class=convert.Bar))

    try:
        names = list_repo_files(repository)
        print(f"Downloading {repository}, once, to {path.parent}", file=sys.stderr)
        ready = _pick_gguf(names)
        if ready:
            made = download(ready)
        else:
            made = work / "model.gguf"
            convert.to_gguf(repository, names, download, made)
        with made.open("rb+") as file:
            os.fsync(file.fileno())
        made.replace(path)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _pick_gguf(names: list[str]) -> str | None:
    whole = [name for name in names if is_file(name) and not re.search(r"mmproj|-\d{5}-of-", name)]
    preferred = (name for kind in _QUANTISATIONS for name in whole if kind in name.lower())
    return next(preferred, min(whole, default=None))
