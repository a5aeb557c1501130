# `make` builds, `make demo` shows the policies at work, `make check` tests. See docs/architecture.md.

VERSION := $(shell awk '$$2 ~ /^VFPU_VERSION_/ { printf dot $$3; dot = "." }' fpu/include/vfpu/base.h)
B ?= build

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings $(if $(WERROR),-Werror)
# SANITIZE=address,undefined or SANITIZE=thread instruments host code. Give it a B of its own.
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
HOST_CPPFLAGS := -D_GNU_SOURCE -DFPUVM_VERSION='"$(VERSION)"' -I. -Ifpu/include $(CPPFLAGS)
HOST_CFLAGS = -std=gnu11 $(WARNINGS) $(SANITIZER_FLAGS) $(CFLAGS)
HOST_LDFLAGS = $(SANITIZER_FLAGS) $(LDFLAGS)

objects = $(patsubst %,$(B)/obj/%.o,$(basename $(1)))
say = $(if $(V),,@printf '  %-5s %s\n' '$(1)' '$(2)';)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
.PHONY: all clean
MAKEFLAGS += --no-print-directory

# EXTRA_CFLAGS is for the fragments below to set on their own objects.
$(B)/obj/%.o: %.c $(B)/flags
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(HOST_CPPFLAGS) $(HOST_CFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

$(B)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call say,AS,$<) $(CC) $(HOST_CPPFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

# A fragment adds its test programs to TESTS, and what they need at run time to TEST_NEEDS.
# `make check-slow` makes the SLOW_TARGETS.
TESTS :=
TEST_NEEDS :=
SLOW_TARGETS :=

include fpu/lib.mk tools/fpuvm.mk
include $(wildcard guest-tests/*.mk fpu/*/*.mk tools/tests/*.mk)
include $(wildcard tools/make/*.mk)

# Whatever has been built is built again when the flags change, here or on the command line.
FLAGS := $(strip $(foreach name,CC AR GUEST_CC HOST_CPPFLAGS HOST_CFLAGS HOST_LDFLAGS GUEST_CFLAGS \
	GUEST_LDFLAGS,$(name)=$($(name))))
FLAGS := $(filter-out -I$(B)/%,$(FLAGS))
ifneq ($(FLAGS),$(shell cat $(B)/flags 2>/dev/null))
.PHONY: $(B)/flags
endif
$(B)/flags: $(MAKEFILE_LIST)
	@mkdir -p $(@D) && printf '%s\n' '$(subst ','\'',$(FLAGS))' >$@

BUILT := $(shell find $(B)/ -name debian -prune -o -type f \
	\( -name '*.[odh]' -o -name '*.ok' -o -perm -u+x \) -print 2>/dev/null)
$(filter-out %.d,$(BUILT)): .EXTRA_PREREQS := $(B)/flags

clean:
	rm -rf $(B)

-include $(filter $(B)/obj/%.d,$(BUILT))
