"""The report for a run that has crashed. Every run calls this, so it imports little at first."""

from __future__ import annotations

from harness.errors import Error
from harness.running.run import Run


def crash_report(run: Run, subject: str = "") -> Error | None:
    """The error for a run that has ended, if it crashed. `subject` is its name in the report."""
    crashed = run.crashed()
    if crashed is None:
        return None
    from harness.explain import crash
    from harness.explain.scene import Scene

    scene = Scene(crashed.past)
    if crashed.aborted:
        return crash.explain_abort(scene, subject)
    sequel = ""
    if crashed.handler_status is not None:
        status = crashed.handler_status
        sequel = f" A handler caught the signal, and later it exited with status {status}."
    return crash.explain(scene, subject, sequel)
