"""The Trace and its parts. Every reader makes a Trace, and every command shows, runs or compares them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP


@dataclass(frozen=True)
class Origin:
    """Where a trace came from. Text that is not known is empty."""

    chip: str = DEFAULT_CHIP.name
    kind: str = ""
    """What made it, such as `vendor`, `open`, `program` or `dump`."""
    label: str = ""
    """What reports call it."""
    toolkit: str = ""
    runtime: str = ""
    driver: str = ""
    device: str = ""
    """What computed the recorded results: `board` or `software NPU`."""
    shape: str = ""
    """The name of the convolution, when the trace is of one that is known."""
    seed: int | None = None
    """Set when the weights are those that `shape` and this seed give."""
    details: dict[str, str] = field(default_factory=dict)


class Relocation(NamedTuple):
    """The command at byte `position` of a task, or the 32-bit value there in a buffer, is an offset into `buffer`."""

    position: int
    buffer: str


@dataclass(frozen=True)
class Buffer:
    """Memory that addresses point into."""

    name: str
    role: str
    """`input`, `output`, `intermediate`, `weights`, `bias`, `constant`, `commands`, `descriptors` or `unknown`."""
    size: int
    """In bytes. 0 where a dump does not say."""
    data: bytes | None = field(default=None, repr=False)
    """The content before the first job, where known. Bytes past its end are zero."""
    digest: str = ""
    """SHA-256 of content that was left out to save room."""
    address: int | None = None
    """The device address at which a capture saw it."""
    arena: str = ""
    """Buffers of one arena lie in one allocation, each at its `arena_offset`, and may overlap."""
    arena_offset: int = 0
    relocations: tuple[Relocation, ...] = ()
    """The values in `data` that are offsets into other buffers, to which loading adds those buffers' addresses."""


@dataclass(frozen=True)
class Tensor:
    """A logical array and how it lies in a buffer."""

    name: str
    role: str
    """As for a buffer."""
    dtype: str
    """A numpy type name."""
    shape: tuple[int, ...]
    """Logical: NCHW for features, OIHW for weights."""
    buffer: str = ""
    offset: int = 0
    layout: str = ""
    """`planar` (N, C/atom, H, W, atom), `packed` (N, H, pitch, C), `plain` (row major) or `kernels`."""
    native_shape: tuple[int, ...] = ()
    row_pitch: int = 0
    """Packed: pixels from one row to the next."""
    plane_stride: int = 0
    """Planar: atoms, which hold one pixel each, from one plane to the next."""
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()


@dataclass(frozen=True)
class Op:
    """A node of the compiled graph."""

    name: str
    type: str
    device: str
    """`npu` or `cpu`."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """The commands up to and including one start of the hardware."""

    commands: bytes = field(repr=False)
    """As the chip reads them, closing words included, except that addresses and links are offsets."""
    relocations: tuple[Relocation, ...] = ()
    """Chain links are not listed: they are offsets in the command buffer."""
    offset: int = 0
    """Where `commands` lie in the command buffer."""
    op: int | None = None
    """Index into the trace's ops."""
    core: int = 0
    enable_mask: int | None = None
    """This and the next three are from the task's descriptor; None where there was none."""
    interrupt_mask: int | None = None
    interrupt_clear: int | None = None
    flags: int | None = None


@dataclass(frozen=True)
class Patch:
    """New content for part of a buffer."""

    buffer: str
    offset: int
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Job:
    """One submit, or one of a compiled model's alternative schedules."""

    tasks: tuple[Task, ...]
    """Ordered by core, then as they run."""
    cores: int = 1
    flags: int | None = None
    writes: tuple[Patch, ...] = ()
    """What the host changed in memory since the job before."""
    results: tuple[Patch, ...] = ()
    """What the device was seen to change."""
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """How a captured program ended, when it did not end well."""

    cause: str
    """Such as `SIGSEGV`, `timeout`, `interrupted` or `exit 1`."""
    backtrace: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trace:
    """A command stream with all that is known of the memory it works on."""

    origin: Origin
    jobs: tuple[Job, ...] = field(repr=False)
    buffers: tuple[Buffer, ...] = field(default=(), repr=False)
    tensors: tuple[Tensor, ...] = field(default=(), repr=False)
    ops: tuple[Op, ...] = field(default=(), repr=False)
    loaded: bool = False
    """False for a compiler's output, whose jobs are alternatives; True for submits, which run in order as they are."""
    omits_zeros: bool = False
    """The source left out words whose value is zero."""
    log: tuple[str, ...] = ()
    """Error and warning lines of the program that made the stream."""
    notes: tuple[str, ...] = ()
    """What a reader should know about how the trace was recovered."""
    failure: Failure | None = None

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks of all jobs. A task's number in any message is its index here."""
        return tuple(task for job in self.jobs for task in job.tasks)

    def buffer(self, name: str) -> Buffer:
        for buffer in self.buffers:
            if buffer.name == name:
                return buffer
        raise RkdiffError(f"the trace has no buffer named {name!r}")

    def tensors_of(self, role: str) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.tensors if tensor.role == role)

    def schedule(self, cores: int | None = None) -> Trace:
        """The trace with only the jobs for that many cores. Without a count: the fewest, or all captured submits."""
        offered = sorted({job.cores for job in self.jobs})
        captured = self.loaded and self.origin.kind != "dump"
        if not offered or (captured and (cores is None or cores >= offered[-1])):
            return self  # A model that runs on several cores also submits jobs for one, such as its tables.
        wanted = offered[0] if cores is None else cores
        if wanted not in offered:
            raise RkdiffError(f"there is no {wanted}-core schedule, only for {' or '.join(map(str, offered))}")
        return replace(self, jobs=tuple(job for job in self.jobs if job.cores == wanted))
