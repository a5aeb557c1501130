# SPDX-License-Identifier: MIT
# Tests that keep values in the real registers: neither the compiler nor a sanitizer may use them.
$(call objects,$(addprefix fpu/tests/,rig_real.c test_core_model.c test_native.c \
	test_native_xfd.c)): EXTRA_CFLAGS += \
	-mgeneral-regs-only -fno-sanitize=all -include fpu/core/freestanding.h \
	$(if $(SANITIZE),-DSANITIZED) $(if $(findstring thread,$(SANITIZE)),-DTHREAD_SANITIZED)

# Its coroutines run on small stacks, which it copies and hashes.
$(call objects,fpu/tests/test_system_interleavings.c): EXTRA_CFLAGS += -fno-sanitize=all \
	-O2 -fno-stack-protector -mno-red-zone

$(B)/fpu/tests/test_kvm: EXTRA_LDFLAGS += -Wl,--wrap=ioctl
