"""Resuming is replaying: the task runs from its start, and stored rounds answer from the store."""

import importlib
from collections.abc import Sequence

import numpy as np

from qsc.backends.jobs import assemble
from qsc.backends.options import Options
from qsc.backends.packing import pack
from qsc.backends.protocol import DEFAULT_SHOTS, JobError, JobResult
from qsc.circuits import CircuitBatch
from qsc.engines.circuit import RoundsEngine
from qsc.engines.experiments import Experiment
from qsc.maths.checks import InputError
from qsc.reports import Report
from qsc.runs import codec
from qsc.runs.dispatch import Dispatcher
from qsc.runs.store import Record, Store
from qsc.runs.task import Task, Venue, perform

_TOLERANCE = 1e-6
_REPORTED_OPTIONS = ("mitigation", "packing", "dynamical_decoupling", "twirling", "mode")

# Models build on runs, so their tasks are named here and imported only to open a stored one.
_TASKS = {
    "evaluate": "qsc.models.text.evaluating.EvaluateTask",
    "finetune": "qsc.models.text.finetuning.FinetuneTask",
    "measure": "qsc.runs.sampling.SamplingTask",
    "pilot": "qsc.models.qsc.pilot.PilotTask",
    "predict": "qsc.models.qsc.inference.PredictTask",
    "predict qsda": "qsc.models.qsda.inference.QSDAPredictTask",
    "validate": "qsc.models.qsc.validation.ValidationTask",
}


def load_task(store: Store, record: Record) -> Task:
    if record.command not in _TASKS:
        raise InputError(f"This qsc has no command {record.command!r}. Upgrade it to open the run.")
    module, _, name = _TASKS[record.command].rpartition(".")
    kind = getattr(importlib.import_module(module), name)
    return codec.loads(store.task(record.id), (kind, *kind.stored_types))


def replay(task: Task, dispatcher: Dispatcher, *, detach: bool = False) -> Report:
    """The task's report, from the stored rounds and whatever the dispatcher must still run."""
    record = dispatcher.store.record(dispatcher.run)
    options = {name: record.options[name] for name in _REPORTED_OPTIONS}
    seed = record.options["seed"]
    venue = Venue(record.backend, record.description, True, seed, record.id, options)
    return task.report(perform(task, _StoredEngine(task, record, dispatcher, detach), venue))


class _StoredEngine(RoundsEngine):
    def __init__(self, task: Task, record: Record, dispatcher: Dispatcher, detach: bool) -> None:
        self._options = Options.checked(record.options)
        shots = [each["shots"] for each in record.plan["rounds"]]
        super().__init__(shots=shots, seed=self._options.seed, measurement=task.measurement)
        self._dispatcher, self._detach, self._device = dispatcher, detach, record.backend

    def run_round(
        self, experiments: Sequence[Experiment], batches: Sequence[CircuitBatch], shots: int | None
    ) -> JobResult:
        store, run, number = self._dispatcher.store, self._dispatcher.run, len(self.rounds) + 1
        inputs, seed = np.concatenate([e.inputs() for e in experiments]), self.next_seed()
        if store.inputs(run, number) is None:
            device = self._dispatcher.device
            jobs = pack(device, batches, shots or DEFAULT_SHOTS, self._options, seed)
            calibration = device.calibration(jobs)
            with store.lock(run):
                if store.inputs(run, number) is None:  # else another process was quicker
                    store.add_round(run, number, inputs, jobs, calibration)
        stored = np.asarray(store.inputs(run, number))
        if stored.shape != inputs.shape or not np.allclose(stored, inputs, rtol=0, atol=_TOLERANCE):
            versions = ", ".join(map(" ".join, store.record(run).versions.items()))
            raise JobError(
                f"Round {number} no longer asks for the circuits that were stored, so nothing was "
                f"submitted. Its counts are kept. Use the versions that started it: {versions}."
            )

        jobs = store.jobs(run, number)
        done = self._dispatcher.complete(number, jobs, detach=self._detach)
        seconds = sum(jobs[a.chunk].seconds if a.charged is None else a.charged for a in done)
        return assemble(
            jobs,
            [store.counts(attempt.tag) for attempt in done],
            seconds=seconds,
            device=self._device,
        )
