/* A program that calls no sd-event function itself. */

#include <stdio.h>

const char *name_the_loop(void);

int main(void) {
    return fputs(name_the_loop(), stdout) < 0;
}
