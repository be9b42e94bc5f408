"""One line of the doctor's report."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """`status` is "ok", "note" for what is optional or slow, "skip" or "FAIL"."""

    status: str
    name: str
    value: str
    remedy: str = ""

    @classmethod
    def of(cls, name: str, value: str, remedy: str, needed: bool = True) -> Line:
        """Reports a value, or else that there is none and how to get one."""
        if value:
            return cls("ok", name, value)
        return cls("FAIL" if needed else "note", name, "missing", remedy)
