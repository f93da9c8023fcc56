"""`functools.cached_property` without its lock, which before Python 3.12 costs more than a formula of TaskView."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, formula: Any) -> None:
            self._formula, self._name, self.__doc__ = formula, formula.__name__, formula.__doc__

        def __get__(self, view: Any, owner: Any = None) -> Any:
            if view is None:
                return self
            value = self._formula(view)
            setattr(view, self._name, value)
            return value


__all__ = ["cached_property"]
