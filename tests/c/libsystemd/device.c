/* An sd-device monitor on the loop, in a network namespace where the scenario plays udev. */

#include <linux/netlink.h>
#include <systemd/sd-device.h>

#include "harness.h"

static int devices;

static sd_device_monitor *new_monitor(void) {
    sd_device_monitor *monitor;
    enter_sandbox();
    needs(unshare(CLONE_NEWNET) == 0, "network namespaces");
    hide("/run");
    MUST(mkdir("/run/udev", 0700));
    touch("/run/udev/control");
    MUST(sd_device_monitor_new(&monitor));
    return monitor;
}

static void announce_a_device(void) {
    enum { UDEV_GROUP = 2 };
    static const char event[] = "add@/devices/toy\0ACTION=add\0DEVPATH=/devices/toy\0SUBSYSTEM=toys\0SEQNUM=1";
    struct sockaddr_nl monitors = {.nl_family = AF_NETLINK, .nl_groups = UDEV_GROUP};
    int fd = MUST(socket(AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT));
    /* The kernel gets a copy too, and may refuse it. */
    sendto(fd, event, sizeof event, 0, (struct sockaddr *) &monitors, sizeof monitors);
    close(fd);
}

static int on_device(sd_device_monitor *monitor, sd_device *device, void *userdata) {
    (void) device, (void) userdata;
    EXPECT(sd_device_monitor_get_event(monitor) == loop, true);
    devices++;
    return 0;
}

SCENARIO(a_monitors_source_can_be_named_moved_and_turned_off) {
    sd_device_monitor *monitor = new_monitor();
    MUST(sd_device_monitor_attach_event(monitor, loop));
    EXPECT(sd_device_monitor_get_event_source(monitor) == NULL, true);
    MUST(sd_device_monitor_start(monitor, on_device, NULL));
    Source *source = sd_device_monitor_get_event_source(monitor);
    EXPECT(sd_event_source_get_event(source) == loop, true);
    MUST(sd_event_source_set_description(source, "toys"));
    MUST(sd_event_source_set_priority(source, 10));

    Source *busy = quietly(add_busy_socket("busy", 9));
    announce_a_device();
    step(10);
    turn(source, SD_EVENT_OFF);
    drop(busy);
    drain();
    EXPECT(devices, 0);
    turn(source, SD_EVENT_ON);
    drain();
    EXPECT(devices, 1);
    sd_device_monitor_unref(monitor);
}

SCENARIO(a_monitor_that_starts_without_a_loop_takes_the_default_one) {
    sd_device_monitor *monitor = new_monitor();
    MUST(sd_device_monitor_start(monitor, on_device, NULL));
    sd_event_unref(loop);
    EXPECT(sd_event_default(&loop), 0);
    announce_a_device();
    drain();
    EXPECT(devices, 1);
    sd_device_monitor_unref(monitor);
}
