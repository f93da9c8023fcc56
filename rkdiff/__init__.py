"""A reverse-engineering and trace-diffing workbench for NPUs.

The names in `__all__` are the public API, and stay as they are in later releases. The modules below are internal,
except for two names that the manual offers: `virtual.device.VirtualNpu` and `layout.quantise.scales_of`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rkdiff.api import (
        DiffResult,
        FieldDifference,
        LintFinding,
        Operands,
        RkdiffError,
        RunResult,
        Shape,
        Trace,
        diff,
        get_field,
        lint,
        load,
        run,
        save,
        seeded_operands,
        set_field,
    )
    from rkdiff.layout.quantise import scales_of
    from rkdiff.virtual.device import VirtualNpu

__all__ = [
    "DiffResult", "FieldDifference", "LintFinding", "Operands", "RkdiffError", "RunResult", "Shape", "Trace",
    "VirtualNpu", "diff", "get_field", "lint", "load", "run", "save", "scales_of", "seeded_operands", "set_field",
]  # fmt: skip
_MODULES = {"VirtualNpu": "rkdiff.virtual.device", "scales_of": "rkdiff.layout.quantise"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command imports only what it needs.
    if name not in __all__:
        raise AttributeError(f"module 'rkdiff' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "rkdiff.api")), name)
