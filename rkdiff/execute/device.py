"""What executes a stream: the software NPU, a kernel driver or a board at the end of a connection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from rkdiff.errors import RkdiffError

if TYPE_CHECKING:
    from rkdiff.hardware.chip import Chip

SOFTWARE = "software NPU"
BOARD = "board"


class ExecutionError(RkdiffError):
    """A job did not finish. The fault lies with the stream, so a caller may treat it as a wrong result."""

    def __init__(self, reason: str, task: int | None = None, field: str = "") -> None:
        place = ", ".join(part for part in (f"task {task}" if task is not None else "", field) if part)
        super().__init__(f"{place}: {reason}" if place else reason)
        self.reason = reason
        self.task = task
        self.field = field
        """REGISTER.FIELD, where one is to blame."""


class AccessError(ExecutionError):
    """A task reads or writes outside its buffer."""


class DroppedWriteError(AccessError):
    """The software NPU left out a write outside its buffer and went on, so that later results still mean something."""


class UnsupportedModeError(ExecutionError):
    """A task uses a mode that the software NPU lacks. This says nothing against the stream."""


class PoolingUnsupportedError(UnsupportedModeError):
    """The driver cannot wait for a task that only pools. No task of the job was run."""


@dataclass(frozen=True)
class Memory:
    """One allocation. Its address identifies it."""

    address: int
    size: int
    name: str = ""
    written_by_device: bool = False


@dataclass(frozen=True)
class Descriptor:
    """Where a task's words lie in device memory, and how it is started."""

    address: int
    word_count: int
    """Closing words included."""
    enable_mask: int
    interrupt_mask: int = 0
    interrupt_clear: int = 0
    flags: int = 0
    op: int = 0
    number: int = 0
    """What messages call the task."""


class Device(Protocol):
    """Use one with `contextlib.closing`."""

    @property
    def name(self) -> str:
        """SOFTWARE or BOARD: what every verdict says produced it."""

    @property
    def description(self) -> str:
        """For people, such as `rknpu 0.9.8 on /dev/dri/card1`."""

    @property
    def chip(self) -> Chip: ...

    def allocate(self, size: int, name: str = "", written_by_device: bool = False) -> Memory:
        """Zeroed memory on a page boundary in the low 4 GiB."""

    def free(self, memory: Memory) -> None: ...

    def write(self, memory: Memory, offset: int, data: bytes | memoryview) -> None:
        """The device sees the bytes in its next job."""

    def read(self, memory: Memory, offset: int, size: int) -> bytes: ...

    def submit(self, cores: Sequence[Sequence[Descriptor]], flags: int | None = None) -> None:
        """Run one job and wait for it, or raise ExecutionError.

        Each core has a descriptor for every task, in order, and the words of each task link to the next.
        `flags` are the job's, where a capture recorded them.
        """

    def close(self) -> None:
        """Free all that is left."""
