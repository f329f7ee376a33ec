"""Descriptions of clusters."""

from collections.abc import Mapping
from typing import Any

from thalweg._engine.formats import schemas

ClusterDef = schemas.message("ClusterDef")
JobDef = schemas.message("JobDef")
ServerDef = schemas.message("ServerDef")


class ClusterSpec:
    """Jobs, and the addresses of their tasks.

    It is made from a ClusterDef, another ClusterSpec, or a dict that gives each job a list of addresses or a dict of
    them by task number.
    """

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif isinstance(cluster, ClusterDef):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        elif not isinstance(cluster, Mapping):
            raise TypeError(f"A cluster is a dict of jobs, a ClusterDef or a ClusterSpec, not {cluster!r}.")
        self._jobs: dict[str, dict[int, str]] = {}
        for name, tasks in cluster.items():
            if not isinstance(tasks, list | tuple | Mapping):
                raise TypeError(f"The tasks of job {name!r} must be a list or a dict of addresses, not {tasks!r}.")
            numbered = tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks)
            self._jobs[name] = dict(sorted((int(index), address) for index, address in numbered))
        if not all(isinstance(x, str | bytes) for name, tasks in self._jobs.items() for x in (name, *tasks.values())):
            raise TypeError(f"The names of jobs and the addresses of tasks must be strings: {cluster!r}.")

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return self._jobs == (other._jobs if isinstance(other, ClusterSpec) else other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))!r})"

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"The cluster has no job {job_name!r}. Its jobs are {self.jobs}.")
        return self._jobs[job_name]

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def as_dict(self) -> dict[str, Any]:
        """Each job's addresses: as a list if its tasks are numbered from 0 without gaps, or else as a dict."""
        dense = {name for name, tasks in self._jobs.items() if tasks and list(tasks) == list(range(len(tasks)))}
        return {name: list(tasks.values()) if name in dense else dict(tasks) for name, tasks in self._jobs.items()}

    def as_cluster_def(self) -> Any:
        """The ClusterDef for this cluster."""
        return ClusterDef(job=[JobDef(name=name, tasks=tasks) for name, tasks in sorted(self._jobs.items())])

    def num_tasks(self, job_name: str) -> int:
        """How many tasks a job has."""
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        """The numbers of a job's tasks, in order."""
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """The address of one task."""
        if task_index not in self._tasks(job_name):
            raise ValueError(f"The job {job_name!r} has no task {task_index}.")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """A job's addresses by task number, with None in the gaps."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]
