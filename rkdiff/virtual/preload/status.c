/* The stat functions, which make the server's sockets look like character devices. */
#include "preload.h"

static dev_t number_behind(int at, const struct target *target)
{
    return !target->path || !target->path[0] ? number_of(at) : number_at(target);
}

#define SHOW_AS_DEVICE(status, at, target) \
    do { \
        dev_t number = S_ISSOCK((status)->st_mode) ? number_behind(at, target) : 0; \
        if (number) \
            (status)->st_mode = S_IFCHR | 0666, (status)->st_rdev = number; \
    } while (0)

#ifdef __LP64__
#define STAT_CALL SYS_newfstatat
#else
#define STAT_CALL SYS_fstatat64
#endif

/* glibc's struct stat64 is the kernel's own. The system call is made directly, as glibc before 2.33 has no fstatat. */
static int status_at64(int at, const char *path, struct stat64 *status, int flags)
{
    struct target target;
    if (syscall(STAT_CALL, at, redirect(&target, at, path, LINK_BY_FLAGS(flags)), status, flags) < 0)
        return -1;
    SHOW_AS_DEVICE(status, at, &target);
    return 0;
}

static int status_at(int at, const char *path, struct stat *status, int flags)
{
#ifdef __LP64__
    return status_at64(at, path, (struct stat64 *)status, flags);
#else
    struct stat64 wide;
    if (status_at64(at, path, &wide, flags) < 0)
        return -1;
    *status = (struct stat){
        .st_dev = wide.st_dev, .st_ino = wide.st_ino, .st_mode = wide.st_mode, .st_nlink = wide.st_nlink,
        .st_uid = wide.st_uid, .st_gid = wide.st_gid, .st_rdev = wide.st_rdev, .st_size = wide.st_size,
        .st_blksize = wide.st_blksize, .st_blocks = wide.st_blocks,
        .st_atim = wide.st_atim, .st_mtim = wide.st_mtim, .st_ctim = wide.st_ctim,
    };
    return status->st_size == wide.st_size && status->st_ino == wide.st_ino ? 0 : fail(EOVERFLOW);
#endif
}

#define STATS(before, after, type, implementation) \
    int before##stat##after(const char *path, type *out) { return implementation(AT_FDCWD, path, out, 0); } \
    int before##lstat##after(const char *path, type *out) \
    { return implementation(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW); } \
    int before##fstat##after(int fd, type *out) \
    { return fd < 0 ? fail(EBADF) : implementation(fd, "", out, AT_EMPTY_PATH); } \
    int before##fstatat##after(int at, const char *path, type *out, int flags) \
    { return implementation(at, path, out, flags); }

STATS(, , struct stat, status_at)
STATS(, 64, struct stat64, status_at64)

/* Programs built before glibc 2.33 call the forms that take a version. */
#define VERSIONED_STATS(bits) \
    int __xstat##bits(int version, const char *path, struct stat##bits *out) \
    { return status_at##bits(AT_FDCWD, path, out, 0); } \
    int __lxstat##bits(int version, const char *path, struct stat##bits *out) \
    { return status_at##bits(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW); } \
    int __fxstat##bits(int version, int fd, struct stat##bits *out) \
    { return fd < 0 ? fail(EBADF) : status_at##bits(fd, "", out, AT_EMPTY_PATH); } \
    int __fxstatat##bits(int version, int at, const char *path, struct stat##bits *out, int flags) \
    { return status_at##bits(at, path, out, flags); }

VERSIONED_STATS()
VERSIONED_STATS(64)

#ifndef __LP64__
/* The start of the struct that a 32-bit program with a 64-bit time_t passes. */
struct stat_time64 {
    uint64_t st_dev, st_ino;
    uint32_t st_mode, st_nlink, st_uid, st_gid;
    uint64_t st_rdev;
};

int __fstatat64_time64(int, const char *, struct stat_time64 *, int);

static int status_at_time64(int at, const char *path, struct stat_time64 *status, int flags)
{
    struct target target;
    if (NEXT(__fstatat64_time64)(at, redirect(&target, at, path, LINK_BY_FLAGS(flags)), status, flags) < 0)
        return -1;
    SHOW_AS_DEVICE(status, at, &target);
    return 0;
}

STATS(__, 64_time64, struct stat_time64, status_at_time64)
#endif

int statx(int at, const char *path, int flags, unsigned mask, struct statx *status)
{
    struct target target;
    if (NEXT(statx)(at, redirect(&target, at, path, LINK_BY_FLAGS(flags)), flags, mask, status) < 0)
        return -1;
    dev_t number = S_ISSOCK(status->stx_mode) ? number_behind(at, &target) : 0;
    if (number) {
        status->stx_mode = S_IFCHR | 0666;
        status->stx_rdev_major = major(number);
        status->stx_rdev_minor = minor(number);
    }
    return 0;
}
