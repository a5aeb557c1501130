# SPDX-License-Identifier: MIT
# libvfpu. Everything but the KVM back end and fpu/hosted is freestanding.

VFPU_SONAME := libvfpu.so.0
VFPU_SHARED := libvfpu.so.$(VERSION)

VFPU_SOURCES := $(addprefix fpu/,$(shell grep '^[a-z]' fpu/sources.txt))
VFPU_HOSTED_SOURCES := $(filter fpu/kvm/% fpu/hosted/%,$(VFPU_SOURCES))
VFPU_UNHOSTED_SOURCES := $(filter fpu/copy/freestanding/%,$(VFPU_SOURCES))
VFPU_CORE_SOURCES := $(filter-out $(VFPU_HOSTED_SOURCES) $(VFPU_UNHOSTED_SOURCES),$(VFPU_SOURCES))
VFPU_OBJECTS := $(call objects,$(VFPU_CORE_SOURCES) $(VFPU_HOSTED_SOURCES))

# The library runs while a guest's registers are live, so the compiler must keep out of them.
VFPU_CORE_CFLAGS := -ffreestanding -mgeneral-regs-only -fno-lto
$(call objects,$(VFPU_CORE_SOURCES)): EXTRA_CFLAGS += $(VFPU_CORE_CFLAGS)
$(VFPU_CORE_SOURCES:%=$(B)/lint/%.ok): TIDY_FLAGS := -mgeneral-regs-only
$(VFPU_OBJECTS): EXTRA_CFLAGS += -fPIC -fno-semantic-interposition

$(B)/libvfpu.a: $(VFPU_OBJECTS)
	$(call say,AR,$@) rm -f $@ && $(AR) rcs $@ $^

$(B)/$(VFPU_SHARED): $(VFPU_OBJECTS) fpu/libvfpu.map
	$(call say,LD,$@) $(CC) $(HOST_LDFLAGS) -shared -Wl,-soname,$(VFPU_SONAME) \
		-Wl,--version-script=fpu/libvfpu.map,-Bsymbolic-functions -o $@ $(VFPU_OBJECTS)

$(B)/libvfpu.so: $(B)/$(VFPU_SHARED)
	@ln -sf $(VFPU_SHARED) $(B)/$(VFPU_SONAME) && ln -sf $(VFPU_SONAME) $@

# For kernels. An interrupt there lands on the red zone, and there is no canary or sanitizer. The
# archive has one member, and so no undefined symbol; link with --gc-sections to drop what is unused.
KERNEL_CFLAGS := $(VFPU_CORE_CFLAGS) -mno-red-zone -fno-stack-protector -fno-sanitize=all \
	-U_FORTIFY_SOURCE -ffunction-sections -fdata-sections \
	$(if $(filter -mcmodel=kernel -fno-pic -fno-PIC -fno-pie -fno-PIE,$(CFLAGS)),-fno-pic,-fPIE) \
	$(if $(filter -mfunction-return=thunk-extern,$(CFLAGS)),-DVFPU_RETURN_THUNK)
VFPU_KERNEL_OBJECTS := $(patsubst %,$(B)/obj/kernel/%.o, \
	$(VFPU_CORE_SOURCES) $(VFPU_UNHOSTED_SOURCES))

$(B)/obj/kernel/%.o: %
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(HOST_CPPFLAGS) -std=gnu11 $(WARNINGS) $(CFLAGS) $(KERNEL_CFLAGS) \
		-MMD -MP -c -o $@ $<

$(B)/libvfpu-core.a: $(VFPU_KERNEL_OBJECTS)
	$(call say,AR,$@) $(CC) -r -nostdlib -o $(B)/obj/vfpu-core.o $(VFPU_KERNEL_OBJECTS) && \
		rm -f $@ && $(AR) rcs $@ $(B)/obj/vfpu-core.o

.PHONY: lib lib-core
lib-core: $(B)/libvfpu-core.a
lib: $(B)/libvfpu.a $(B)/libvfpu.so $(B)/libvfpu-core.a
all: lib
