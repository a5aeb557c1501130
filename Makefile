# `make` builds, `make demo` shows the policies at work, `make check` tests. See docs/architecture.md.

VERSION := 0.1.0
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
$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(HOST_CPPFLAGS) $(HOST_CFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

$(B)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call say,AS,$<) $(CC) $(HOST_CPPFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c -o $@ $<

# A fragment adds its test programs to TESTS, and what they need at run time to TEST_NEEDS.
TESTS :=
TEST_NEEDS :=

include fpu/lib.mk tools/fpuvm.mk
include $(wildcard guest-tests/*.mk fpu/*/*.mk tools/tests/*.mk)
include $(wildcard tools/make/*.mk)

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
