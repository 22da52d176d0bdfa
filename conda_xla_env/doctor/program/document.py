"""The part "program" of the doctor's JSON."""

from typing import Any

from conda_xla_env.diagnosis.results import Result
from conda_xla_env.doctor.program.watching import Recordings


def program_document(recordings: Recordings, results: list[Result]) -> dict[str, Any]:
    """A figure is null if the check that measures it did not run."""
    measured = {name: v for result in results for name, v in result.observed.measured.items()}
    recording = recordings.preview or (recordings.repeats and recordings.repeats[0])
    assert recording
    return {
        "exit_status": (recordings.unwatched and recordings.unwatched.exit_status)
        or recording.exit_status,
        "peak_bytes": measured.get("peak_bytes"),
        "pool_bytes": measured.get("pool_bytes"),
        "computations": [
            {
                "name": computation.title,
                "origin": computation.compiled.origin or None,
                "calls": computation.calls,
                "bytes": measured.get("bytes", {}).get(name),
            }
            for name, computation in recording.computations.items()
        ],
        "scatters": measured.get("scatters", []),
    }
