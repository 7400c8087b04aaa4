"""Worker processes that run one job's script after another.

Starting Python and importing the libraries costs more than most of the workflow's jobs do. So the
jobs that run on one machine share a process for each core. Snakemake still schedules and records
every job by itself, which keeps reruns exact.
"""

import atexit
import inspect
import os
import pickle
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nonlex.files import unwind_on_termination
from nonlex.studies.jobs import log_failure

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A job with any of these needs a process of its own, which Snakemake starts.
_ISOLATING = ("conda_env", "container_img", "env_modules", "bench_record", "shadow_dir")


class _Named(list[Any]):
    """A list whose items may also have names, as a script's inputs and parameters do."""

    def __init__(self, values: Iterable[Any], names: Mapping[str, Any]) -> None:
        super().__init__(values)
        vars(self).update(names)

    def items(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()


def _plain(value: Any) -> Any:
    """The value without Snakemake's own types, which a worker would have to import."""
    if isinstance(value, list):
        items = [_plain(item) for item in value]
        if hasattr(value, "items"):
            return _Named(items, {name: _plain(item) for name, item in value.items()})
        return items
    return str(value) if isinstance(value, str) else value


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_LIMITS, "1"),
        )
        atexit.register(self.close)

    def run(self, script: Path, job: SimpleNamespace) -> bool:
        """Whether the script succeeded. A worker ends with its first failure."""
        assert self.process.stdin and self.process.stdout
        with suppress(OSError):
            pickle.dump((script, job), self.process.stdin)
            self.process.stdin.flush()
        return bool(self.process.stdout.read(1))

    def close(self) -> int:
        """The exit status, once it has finished its job."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        return self.process.wait()


def in_workers(snakemakes_script: Callable[..., None]) -> Callable[..., None]:
    """A stand-in for the function behind Snakemake's `script` directive."""
    idle: list[_Worker] = []

    def script(*arguments: Any) -> None:
        given = inspect.signature(snakemakes_script).bind(*arguments).arguments
        if given["threads"] > 1 or any(given.get(name) for name in _ISOLATING):
            return snakemakes_script(*arguments)
        path = Path(str(given["basedir"]), given["path"])
        fields = ("input", "output", "params", "wildcards", "log", "config")
        job = SimpleNamespace(**{name: _plain(given[name]) for name in fields})
        try:
            worker = idle.pop()
        except IndexError:
            worker = _Worker()
        if worker.run(path, job):
            return idle.append(worker)
        if (status := worker.close()) < 0:
            log_failure(job.log[0], f"Signal {-status} ended a job. Was there enough memory?")
        raise subprocess.CalledProcessError(status, path.name)

    return script


def serve() -> None:
    """Run the scripts that arrive on standard input. It ends with Snakemake, however that ends."""
    unwind_on_termination()
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            script, job = pickle.load(sys.stdin.buffer)
            runpy.run_path(str(script), {"snakemake": job})
            os.write(replies, b"\n")
    # Every file is closed, and taking the libraries down would cost a fifth of a second.
    os._exit(0)
