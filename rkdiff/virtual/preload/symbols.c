/* Serves programs that look functions up in the C library's own handle, as ctypes.CDLL("libc.so.6").mmap does. */
#include "preload.h"

/* The first version of glibc for each processor. Every later one still has a dlsym of that version. */
#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.4"
#endif

static void *(*real_dlsym)(void *, const char *);

__attribute__((noinline)) static void *look_up(void *handle, const char *name)
{
    static void *this_library;
    Dl_info place;
    if (!this_library && dladdr(&this_library, &place))
        this_library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *found = real_dlsym(handle, name);
    if (!found || !this_library)
        return found;
    /* A library that is preloaded behind this one gets the function that it asked for, or the two would loop. */
    void *own = real_dlsym(this_library, name);
    int replaces = own && own != found && real_dlsym(RTLD_NEXT, name) == found;
    dlerror();
    return replaces ? own : found;
}

void *dlsym(void *handle, const char *name)
{
    if (!real_dlsym)
        real_dlsym = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    /* These two searches depend on who calls. The compiler makes this a tail call, which keeps the caller. */
    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT)
        return real_dlsym(handle, name);
    return look_up(handle, name);
}
