/* A program may reach sd-event only through another library. --as-needed would then drop libsdevent, so
 * pkg-config's flags ask for this symbol, which needs it. */

#include <systemd/sd-event.h>

__attribute__((visibility("hidden"))) const char *(*const sdevent_anchor)(void) = sdevent_version;
