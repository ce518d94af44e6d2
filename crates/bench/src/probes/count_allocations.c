/* Preloaded to count the calls that allocate. The counted process has one thread. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

static unsigned long count;

unsigned long allocations_so_far(void) {
    return count;
}

#define COUNTED(type, name, parameters, arguments) \
    type name parameters {                         \
        static type(*next) parameters;             \
        if (!next)                                 \
            next = dlsym(RTLD_NEXT, #name);        \
        count++;                                   \
        return next arguments;                     \
    }

COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t items, size_t size), (items, size))
COUNTED(void *, realloc, (void *old, size_t size), (old, size))
COUNTED(void *, aligned_alloc, (size_t align, size_t size), (align, size))
COUNTED(int, posix_memalign, (void **out, size_t align, size_t size), (out, align, size))
