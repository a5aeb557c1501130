# The fpuvm command. All but its main() goes into an archive, which the unit tests link too.

MONITOR_SOURCES := $(filter-out $(wildcard */tests/* */fuzz/*) tools/launch/sandbox-rules.c, \
	$(wildcard vcpu/*.[cS] vcpu/*/*.[cS] vmm/*.c vmm/*/*.c tools/*/*.c))
MONITOR_LIBS := -lZydis -ljansson -ldw -lelf -lm -pthread

$(B)/libmonitor.a: $(call objects,$(MONITOR_SOURCES))
	$(call say,AR,$@) rm -f $@ && $(AR) qcs $@ $^

$(B)/fpuvm: $(call objects,tools/main.c) $(B)/libmonitor.a $(B)/libvfpu.a
	$(call say,LD,$@) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(MONITOR_LIBS)

all: $(B)/fpuvm

HOST_CPPFLAGS += -I$(B)/generated

$(B)/generated/syscall_names.h:
	@mkdir -p $(@D)
	$(call say,GEN,$@) $(CC) $(CPPFLAGS) -E -dM -D__NR_fchmodat2=452 -include asm/unistd_64.h \
		-x c /dev/null | \
		sed -n 's/^.define __NR_\([a-z0-9_]*\) \([0-4]\?[0-9]\?[0-9]\)$$/[\2] = "\1",/p' >$@
	@test -s $@

$(B)/obj/vmm/task/names.o $(B)/lint/vmm/task/names.c.ok: $(B)/generated/syscall_names.h

# The vDSO runs in guests, so it takes none of the host's flags.
$(B)/generated/vdso_code.h: vmm/vdso/code.S vmm/vdso/code.ld vmm/vdso/page.h
	@mkdir -p $(@D)
	$(call say,GEN,$@) $(CC) $(CPPFLAGS) -I. -nostdlib -shared -s -o $(@D)/vdso.so $< -Wl,-T,vmm/vdso/code.ld \
		-Wl,-soname,linux-vdso.so.1,--hash-style=both,--eh-frame-hdr,--build-id=none && \
		od -An -v -tu1 $(@D)/vdso.so | sed 's/[0-9][0-9]*/&,/g' >$@

$(B)/obj/vmm/vdso/vdso.o $(B)/lint/vmm/vdso/vdso.c.ok: $(B)/generated/vdso_code.h

$(B)/generated/sandbox_filters.h: tools/launch/sandbox-rules.c tools/launch/sandbox.h
	@mkdir -p $(@D)
	$(call say,GEN,$@) $(CC) $(HOST_CPPFLAGS) -std=gnu11 $(WARNINGS) -o $(@D)/sandbox-rules $< \
		$(LDFLAGS) -lseccomp && $(@D)/sandbox-rules >$@

$(B)/obj/tools/launch/sandbox.o $(B)/lint/tools/launch/sandbox.c.ok: $(B)/generated/sandbox_filters.h
