/* The few devices that programs take for granted. None of them reaches a device of the host's. */
#ifndef VMM_DEVICES_H
#define VMM_DEVICES_H

#include "vmm/fs/file.h"

extern const struct file_ops null_ops, zero_ops, random_ops;

#endif
