"""The mode in which a missing cache sync gives stale bytes."""

import ctypes
import errno
import mmap
import os

import pytest

from rkdiff.kernel import drm, rknpu, rocket
from rkdiff.kernel.rknpu import SYNC_FROM_DEVICE, SYNC_TO_DEVICE, Call
from rkdiff.virtual.cache import LINE_BYTES, CpuCache
from tests.support.submits import RknpuConvolution, RocketConvolution
from tests.support.virtual_npu import messages, program_on


class CachedConvolution(RknpuConvolution):
    """Only its descriptors and words are not cacheable."""

    def allocate(self, size, flags=0):
        return super().allocate(size, flags if hasattr(self, "buffers") else rknpu.MEM_CACHEABLE)

    def sync(self, flags, names):
        for made, _, _ in map(self.buffers.get, names):
            self.program.call(self.fd, rknpu.code(Call.MEM_SYNC), rknpu.MemSync(flags, 0, made.obj_addr, 0, made.size))


@pytest.mark.parametrize(
    ("strict", "unsynced", "reads_back", "warning"),
    [
        (True, "", True, ""),
        (True, "input", True, "from byte 0 on and did not sync it to the device"),
        (True, "", False, "which the program never synced from the device"),
        (False, "input", False, ""),
    ],
)
def test_rknpu_needs_both_syncs(strict, unsynced, reads_back, warning):
    with program_on("rknpu", strict_sync=strict) as client:
        job = CachedConvolution(client)
        job.sync(SYNC_TO_DEVICE, [name for name in job.buffers if job.trace.buffer(name).role != unsynced])
        assert job.submit() == 0
        job.sync(SYNC_FROM_DEVICE, [job.output.buffer] * reads_back)
        assert job.is_right() == (not warning)
    assert warning in messages(client.npu) and len(client.npu.problems) == bool(warning)


def test_memory_that_is_not_cacheable_needs_none():
    with program_on("rknpu", strict_sync=True) as client:
        job = RknpuConvolution(client)
        assert job.submit() == 0 and job.is_right()


def test_rocket_needs_fini_bo_and_prep_bo():
    with program_on("rocket", strict_sync=True) as client:
        job = RocketConvolution(client)
        job.submit()
        assert "did not sync it to the device" in messages(client.npu) and client.npu.failed_jobs == 1
        for handle in range(1, len(job.buffers) + 2):
            client.call(job.fd, rocket.FINI_BO, rocket.FiniBo(handle))
        job.submit()
        assert not job.is_right()
        client.call(job.fd, rocket.PREP_BO, rocket.PrepBo(job.written, 0, 2**62))
        assert job.is_right()


def test_an_imported_dma_buf_is_synced_through_its_own_descriptor():
    with program_on("rknpu", strict_sync=True) as client:
        dma_buf = ctypes.CDLL(None).memfd_create(b"frame", 0)
        client.opened.append(dma_buf)
        os.write(dma_buf, b"old".ljust(4096))
        fd, cpu = client.open("/dev/dri/card1"), mmap.mmap(dma_buf, 4096)
        handle = client.call(fd, drm.PRIME_FD_TO_HANDLE, drm.PrimeHandle(fd=dma_buf)).handle
        device = client.npu.memory_at(client.call(fd, rknpu.code(Call.MEM_CREATE), rknpu.MemCreate(handle)).obj_addr)
        cpu[:3] = b"new"
        assert device[:3] == b"old"
        client.call(dma_buf, drm.DMA_BUF_SYNC, drm.DmaBufSync(drm.DMA_BUF_WRITE | drm.DMA_BUF_END))
        assert device[:3] == b"new"
        device[:3] = b"npu"
        client.call(dma_buf, drm.DMA_BUF_SYNC, drm.DmaBufSync(drm.DMA_BUF_READ))
        assert cpu[:3] == b"npu"
        assert client.attempt(dma_buf, drm.DMA_BUF_SYNC, drm.DmaBufSync(0)) == errno.EINVAL


def test_a_sync_to_the_device_writes_only_the_lines_that_the_cpu_wrote():
    cpu = mmap.mmap(-1, 4096)
    cache = CpuCache(cpu)
    cache.memory[: 3 * LINE_BYTES] = b"r" * 3 * LINE_BYTES
    cache.note_device_writes()
    assert cache.unsynced_offsets() == [] and b"r" not in cpu[:]
    # The second line gets the very bytes that the CPU last saw there.
    cpu[: 2 * LINE_BYTES] = b"w" * LINE_BYTES + bytes(LINE_BYTES)
    cache.sync_to_device()
    assert cache.memory[: 3 * LINE_BYTES] == b"w" * LINE_BYTES + bytes(LINE_BYTES) + b"r" * LINE_BYTES


def test_a_sync_from_the_device_drops_unsynced_writes_in_its_range_only():
    cpu = mmap.mmap(-1, 4096)
    cache = CpuCache(cpu)
    cpu[1] = cpu[LINE_BYTES + 1] = 7
    cache.sync_to_cpu(10, 1)
    assert (cpu[1], cpu[LINE_BYTES + 1], cache.unsynced_offsets()) == (0, 7, [LINE_BYTES])
