# SPDX-License-Identifier: MIT
# Tests that keep values in the real registers: neither the compiler nor a sanitizer may use them.
$(call objects,$(addprefix fpu/tests/,rig_real.c test_core_model.c test_native.c \
	test_native_amx.c test_native_soak.c test_native_xfd.c)): EXTRA_CFLAGS += \
	-mgeneral-regs-only -fno-sanitize=all -include fpu/core/freestanding.h \
	$(if $(SANITIZE),-DSANITIZED) $(if $(findstring thread,$(SANITIZE)),-DTHREAD_SANITIZED)

# Its coroutines run on small stacks, which it copies and hashes.
$(call objects,fpu/tests/test_system_interleavings.c): EXTRA_CFLAGS += -fno-sanitize=all \
	-O2 -fno-stack-protector -mno-red-zone

$(B)/fpu/tests/test_kvm: EXTRA_LDFLAGS += -Wl,--wrap=ioctl

# The recipe in docs/images.md is run as it stands there.
$(B)/fpu/tests/test_kvm_state: $(B)/obj/fpu/tests/recipe.o
$(B)/obj/fpu/tests/recipe.o: docs/images.md $(wildcard fpu/include/vfpu/*.h)
	@mkdir -p $(@D)
	$(call say,CC,$<) awk '/^```/ { on = /^```c$$/; next } on' $< | \
		$(CC) $(HOST_CPPFLAGS) $(HOST_CFLAGS) -Wno-missing-prototypes -x c -c -o $@ -

$(B)/fpu/tests/test_slow_builds: | $(B)/libvfpu.so $(B)/libvfpu-core.a $(B)/man3/libvfpu.3

SOAK_NATIVE_SWITCHES ?= 1000000000

.PHONY: soak-native
soak: soak-native
soak-native: $(B)/fpu/tests/test_native_soak
	@FPUVM_SOAK_NATIVE_SWITCHES=$(SOAK_NATIVE_SWITCHES) CK_TIMEOUT_MULTIPLIER=20 $<
