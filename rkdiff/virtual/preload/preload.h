/*
 * The library that shows rkdiff's virtual NPU to a glibc program. It knows nothing of the drivers: it redirects paths
 * into the folder named by RKDIFF_VIRTUAL_NPU and forwards calls to the server there.
 *
 * A device node is a listening socket and an open device is a connection to it. So dup, fork, exec and the last close
 * behave as they do with a real driver, and the library keeps no state.
 */
#pragma once

/* Each of these would rename the functions that the library defines. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#define NEXT(name) ({ static __typeof__(name) *next; next ? next : (next = dlsym(RTLD_NEXT, #name)); })
#define RETRY(call) TEMP_FAILURE_RETRY(call)

enum { MISC_MAJOR = 10, DRM_MAJOR = 226, ACCEL_MAJOR = 261 };

/* A path as the kernel should get it. */
struct target {
    const char *path;
    /* NULL unless the path is one that the virtual NPU provides or hides; then its absolute form without links. */
    const char *virtual_path;
    char buffer[PATH_MAX];
};

enum last_link { KEEP_LINK, FOLLOW_LINK };

#define LINK_BY_FLAGS(flags) ((flags) & AT_SYMLINK_NOFOLLOW ? KEEP_LINK : FOLLOW_LINK)

static inline int fail(int error)
{
    errno = error;
    return -1;
}

static inline int starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#pragma GCC visibility push(hidden)

/* The server's folder; empty when the program runs without a virtual NPU. */
const char *server_folder(void);

/* Fills in `target` for a path that counts from the folder `at`, and returns `target->path`. */
const char *redirect(struct target *target, int at, const char *path, enum last_link last_link);

/* The device number of the virtual node at that target, or 0. */
dev_t number_at(const struct target *target);

/* The device number of an open virtual device, or 0 for any other descriptor. */
dev_t number_of(int fd);

int connect_to(const char *path, int open_flags);

#pragma GCC visibility pop
