"""The report for a run that has ended badly. It is quick to import, as every run asks for one."""

from __future__ import annotations

from harness.errors import Error
from harness.running.run import Run


def crash_report(run: Run, subject: str = "") -> Error | None:
    """The crash report of a run that has ended, if it crashed. `subject` is what to call it."""
    crashed = run.crashed()
    if crashed is None:
        return None
    from harness.explain import crash

    if crashed.aborted:
        return crash.explain_abort(crashed.past, subject)
    if crashed.handler_status is None:
        return crash.explain(crashed.past, subject)
    sequel = (
        f" A handler caught the signal, and later it exited with status {crashed.handler_status}."
    )
    return crash.explain(crashed.past, subject, sequel=sequel)
