# SPDX-License-Identifier: MIT
# The example kernel. The example monitor has no rule: docs/embedding.md builds it as a user would.

EXAMPLE_KERNEL := $(B)/examples/kernel
EXAMPLE_KERNEL_SOURCES := $(addprefix fpu/examples/kernel/,boot.S kernel.c pc.c tasks.c)

$(EXAMPLE_KERNEL): $(wildcard fpu/examples/kernel/*) $(B)/libvfpu-core.a
	@mkdir -p $(@D)
	$(call say,CC,$@) $(CC) -std=gnu11 -O2 -g $(WARNINGS) -Ifpu/include -ffreestanding \
		-mgeneral-regs-only -mno-red-zone -fno-stack-protector -fno-pic -static -nostdlib \
		-Wl,--gc-sections,--build-id=none,-T,fpu/examples/kernel/kernel.ld \
		-o $@.elf $(EXAMPLE_KERNEL_SOURCES) $(B)/libvfpu-core.a && \
		$(OBJCOPY) -O binary $@.elf $@

.PHONY: example-kernel
example-kernel: $(EXAMPLE_KERNEL)
TEST_NEEDS += $(EXAMPLE_KERNEL)
