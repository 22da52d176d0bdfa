"""The tools of a reproducer: comparisons that count their cases, and a way to report."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import numpy as np

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.transport.messages import IfItDies, Message, Mismatch

# These guards turn legal programs into errors on purpose. They are switched off, because the
# reproducers look only for wrong results.
GUARDS_OFF = {
    "jax_debug_nans": False,
    "jax_debug_infs": False,
    "jax_transfer_guard": "allow",
    "jax_numpy_rank_promotion": "allow",
    "jax_numpy_dtype_promotion": "standard",
    "jax_array_garbage_collection_guard": "allow",
}
# Python stacks in a program's metadata change no result, and take time to lower and to compile.
NO_STACKS = {"jax_traceback_in_locations_limit": 0}
CONFIGURED = {name: jax.config.values.get(name) for name in GUARDS_OFF}
PLUGIN_WARNINGS: list[str] = []
T = TypeVar("T")


class Skip(Exception):
    pass


@contextmanager
def noting_plugin_warnings() -> Iterator[None]:
    """The CUDA plugin only logs that a library is unsafe, and the doctor drops a passing log. A
    handler would not do here, because Python would then no longer print the plugin's errors."""
    make_record = logging.getLogRecordFactory()

    def make_and_note(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if record.levelno == logging.WARNING and record.name.startswith("jax_plugins.xla_cuda"):
            PLUGIN_WARNINGS.append(record.getMessage())
        return record

    logging.setLogRecordFactory(make_and_note)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)


def device_name() -> str:
    with noting_plugin_warnings():  # the first call starts the backend
        device = jax.local_devices()[0]
    kind = device.device_kind
    return f"{device.platform}:{device.id}" + (f" ({kind})" if kind != device.platform else "")


class Probe:
    def __init__(self, send: Callable[[Message], None], options: dict[str, Any]) -> None:
        self.send, self.options = send, options
        self.cases = 0
        self.mismatches: list[Mismatch] = []
        self.passed_cases: list[str] = []
        self.device = device_name()
        self.fingerprint = ""
        self.measured: dict[str, Any] = {}
        self.random = np.random.default_rng(0)
        for name, value in (GUARDS_OFF | NO_STACKS).items():
            if name in jax.config.values:
                jax.config.update(name, value)

    def expect(
        self, case: Label, holds: bool, expected: str, got: str, status: str = "fail"
    ) -> bool:
        self.cases += 1
        if holds:
            self.passed_cases.append(case.id)
        else:
            self.mismatches.append(Mismatch(status, case.id, case.title, expected, got))
        return holds

    def amend(self, **fields: str) -> None:
        """Adds to the last mismatch."""
        self.mismatches[-1] = self.mismatches[-1]._replace(**fields)

    def own_share(self, items: Sequence[T]) -> Sequence[T]:
        """The doctor may split a reproducer into any number of jobs. Each item is in one job."""
        return items[self.options.get("part", 0) :: self.options.get("parts", 1)]

    def same(
        self, case: Label, got: Any, expected: Any, tolerance: float = 0, status: str = "fail"
    ) -> bool:
        """Compares each element. `tolerance` is relative to the largest expected value."""
        got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
        if got.shape != expected.shape:
            return self.expect(case, False, f"shape {expected.shape}", f"shape {got.shape}")
        slack = tolerance * np.abs(expected).max() if tolerance else 0
        got, expected = got.ravel(), expected.ravel()
        wrong = np.flatnonzero(~np.isclose(got, expected, rtol=0, atol=slack, equal_nan=True))
        if not wrong.size:
            return self.expect(case, True, "", "")
        start = int(wrong[0]) if got.size > 6 else 0
        where = f" from element {start}; {wrong.size} of {got.size} differ" if got.size > 6 else ""
        wanted, came = (", ".join(f"{v:g}" for v in a[start : start + 6]) for a in (expected, got))
        return self.expect(case, False, f"[{wanted}]", f"[{came}]{where}", status)

    def small(self, case: Label, error: float, limit: float) -> None:
        self.expect(case, error <= limit, f"an error of at most {limit:g}", f"{error:.2g}")

    def if_it_dies(self, status: str, summary: str, with_words: str = "") -> None:
        """Tells the doctor what to report if the process now dies with `with_words` in its log."""
        self.send(IfItDies(status, summary, with_words, self.mismatches))


def relative_error(got: Any, expected: Any) -> float:
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def log_so_far() -> bytes:
    """What XLA has logged. The doctor and the standalone script both make stderr a file."""
    return os.pread(2, os.fstat(2).st_size, 0)
