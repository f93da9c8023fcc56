/* The C library's functions that open, list or change a path. */
#include "preload.h"

#include <dirent.h>
#include <glob.h>
#include <spawn.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <utime.h>

/* Opening */

int connect_to(const char *path, int open_flags)
{
    struct sockaddr_un node = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof node.sun_path)
        return fail(ENOENT);
    strcpy(node.sun_path, path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | (open_flags & O_CLOEXEC ? SOCK_CLOEXEC : 0), 0);
    if (fd < 0 || RETRY(connect(fd, (struct sockaddr *)&node, sizeof node)) == 0)
        return fd;
    int error = errno == ECONNREFUSED ? ENODEV : errno;
    close(fd);
    return fail(error);
}

static int open_any(int at, const char *path, int flags, mode_t mode)
{
    struct target target;
    path = redirect(&target, at, path, flags & O_NOFOLLOW ? KEEP_LINK : FOLLOW_LINK);
    if (number_at(&target))
        return flags & O_DIRECTORY ? fail(ENOTDIR) : connect_to(path, flags);
    return NEXT(openat)(at, path, flags, mode);
}

#define MODE(flags) ({ \
    va_list rest; \
    va_start(rest, flags); \
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest); \
    mode; })

#define OPENERS(bits, large) \
    int open##bits(const char *path, int flags, ...) { return open_any(AT_FDCWD, path, flags | large, MODE(flags)); } \
    int openat##bits(int at, const char *path, int flags, ...) \
    { return open_any(at, path, flags | large, MODE(flags)); } \
    int __open##bits##_2(const char *path, int flags) { return open_any(AT_FDCWD, path, flags | large, 0); } \
    int __openat##bits##_2(int at, const char *path, int flags) { return open_any(at, path, flags | large, 0); } \
    int creat##bits(const char *path, mode_t mode) \
    { return open_any(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | large, mode); } \
    FILE *fopen##bits(const char *path, const char *mode) \
    { \
        struct target target; \
        path = redirect(&target, AT_FDCWD, path, FOLLOW_LINK); \
        if (!number_at(&target)) \
            return NEXT(fopen##bits)(path, mode); \
        int fd = connect_to(path, strchr(mode, 'e') ? O_CLOEXEC : 0); \
        return fd < 0 ? NULL : fdopen(fd, mode); \
    }

OPENERS(, 0)
OPENERS(64, O_LARGEFILE)

/* Calls that act on the server's folder in place of the machine's own files */

#define REDIRECTED(type, name, at, last_link, parameters, ...) \
    type name parameters \
    { \
        struct target target; \
        path = redirect(&target, at, path, last_link); \
        return NEXT(name)(__VA_ARGS__); \
    }
#define FOLLOWING(type, name, ...) REDIRECTED(type, name, AT_FDCWD, FOLLOW_LINK, __VA_ARGS__)
#define NOT_FOLLOWING(type, name, ...) REDIRECTED(type, name, AT_FDCWD, KEEP_LINK, __VA_ARGS__)
#define BY_FLAGS(name, ...) REDIRECTED(int, name, at, LINK_BY_FLAGS(flags), __VA_ARGS__)

#define REDIRECTED_IN_BOTH_SIZES(bits) \
    FOLLOWING(FILE *, freopen##bits, (const char *path, const char *mode, FILE *file), path, mode, file) \
    FOLLOWING(int, statfs##bits, (const char *path, struct statfs##bits *out), path, out) \
    FOLLOWING(int, truncate##bits, (const char *path, off##bits##_t size), path, size) \
    FOLLOWING(int, scandir##bits, \
              (const char *path, struct dirent##bits ***out, int (*keep)(const struct dirent##bits *), \
               int (*order)(const struct dirent##bits **, const struct dirent##bits **)), \
              path, out, keep, order)

REDIRECTED_IN_BOTH_SIZES()
REDIRECTED_IN_BOTH_SIZES(64)
FOLLOWING(DIR *, opendir, (const char *path), path)
FOLLOWING(int, chdir, (const char *path), path)
FOLLOWING(int, access, (const char *path, int mode), path, mode)
FOLLOWING(int, eaccess, (const char *path, int mode), path, mode)
FOLLOWING(int, euidaccess, (const char *path, int mode), path, mode)
BY_FLAGS(faccessat, (int at, const char *path, int mode, int flags), at, path, mode, flags)
NOT_FOLLOWING(ssize_t, readlink, (const char *path, char *text, size_t size), path, text, size)
REDIRECTED(ssize_t, readlinkat, at, KEEP_LINK, (int at, const char *path, char *text, size_t size),
           at, path, text, size)
FOLLOWING(int, chmod, (const char *path, mode_t mode), path, mode)
NOT_FOLLOWING(int, lchmod, (const char *path, mode_t mode), path, mode)
BY_FLAGS(fchmodat, (int at, const char *path, mode_t mode, int flags), at, path, mode, flags)
FOLLOWING(int, chown, (const char *path, uid_t user, gid_t group), path, user, group)
NOT_FOLLOWING(int, lchown, (const char *path, uid_t user, gid_t group), path, user, group)
BY_FLAGS(fchownat, (int at, const char *path, uid_t user, gid_t group, int flags), at, path, user, group, flags)
FOLLOWING(int, utime, (const char *path, const struct utimbuf *times), path, times)
FOLLOWING(int, utimes, (const char *path, const struct timeval times[2]), path, times)
BY_FLAGS(utimensat, (int at, const char *path, const struct timespec times[2], int flags), at, path, times, flags)
FOLLOWING(int, posix_spawn_file_actions_addopen,
          (posix_spawn_file_actions_t *actions, int fd, const char *path, int flags, mode_t mode),
          actions, fd, path, flags, mode)

#define ATTRIBUTES(KIND, l) \
    KIND(ssize_t, l##getxattr, (const char *path, const char *key, void *out, size_t size), path, key, out, size) \
    KIND(ssize_t, l##listxattr, (const char *path, char *out, size_t size), path, out, size) \
    KIND(int, l##removexattr, (const char *path, const char *key), path, key) \
    KIND(int, l##setxattr, (const char *path, const char *key, const void *value, size_t size, int flags), \
         path, key, value, size, flags)

ATTRIBUTES(FOLLOWING, )
ATTRIBUTES(NOT_FOLLOWING, l)

ssize_t __readlink_chk(const char *path, char *text, size_t size, size_t room)
{
    if (size > room)
        abort();
    return readlink(path, text, size);
}

/* glibc resolves and matches paths with calls of its own that no library can replace. */

char *realpath(const char *path, char *resolved)
{
    struct target target;
    path = redirect(&target, AT_FDCWD, path, FOLLOW_LINK);
    /* Before glibc 2.36, dlsym finds the oldest realpath, which needs a buffer. */
    char buffer[PATH_MAX];
    const char *found = NEXT(realpath)(path, resolved ? resolved : buffer);
    if (found && target.virtual_path)
        found = resolved ? strcpy(resolved, target.virtual_path) : target.virtual_path;
    return found && !resolved ? strdup(found) : (char *)found;
}

char *__realpath_chk(const char *path, char *resolved, size_t room)
{
    if (room < PATH_MAX)
        abort();
    return realpath(path, resolved);
}

#define GLOB(bits) \
    int glob##bits(const char *pattern, int flags, int (*on_error)(const char *, int), glob##bits##_t *found) \
    { \
        if (!(flags & GLOB_ALTDIRFUNC)) { \
            found->gl_opendir = (void *)opendir, found->gl_readdir = (void *)readdir##bits; \
            found->gl_closedir = (void *)closedir, found->gl_stat = stat##bits, found->gl_lstat = lstat##bits; \
        } \
        return NEXT(glob##bits)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found); \
    }

GLOB()
GLOB(64)

/* Calls that would add, remove or rename a virtual path. They fail as they do for a user who is not root. */

#define REFUSED_IF(name, condition, parameters, ...) \
    int name parameters \
    { \
        struct target target; \
        return condition ? fail(EPERM) : NEXT(name)(__VA_ARGS__); \
    }
#define VIRTUAL_AT(at, path) (redirect(&target, at, path, KEEP_LINK), target.virtual_path != NULL)
#define VIRTUAL(path) VIRTUAL_AT(AT_FDCWD, path)

REFUSED_IF(unlink, VIRTUAL(path), (const char *path), path)
REFUSED_IF(unlinkat, VIRTUAL_AT(at, path), (int at, const char *path, int flags), at, path, flags)
REFUSED_IF(remove, VIRTUAL(path), (const char *path), path)
REFUSED_IF(rmdir, VIRTUAL(path), (const char *path), path)
REFUSED_IF(mkdir, VIRTUAL(path), (const char *path, mode_t mode), path, mode)
REFUSED_IF(mkdirat, VIRTUAL_AT(at, path), (int at, const char *path, mode_t mode), at, path, mode)
REFUSED_IF(mkfifo, VIRTUAL(path), (const char *path, mode_t mode), path, mode)
REFUSED_IF(mkfifoat, VIRTUAL_AT(at, path), (int at, const char *path, mode_t mode), at, path, mode)
REFUSED_IF(symlink, VIRTUAL(path), (const char *text, const char *path), text, path)
REFUSED_IF(symlinkat, VIRTUAL_AT(at, path), (const char *text, int at, const char *path), text, at, path)
REFUSED_IF(link, VIRTUAL(old) || VIRTUAL(new), (const char *old, const char *new), old, new)
REFUSED_IF(linkat, VIRTUAL_AT(from, old) || VIRTUAL_AT(to, new),
           (int from, const char *old, int to, const char *new, int flags), from, old, to, new, flags)
REFUSED_IF(rename, VIRTUAL(old) || VIRTUAL(new), (const char *old, const char *new), old, new)
REFUSED_IF(renameat, VIRTUAL_AT(from, old) || VIRTUAL_AT(to, new),
           (int from, const char *old, int to, const char *new), from, old, to, new)
REFUSED_IF(renameat2, VIRTUAL_AT(from, old) || VIRTUAL_AT(to, new),
           (int from, const char *old, int to, const char *new, unsigned flags), from, old, to, new, flags)

/* A node with the number of a DRM or accel device would lead to the machine's own, wherever it was made. */
static int make_node(int at, const char *path, mode_t mode, dev_t number)
{
    struct target target;
    int is_npu = S_ISCHR(mode) && (major(number) == DRM_MAJOR || major(number) == ACCEL_MAJOR);
    if (VIRTUAL_AT(at, path) || (is_npu && server_folder()[0]))
        return fail(EPERM);
    return syscall(SYS_mknodat, at, path, mode, (unsigned)number);
}

int mknod(const char *path, mode_t mode, dev_t number) { return make_node(AT_FDCWD, path, mode, number); }
int mknodat(int at, const char *path, mode_t mode, dev_t number) { return make_node(at, path, mode, number); }

/* Programs built before glibc 2.33 call the forms that take a version. */
int __xmknod(int version, const char *path, mode_t mode, dev_t *number)
{
    return make_node(AT_FDCWD, path, mode, *number);
}

int __xmknodat(int version, int at, const char *path, mode_t mode, dev_t *number)
{
    return make_node(at, path, mode, *number);
}
