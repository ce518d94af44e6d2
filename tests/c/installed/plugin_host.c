/* Loads a plugin, calls its main() and unloads it, some number of times. Fails if the process keeps growing. */

#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

/* The loader and the C library allocate a little at first. */
enum { SETTLING_ROUNDS = 20 };

static long bytes_in_use(void) {
    long pages = 0;
    FILE *sizes = fopen("/proc/self/statm", "r");
    if (!sizes || fscanf(sizes, "%ld", &pages) != 1)
        exit(EXIT_FAILURE);
    fclose(sizes);
    return pages * 4096 + mallinfo2().uordblks;
}

int main(int argc, char **argv) {
    long settled = 0;
    for (int round = 0; argc == 3 && round < atoi(argv[2]); round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        if (!plugin)
            return fprintf(stderr, "%s\n", dlerror());
        if (((int (*)(void)) dlsym(plugin, "main"))() != 0 || dlclose(plugin) != 0)
            return EXIT_FAILURE;
        /* Once is enough to hear it. */
        if (round == 0 && !freopen("/dev/null", "w", stdout))
            return EXIT_FAILURE;
        if (round == SETTLING_ROUNDS)
            settled = bytes_in_use();
    }
    long growth = settled ? bytes_in_use() - settled : 0;
    return growth > 0 && fprintf(stderr, "it grew by %ld bytes\n", growth);
}
