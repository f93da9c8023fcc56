/* Preloaded under qemu-user, whose gdb stub breaks when two threads reach breakpoints at once.
 * A mutex lets one thread at a time into rkdiff_locked_ioctl, and gdb stops there instead of at ioctl. */
#undef _TIME_BITS
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int (*next)(int, unsigned long, ...);

__attribute__((noinline)) int rkdiff_locked_ioctl(int fd, unsigned long request, void *argument)
{
    return next(fd, request, argument);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!next)
        next = dlsym(RTLD_NEXT, "ioctl");
    /* Other devices, such as a camera, may block for long. */
    if (_IOC_TYPE(request) != 'd' && _IOC_TYPE(request) != 'r')
        return next(fd, request, argument);
    pthread_mutex_lock(&lock);
    int result = rkdiff_locked_ioctl(fd, request, argument), error = errno;
    pthread_mutex_unlock(&lock);
    errno = error;
    return result;
}

#ifndef __LP64__
/* What a 32-bit program with a 64-bit time_t calls. */
int __ioctl_time64(int, unsigned long, ...) __attribute__((alias("ioctl"), leaf, nothrow));
#endif
