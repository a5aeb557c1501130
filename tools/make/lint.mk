# `make lint` checks every file, and the layers; `make lint FILES='a.c b.h'` checks those.
# `make format` rewrites.

FILES ?= $(shell find .ci fpu vcpu vmm tools guest-tests -type f 2>/dev/null)
LINT_C = $(filter %.c %.h %.cc,$(FILES))
LINT_SHELL = $(shell grep -lIE '^.!/(usr/)?bin/(env )?(ba)?sh|^. shellcheck shell=' $(FILES) </dev/null)

.PHONY: lint lint-layers format
lint: $(patsubst %,$(B)/lint/%.ok,$(filter %.c,$(FILES))) $(if $(filter file,$(origin FILES)),lint-layers)
	$(if $(LINT_C),$(call say,STYLE,C) clang-format --dry-run --Werror $(LINT_C))
	$(if $(LINT_SHELL),$(call say,SHELL,scripts) shellcheck -x $(LINT_SHELL))

lint-layers: $(VFPU_OBJECTS) $(call objects,$(MONITOR_SOURCES) tools/main.c)
	$(call say,CALLS,layers) tools/make/layers $(B)/obj $^

# A fragment sets TIDY_FLAGS on these targets for files that need flags of their own.
$(B)/lint/%.ok: % .clang-tidy $(filter %.h,$(FILES))
	@mkdir -p $(@D)
	$(call say,TIDY,$<) clang-tidy --quiet $< -- -std=gnu11 $(HOST_CPPFLAGS) $(TIDY_FLAGS) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@clang-format -i $(LINT_C)
