/* Preloaded in front of the virtual NPU, this makes rknpu's buffers behave as on a board: the CPU and the device see
 * each other's writes only after MEM_SYNC. The CPU's side is a file named "cached", by which a test can tell it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEM_CREATE = 0xc0306442, MEM_SYNC = 0xc0206445 };

static struct { uint64_t object; void *cpu, *device; size_t size; } buffers[64];
static int count;

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *(*next)(void *, size_t, int, int, int, off_t) = dlsym(RTLD_NEXT, "mmap");
    void *mapped = next(address, size, access, flags, fd, offset);
    if (!(flags & MAP_SHARED) || !count || buffers[count - 1].cpu)
        return mapped;
    int cached = memfd_create("cached", 0);
    if (cached < 0 || ftruncate(cached, size))
        abort();
    buffers[count - 1].device = mapped;
    buffers[count - 1].size = size;
    return buffers[count - 1].cpu = next(NULL, size, access, MAP_SHARED, cached, 0);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    uint64_t *argument = va_arg(rest, uint64_t *);
    va_end(rest);
    int result = ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
    if (request == MEM_CREATE)
        buffers[count++].object = argument[2];
    for (int index = 0; request == MEM_SYNC && index < count; index++)
        if (buffers[index].object == argument[1] && argument[0] & 1)
            memcpy(buffers[index].device, buffers[index].cpu, buffers[index].size);
        else if (buffers[index].object == argument[1])
            memcpy(buffers[index].cpu, buffers[index].device, buffers[index].size);
    return result;
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
