"""A loopback stand-in for IBM Quantum, complete enough for the real client. It runs jobs on Aer.

It shows that qsc fits the client. It says nothing of how IBM's servers behave.
"""

import json
import re
import socketserver
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor import version_2_0 as schema
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0
from qiskit_ibm_runtime.utils.utils import is_isa_circuit

TOKEN = "t0ken-that-must-never-be-seen"
HANG_UP = None, None


def crn(name):
    return f"crn:v1:bluemix:public:quantum-computing:us-east:a/account:{name}::"


@dataclass
class Job:
    id: str
    request: dict
    instance: str
    program: object
    result: str
    charge: float
    state: dict = field(default_factory=lambda: {"status": "Completed"})

    def public(self):
        shared = {key: self.request.get(key) for key in ("backend", "tags", "session_id")}
        return shared | {"id": self.id, "state": self.state, "program": {"id": "executor"}}

    def end(self, status, *, charge=0, **why):
        self.state, self.charge, self.result = {"status": status, **why}, charge, ""


class StandIn(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, snapshot):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.target = snapshot.target
        files = (
            Path(snapshot.dirname, name)
            for name in (snapshot.conf_filename, snapshot.props_filename)
        )
        self.configuration, self.properties = (json.loads(file.read_bytes()) for file in files)
        self.queues = {"ibm_busy": 90, "ibm_quiet": 2}
        self.offline = set()
        self.instances = {"work": "paygo", "open": "free"}
        self.usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 0}
        self.charge = 2
        self.holding = False
        self.jobs, self.sessions, self.faults = [], {}, []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def once(self, request, fault):
        """Let `fault(serve)` answer the next request that matches, such as "POST /jobs"."""
        self.faults.append((re.compile(request), fault))

    def release(self):
        self.holding = False
        for job in self.jobs:
            if job.state["status"] == "Queued":
                job.state = {"status": "Completed"}

    def answer(self, method, url, headers, body):
        parts = urlsplit(url)
        line = f"{method} {parts.path}"

        def serve():
            with self._lock:
                return self._route(line, parse_qs(parts.query), headers, body)

        for entry in self.faults:
            if entry[0].fullmatch(line):
                self.faults.remove(entry)
                return entry[1](serve)
        return serve()

    def _route(self, line, query, headers, body):
        match re.split(" /|/", line):
            case ["POST", "identity", "token"]:
                key = parse_qs(body.decode())["apikey"][0]
                if key != TOKEN:
                    return 400, {"errorMessage": f"The key {key} could not be found."}
                now = int(time.time())
                return 200, {
                    "access_token": jwt.encode({"iat": now, "exp": now + 3600}, None, "none")
                }
            case ["POST", "v3", "resources", "search"]:
                common = {"tags": [], "doc": {"extensions": {"backends": 1}}}
                items = [
                    {"crn": crn(name), "name": name, "service_plan_unique_id": pricing, **common}
                    for name, pricing in self.instances.items()
                ]
                return 200, {"items": items}
            case ["GET", "catalog", pricing]:
                names = {"en": {"display_name": pricing}}
                return 200, {"overview_ui": names, "metadata": {"pricing": {"type": pricing}}}
            case ["GET", "instances", "usage"]:
                return 200, self.usage
            case ["GET", "backends", *rest]:
                return 200, self._devices(*rest)
            case ["POST", "jobs"]:
                job = self._accept(json.loads(body), headers["Service-CRN"])
                return 200, job.public()
            case ["GET", "jobs"]:
                wanted = set(query.get("tags", []))
                found = [job.public() for job in self.jobs if wanted <= set(job.request["tags"])]
                return 200, {"jobs": found, "count": len(found)}
            case [_, "jobs", job_id, *rest]:
                job = next((job for job in self.jobs if job.id == job_id), None)
                return self._job(job, *rest) if job else (404, {})
            case ["POST", "sessions"]:
                request, name = json.loads(body), f"session{len(self.sessions)}"
                state = {"state": "active", "accepting_jobs": True, "elapsed_time": 11}
                self.sessions[name] = (
                    request | state | {"id": name, "backend_name": request["backend"]}
                )
                return 200, self.sessions[name]
            case [method, "sessions", name]:
                if method == "PATCH":
                    self.sessions[name] |= {"state": "closed", "accepting_jobs": False}
                return 200, self.sessions[name]
        return 404, {}

    def _devices(self, name=None, part=None):
        if name is None:
            return {
                "devices": [
                    {"name": name, "qubits": self.target.num_qubits, "queue_length": queue}
                    | {"status": {"name": "offline" if name in self.offline else "online"}}
                    for name, queue in self.queues.items()
                ]
            }
        if part == "status":
            up = name not in self.offline
            return {"state": up, "status": "active" if up else "maintenance", "length_queue": 0}
        snapshot = self.configuration if part == "configuration" else self.properties
        return snapshot | {"backend_name": name}

    def _job(self, job, part=None):
        if part == "results":
            return 200, job.result
        if part == "metrics":
            status = "pending" if job.state["status"] == "Queued" else "complete"
            return 200, {"usage": {"status": status, "qpu_charge_time_seconds": job.charge}}
        if part == "cancel":
            if job.state["status"] != "Queued":
                return 409, {}
            job.end("Cancelled")
        return 200, job.public()

    def _accept(self, request, instance):
        parameters = schema.ParamsModel.model_validate(request["params"])
        program = quantum_program_from_2_0(parameters)[0]
        job = Job(f"job{len(self.jobs)}", request, instance, program, "", self.charge)
        self.jobs.append(job)
        foreign = [is_isa_circuit(item.circuit, self.target) for item in program.items]
        if any(foreign):
            job.end("Failed", reason=max(foreign), reason_code=1517)
        elif job.charge > request.get("cost", job.charge):
            job.end("Cancelled", charge=request["cost"], reason="Ran too long", reason_code=1305)
        else:
            job.result = _execute(program, parameters.quantum_program, seed=len(self.jobs))
            job.state = {"status": "Queued" if self.holding else "Completed"}
        return job


def _execute(program, model, seed):
    for item in program.items:
        if hasattr(item, "samplex"):
            item.samplex.finalize()
    options = SimulatorOptions(angle_decimals=14, seed_simulator=seed)
    items = [
        schema.QuantumProgramResultItemModel(
            results={
                key: CompressedTensorModel.from_numpy(np.asarray(v)) for key, v in item.items()
            },
            metadata={},
        )
        for item in run_quantum_program(
            AerSimulator(method="matrix_product_state"), program, options
        )
    ]
    echoed = {key: getattr(model, key) for key in ("passthrough_data", "semantic_role")}
    result = schema.QuantumProgramResultModel(data=items, metadata={"chunk_timing": []}, **echoed)
    return result.model_dump_json()


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content, *afterwards = self.server.answer(
            self.command, self.path, self.headers, body
        )
        if status is None:
            return
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        for action in afterwards:
            action()

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *arguments):
        pass
