# SPDX-License-Identifier: MIT
# Copies of the policy core: see fpu/variant/variant.h.

OBJCOPY ?= objcopy
VARIANT_SOURCES = fpu/core
variants = $(patsubst %,$(B)/obj/variant/core_%.o,$(1))

# The search for bad interleavings must find each of these faults.
BUGS := deaf hasty careless
BUG_deaf := handoff.c 's/(void)serve(cpu);/(void)0;/'
BUG_hasty := owner.h 's/^    int error = save_owner(cpu);/SHARED_STORE(\&cpu->owner->home, NULL, RELEASE); &/'
BUG_careless := state.h 's/->home, ACQUIRE)/->home, RELAXED)/'

BENCH_VARIANTS := $(call variants,ordered fenced single)
SEARCH_VARIANTS := $(call variants,searched $(BUGS))

$(call variants,fenced): VARIANT_CFLAGS := -DVFPU_FULL_FENCES
$(call variants,single): VARIANT_CFLAGS := -DVFPU_UNIPROCESSOR
$(SEARCH_VARIANTS): VARIANT_CFLAGS := -O2 -include fpu/tests/search.h
$(call variants,$(BUGS)): VARIANT_SOURCES = $(@:.o=)/core
$(call variants,$(BUGS)): %.o: %/core/state.h

$(B)/obj/variant/core_%/core/state.h: $(wildcard fpu/core/*) fpu/variant/variants.mk
	@mkdir -p $(@D) && cp fpu/core/* $(@D)
	@sed -i $(wordlist 2,99,$(BUG_$*)) $(@D)/$(firstword $(BUG_$*))
	@! diff -rq fpu/core $(@D) >/dev/null || { echo 'the seeded bug "$*" no longer applies'; exit 1; }

# Never sanitized: they are timed, disassembled, or run on stacks that are copied about.
$(BENCH_VARIANTS) $(SEARCH_VARIANTS): $(B)/obj/variant/%.o: fpu/variant/variant.c
	@mkdir -p $(@D)
	$(call say,CC,$< ($*)) $(CC) $(HOST_CPPFLAGS) -std=gnu11 $(WARNINGS) $(CFLAGS) $(KERNEL_CFLAGS) \
		-I$(VARIANT_SOURCES) -Ifpu/core -DVARIANT=$* $(VARIANT_CFLAGS) -MD -MP -c -o $@ $< && \
		$(OBJCOPY) --keep-global-symbol=$* $@

$(B)/libmonitor.a: $(BENCH_VARIANTS)
$(B)/fpu/tests/test_system_interleavings: $(SEARCH_VARIANTS)
$(B)/lint/fpu/variant/variant.c.ok: TIDY_FLAGS := -mgeneral-regs-only -Ifpu/core -DVARIANT=core_ordered
