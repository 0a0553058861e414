"""A playbook's vectors, kept among the downloads so that a new process need not make them again."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from reflexion import folders
from reflexion.core.values import Example
from reflexion.memory.examples.likeness import Likeness
from reflexion.memory.examples.pool import ExamplePool
from reflexion.memory.vectors import Matrix

_BATCH = 256
_WORTH_KEEPING = 50  # examples


def pool_of(
    examples: Sequence[Example], likeness: Likeness, on_progress: Callable[[int, int], object] | None = None
) -> ExamplePool:
    """Return the examples as a pool, and embed those whose vectors are not cached.

    `on_progress` is called with the number of vectors made so far and the number that were missing.
    """
    keys = [_key(example.prompt) for example in examples]
    # The lowest key names the file, so that a playbook finds it after it was moved, and after nearly any edit.
    path = folders.downloads() / "vectors" / f"{likeness.key}-{min(keys):016x}.npz"
    known = _load(path)
    missing = [(key, example.prompt) for key, example in zip(keys, examples, strict=True) if key not in known]
    try:
        for start in range(0, len(missing), _BATCH):
            batch = dict(missing[start : start + _BATCH])
            known.update(zip(batch, likeness.vectors(list(batch.values())), strict=True))
            if on_progress:
                on_progress(min(start + _BATCH, len(missing)), len(missing))
    finally:  # what was made before an interruption is kept too
        if missing and len(known) >= _WORTH_KEEPING:
            _save(path, {key: known[key] for key in keys if key in known})
    return ExamplePool(examples, np.array([known[key] for key in keys]), likeness)


def _key(prompt: str) -> int:
    return int.from_bytes(hashlib.sha256(prompt.encode(errors="replace")).digest()[:8])


def _load(path: Path) -> dict[int, Matrix]:
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        stored = np.load(file)
        return dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
    return {}


def _save(path: Path, vectors: dict[int, Matrix]) -> None:
    """Write the cache atomically. A failure is ignored, and each process then makes its own vectors."""
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as work:
            draft = Path(work, path.name)
            np.savez(draft, keys=np.array(list(vectors), dtype=np.uint64), vectors=np.array(list(vectors.values())))
            draft.replace(path)
