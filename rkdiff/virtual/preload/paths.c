/* Decides which paths lead to the virtual NPU, however they are spelt: relative, with `..`, or through links. */
#include "preload.h"

/* Where the machine's own /dev and /sys are. Tests name a temporary folder. */
#ifndef MACHINE_ROOT
#define MACHINE_ROOT ""
#endif

enum { MOST_LINKS = 40 };

/* These, with all below them, are looked up in the server's folder. One that ends in a colon is a prefix. */
static const char *const virtual_paths[] = {
    "/dev/dri",
    "/dev/accel",
    "/dev/rknpu",
    "/proc/device-tree/compatible",
    "/proc/dri",
    "/proc/rknpu",
    "/sys/bus/platform/drivers/RKNPU",
    "/sys/bus/platform/drivers/rockchip-drm",
    "/sys/bus/platform/drivers/rocket",
    "/sys/class/accel",
    "/sys/class/drm",
    "/sys/class/misc/rknpu",
    "/sys/dev/char/226:",
    "/sys/dev/char/261:",
    "/sys/devices/platform/display-subsystem",
    "/sys/devices/platform/rknn",
    "/sys/devices/rknn",
    "/sys/firmware/devicetree/base/compatible",
    "/sys/kernel/debug/rknpu",
    "/sys/module/rknpu",
    "/sys/module/rocket",
};

static char folder[sizeof(((struct sockaddr_un *)0)->sun_path)];

/* Read once, so that the device stays when the program clears its environment. */
__attribute__((constructor)) static void find_folder(void)
{
    const char *value = getenv("RKDIFF_VIRTUAL_NPU");
    if (value && strlen(value) < sizeof folder)
        strcpy(folder, value);
}

const char *server_folder(void)
{
    if (!folder[0])
        find_folder(); /* Another library's constructor can run before ours. */
    return folder;
}

static int is_within(const char *path, const char *parent)
{
    size_t length = strlen(parent);
    return starts_with(path, parent) && (parent[length - 1] == ':' || !path[length] || path[length] == '/');
}

static int is_virtual(const char *path)
{
    if (!starts_with(path, MACHINE_ROOT))
        return 0;
    /* On every chip, sysfs names the NPU's devices after their addresses, as in fdab0000.npu. */
    const char *suffix = starts_with(path, MACHINE_ROOT "/sys/") ? strstr(path + strlen(MACHINE_ROOT), ".npu") : NULL;
    if (suffix && is_within(suffix, ".npu"))
        return 1;
    for (size_t index = 0; index < sizeof virtual_paths / sizeof *virtual_paths; index++)
        if (is_within(path + strlen(MACHINE_ROOT), virtual_paths[index]))
            return 1;
    return 0;
}

/* Exchanges the start of a path, if there is room. */
static int move_path(char path[PATH_MAX], const char *from, const char *to)
{
    size_t rest = strlen(path) - strlen(from) + 1;
    if (strlen(to) + rest > PATH_MAX)
        return 0;
    memmove(path + strlen(to), path + strlen(from), rest);
    memcpy(path, to, strlen(to));
    return 1;
}

/* The absolute path of a folder as the program thinks of it; empty for the root. */
static int name_folder(int at, char name[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    long length = at == AT_FDCWD ? syscall(SYS_getcwd, name, PATH_MAX) - 1
                                 : syscall(SYS_readlinkat, AT_FDCWD, link, name, PATH_MAX - 1);
    if (length <= 0 || name[0] != '/')
        return 0;
    name[length == 1 ? 0 : length] = 0;
    return 1;
}

/* The length of a link's text, or at most 0 for what is no link. */
static long read_link(char path[PATH_MAX], char *text, size_t room)
{
    int moved = is_virtual(path) && move_path(path, MACHINE_ROOT, folder);
    long length = syscall(SYS_readlinkat, AT_FDCWD, path, text, room);
    if (moved)
        move_path(path, folder, MACHINE_ROOT);
    return length;
}

/* Resolves a path name by name, as the kernel would if the virtual paths were real. True if it met one of them. */
static int walk(int at, const char *path, enum last_link last_link, char done[PATH_MAX])
{
    char pending[PATH_MAX];
    if (strlen(path) >= PATH_MAX)
        return 0;
    done[0] = 0;
    if (path[0] != '/' && !name_folder(at, done))
        return 0;
    int met = is_within(done, folder) && move_path(done, folder, MACHINE_ROOT), links = 0;
    /* What is left lies at the end of the buffer, so that a link's text can be put in front of it. */
    char *rest = strcpy(pending + PATH_MAX - 1 - strlen(path), path);
    while (*(rest += strspn(rest, "/"))) {
        size_t length = strcspn(rest, "/"), end = strlen(done);
        const char *name = rest;
        rest += length;
        if (length == 2 && starts_with(name, "..") && end)
            *strrchr(done, '/') = 0;
        if (length <= 2 && strspn(name, ".") == length)
            continue;
        if (end + length + 2 > PATH_MAX)
            return met;
        done[end] = '/';
        *(char *)mempcpy(done + end + 1, name, length) = 0;
        met |= is_virtual(done);
        long text = *rest || last_link == FOLLOW_LINK ? read_link(done, pending, rest - pending) : 0;
        if (text > 0 && ++links <= MOST_LINKS) {
            rest = memmove(rest - text, pending, text);
            done[*rest == '/' ? 0 : end] = 0;
        }
    }
    return met;
}

const char *redirect(struct target *target, int at, const char *path, enum last_link last_link)
{
    const char *volatile checked = path; /* The headers promise that it is not null; programs do not. */
    int error = errno;
    target->path = path;
    target->virtual_path = NULL;
    if (checked && path[0] && server_folder()[0] && walk(at, path, last_link, target->buffer)) {
        target->path = target->buffer[0] ? target->buffer : "/";
        if (is_virtual(target->buffer)) {
            int moved = move_path(target->buffer, MACHINE_ROOT, folder);
            target->path = moved ? target->buffer : "";
            target->virtual_path = target->buffer + strlen(moved ? folder : MACHINE_ROOT);
        }
    }
    errno = error;
    return target->path;
}

static dev_t number_named(const char *virtual_path)
{
    unsigned minor;
    if (sscanf(virtual_path, "/dev/dri/card%u", &minor) == 1 || sscanf(virtual_path, "/dev/dri/renderD%u", &minor) == 1)
        return makedev(DRM_MAJOR, minor);
    if (sscanf(virtual_path, "/dev/accel/accel%u", &minor) == 1)
        return makedev(ACCEL_MAJOR, minor);
    return strcmp(virtual_path, "/dev/rknpu") == 0 ? makedev(MISC_MAJOR, 127) : 0;
}

dev_t number_at(const struct target *target)
{
    return target->virtual_path ? number_named(target->virtual_path) : 0;
}

dev_t number_of(int fd)
{
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer - 1;
    int error = errno;
    int ours = server_folder()[0] && getpeername(fd, (struct sockaddr *)&peer, &size) == 0 &&
               peer.sun_family == AF_UNIX && is_within(peer.sun_path, folder);
    errno = error;
    return ours ? number_named(peer.sun_path + strlen(folder)) : 0;
}
