"""A small convolution, set up call by call for either simulated driver."""

import ctypes

import numpy as np

from rkdiff.emit.generate import generate
from rkdiff.execute.reference import reference
from rkdiff.hardware.words import words_of
from rkdiff.kernel import rknpu, rocket
from rkdiff.kernel.rknpu import Call
from rkdiff.layout import features
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape

SHAPE = Shape.parse("b1_c16_h8_w8_oc16_k3")


class Convolution:
    def __init__(self, program, node):
        self.program, self.fd = program, program.open(node)
        self.trace = generate(SHAPE)
        (self.task,) = self.trace.tasks
        used = sorted({name for _, name in self.task.relocations})
        self.buffers = {name: self.allocate(self.trace.buffer(name).size) for name in used}
        for name, (_, _, memory) in self.buffers.items():
            content = self.trace.buffer(name).data or b""
            memory[: len(content)] = content
        (self.input,), (self.output,) = self.trace.tensors_of("input"), self.trace.tensors_of("output")
        packed = features.pack(operands.seeded_input(SHAPE).astype(np.float16), self.input)
        self.buffers[self.input.buffer][2][: len(packed)] = packed
        words = words_of(self.task.commands).copy()
        for position, name in self.task.relocations:
            words["value"][position // 8] += self.buffers[name][1]
        _, self.address, memory = self.allocate(words.nbytes)
        self.words = np.frombuffer(memory, words.dtype)
        self.words[:] = words

    def is_right(self):
        result = features.unpack(bytes(self.buffers[self.output.buffer][2]), self.output)
        return np.allclose(result, reference(SHAPE), atol=0.01)


class RknpuConvolution(Convolution):
    def __init__(self, program, descriptor_flags=rknpu.MEM_KERNEL_MAPPING):
        super().__init__(program, "/dev/dri/card1")
        self.table, _, memory = self.allocate(4096, descriptor_flags)
        self.descriptor = rknpu.RknpuTask.from_buffer(memory)
        self.descriptor.__init__(0, 0, self.task.enable_mask, 0x300, 0x1FFFF, 0, len(self.words) - 4, 0, self.address)

    def allocate(self, size, flags=0):
        made = self.program.call(self.fd, rknpu.code(Call.MEM_CREATE), rknpu.MemCreate(flags=flags, size=size))
        place = self.program.call(self.fd, rknpu.code(Call.MEM_MAP), rknpu.MemMap(made.handle))
        return made, made.dma_addr, self.program.map(self.fd, place.offset, size)

    def submit(self, ranges=((0, 1),), **changes):
        fields = {"flags": 5, "timeout": 6000, "task_number": 1, "task_obj_addr": self.table.obj_addr, "core_mask": 1}
        self.argument = rknpu.RknpuSubmit(**fields | changes, subcore_task=ranges)
        return self.program.attempt(self.fd, rknpu.code(Call.SUBMIT), self.argument)


class RocketConvolution(Convolution):
    def __init__(self, program):
        super().__init__(program, "/dev/accel/accel0")
        self.written = self.buffers[self.output.buffer][0].handle

    def allocate(self, size):
        made = self.program.call(self.fd, rocket.CREATE_BO, rocket.CreateBo(size))
        return made, made.dma_address, self.program.map(self.fd, made.offset, size)

    def submit(self, read=(), written=None, count=None, job=(), tasks=1, **changes):
        task = (rocket.RocketTask * tasks)(*[(self.address, len(self.words) if count is None else count)] * tasks)
        written = (self.written,) if written is None else written
        lists = [(ctypes.c_uint32 * len(handles))(*handles) for handles in (read, written)]
        job_argument = rocket.FlaggedRocketJob(
            *map(ctypes.addressof, (task, *lists)), tasks, 8, len(read), len(written)
        )
        for name, value in dict(job).items():
            setattr(job_argument, name, value)
        fields = {"jobs": ctypes.addressof(job_argument), "job_count": 1, "job_struct_size": 40}
        return self.program.attempt(self.fd, rocket.SUBMIT, rocket.RocketSubmit(**fields | changes))
