/* Debian has no unwinder for musl. GCC's, built for glibc, lacks only this function there. */

#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stddef.h>

/* The unwinder's references are weak, so a static link would leave them null. */
__attribute__((used)) static void *const needed[] = {pthread_once, pthread_mutex_lock, pthread_mutex_unlock};

/* The start of glibc's struct dl_find_object on x86-64. */
typedef struct Found {
    unsigned long long flags;
    void *start, *end, *link_map, *frame_table;
} Found;

typedef struct Search {
    size_t address;
    Found *found;
} Search;

static int search_object(struct dl_phdr_info *object, size_t size, void *data) {
    Search *search = data;
    int holds_address = 0;
    (void) size;
    search->found->frame_table = NULL;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        size_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && search->address - start < part->p_memsz)
            holds_address = 1;
        if (part->p_type == PT_GNU_EH_FRAME)
            search->found->frame_table = (void *) start;
    }
    return holds_address;
}

__attribute__((visibility("hidden"))) int _dl_find_object(void *address, Found *found) {
    return dl_iterate_phdr(search_object, &(Search) {(size_t) address, found}) ? 0 : -1;
}
