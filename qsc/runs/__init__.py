"""Plans, and stored runs on real and fake devices. Its functions are the `qsc runs` commands."""

from qsc.runs.exporting import export
from qsc.runs.manage import analyse, cancel, resume, show
from qsc.runs.manage import list_runs as list
from qsc.runs.plan import Plan
from qsc.runs.views import Run

__all__ = ["Plan", "Run", "analyse", "cancel", "export", "list", "resume", "show"]
