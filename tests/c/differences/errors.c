/* Bad input for which upstream names a different error. */

#include "harness.h"

SCENARIO(malformed_base64_is_always_einval) {
    const char *const malformed[] = {"aGk", "aGk=aGk="};
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    for (size_t i = 0; i < LENGTH(malformed); i++) {
        setenv("MEMORY_PRESSURE_WRITE", malformed[i], true);
        EXPECT(sd_event_add_memory_pressure(loop, NULL, NULL, NULL), -EINVAL);
    }
}

SCENARIO(a_missing_loop_is_reported_before_a_missing_path) {
    EXPECT(sd_event_add_inotify(NULL, NULL, "missing", IN_CREATE, NULL, NULL), -EINVAL);
    EXPECT(sd_event_add_inotify(SD_EVENT_DEFAULT, NULL, "missing", IN_CREATE, NULL, NULL), -ENOPKG);
}
