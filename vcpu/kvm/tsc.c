#include "vcpu/kvm/tsc.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* KVM_VCPU_TSC_CTRL and KVM_VCPU_TSC_OFFSET, which older headers lack. */
#define GROUP_TSC        0
#define ATTRIBUTE_OFFSET 0

static bool linux_trusts_it(void)
{
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
    char names[256] = " ";

    if (fd < 0)
        return false;

    bool ok = read(fd, names + 1, sizeof(names) - 2) > 0 && strstr(names, " tsc ");

    close(fd);
    return ok;
}

uint64_t tsc_share(int vcpu_fd)
{
    const uint64_t none = 0;
    uint64_t offset = 1;
    const struct kvm_device_attr set = {.group = GROUP_TSC,
                                        .attr = ATTRIBUTE_OFFSET,
                                        .addr = (uintptr_t)&none},
                                 get = {.group = GROUP_TSC,
                                        .attr = ATTRIBUTE_OFFSET,
                                        .addr = (uintptr_t)&offset};

    if (!linux_trusts_it() || ioctl(vcpu_fd, KVM_SET_DEVICE_ATTR, &set) ||
        ioctl(vcpu_fd, KVM_GET_DEVICE_ATTR, &get) || offset)
        return 0;

    int khz = ioctl(vcpu_fd, KVM_GET_TSC_KHZ, 0);

    return khz > 0 ? (uint64_t)khz : 0;
}
