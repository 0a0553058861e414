"""Packing a job with the files that it names, and rebuilding it on a worker."""

import base64
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reflexion import jobs
from reflexion.adapters import Shell
from reflexion.batch import fingerprint
from reflexion.batch.work_items import ONLY_ARM
from reflexion.compare.from_job import comparison_of
from reflexion.core.errors import InputError
from reflexion.jobs import Job
from reflexion.loop import Reflexion
from reflexion.store import Store

_MEGABYTES = 50
# Each task already carries its user, tags and images, and a worker has its own address for the store.
_NOT_SENT = {"store", "task", "user", "tags", "images", "batch", "total"}


@dataclass(frozen=True)
class PackedJob:
    """A job in a form that can be sent to workers.

    `files` are keyed by their path on the client. `fingerprints` pairs each arm with the fingerprint of its loop.
    """

    settings: dict[str, Any]
    files: dict[str, dict[str, str]]
    folder: str
    fingerprints: list[tuple[str, str]]

    @classmethod
    def of(cls, job: Job, loops: Mapping[str, Reflexion]) -> "PackedJob":
        if job.human:
            raise InputError("a worker has no terminal for --human; leave out one or the other")
        settings = job.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=_NOT_SENT)
        settings["check_folder"] = str(job.check_folder.absolute())
        named = [*job.tests, *job.test_files, *filter(None, (job.schema_, job.playbook, *dict(job.prompts).values()))]
        found = {str(path): dict(_files_of(path, is_test=path in job.tests)) for path in named}
        if sum(file.stat().st_size for files in found.values() for file in files.values()) > _MEGABYTES * 1_000_000:
            raise InputError(f"the job's files are over the limit of {_MEGABYTES} MB for a fleet; name fewer")
        files = {
            path: {name: base64.b64encode(file.read_bytes()).decode() for name, file in files.items()}
            for path, files in found.items()
        }
        return cls(settings, files, str(Path.cwd()), [(arm, fingerprint.of_job(one)) for arm, one in loops.items()])

    def build(self, store: Store) -> tuple[Job, dict[str, Reflexion]]:
        """Build the job and its loops on this machine. Commands run in the client's folders if those exist here."""
        arms = [arm for arm, _ in self.fingerprints]
        with tempfile.TemporaryDirectory(prefix="reflexion-") as folder:  # parts read their files when they are made
            job = self._unpacked(Path(folder))
            if arms == [ONLY_ARM]:
                runtime = jobs.Runtime(job, store)
                loop = replace(runtime.loop(), sinks=runtime.tracing)  # its checkpoint writes to the journal
            else:
                loop = jobs.build(job)
            if isinstance(loop.actor, Shell):
                loop = replace(loop, actor=replace(loop.actor, cwd=_folder_or_cwd(self.folder)))
            if arms == [ONLY_ARM]:
                loops = {ONLY_ARM: loop}
            else:
                loops = comparison_of(job, loop, ",".join(arms))._loops()
        for arm, theirs in self.fingerprints:
            changed = fingerprint.changed(theirs, fingerprint.of_job(loops[arm]))
            if changed:
                raise InputError(
                    f"the job's {' and '.join(changed)} differs from the client's; start the worker in a folder that"
                    " has the same scripts, with the same version of reflexion"
                )
        return job, dict(loops)

    def _unpacked(self, folder: Path) -> Job:
        """Write the files into `folder`, and return the job with its paths pointing there."""
        places = {}
        for number, (path, files) in enumerate(self.files.items()):
            places[path] = folder / str(number) / (Path(next(iter(files), "empty")).parts[0])
            for name, content in files.items():
                file = folder / str(number) / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(base64.b64decode(content))
            if not files:
                places[path].mkdir(parents=True)

        def moved(paths: Sequence[Path]) -> list[Path]:
            return [places[str(path)] for path in paths]

        job = jobs.load(None, self.settings)
        prompts = job.prompts.model_copy(update={role: places[str(path)] for role, path in job.prompts if path})
        here = {"tests": moved(job.tests), "test_files": moved(job.test_files), "prompts": prompts}
        here |= {"schema_": job.schema_ and places[str(job.schema_)], "check_folder": _folder_or_cwd(job.check_folder)}
        here["playbook"] = job.playbook and places[str(job.playbook)]
        return job.model_copy(update=here)


def _files_of(path: Path, *, is_test: bool) -> Iterator[tuple[str, Path]]:
    """Yield `(relative name, file)` for a file or for all in a folder. A test file brings its conftest.py."""
    if path.is_dir():
        yield from ((str(path.resolve().name / one.relative_to(path)), one) for one in path.rglob("*") if one.is_file())
        return
    yield path.name, path
    if is_test:
        conftest = path.with_name("conftest.py")
        if conftest.is_file():
            yield conftest.name, conftest


def _folder_or_cwd(folder: str | Path) -> Path:
    if Path(folder).is_dir():
        return Path(folder)
    return Path()
