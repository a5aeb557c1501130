# The two commands that work on a fresh Debian machine: each installs what it lacks first.
# Without a usable /dev/kvm, or with KVM=no, whatever needs KVM runs inside QEMU.

KVM ?= $(shell test -c /dev/kvm && (: <>/dev/kvm) 2>/dev/null && echo yes || echo no)
EMULATED = $(filter no,$(KVM))
with_kvm = $(if $(EMULATED),echo 'There is no usable /dev/kvm: running inside QEMU. Counts are' \
	'exact; times are emulated and mean nothing.' >&2; tools/in-qemu) $(1)

# A plain `make check` builds on every processor; `make -jN check` keeps its N.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: demo check check-slow soak
demo:
	@tools/deps $(if $(EMULATED),,--build)
	@$(MAKE) $(PARALLEL) all
	@$(call with_kvm,$(B)/fpuvm compare </dev/null)

check:
	@tools/deps
	@$(MAKE) $(PARALLEL) test-programs
	@$(MAKE) test

# What only CI has time for: the test_slow_* programs, and the targets that fragments name.
check-slow:
	@tools/deps --ci
	@$(MAKE) $(PARALLEL) test-programs ONLY=test_slow_
	@$(MAKE) test ONLY=test_slow_
	$(if $(SLOW_TARGETS),@$(MAKE) $(PARALLEL) --output-sync $(SLOW_TARGETS))

# A million switches among canaries, in some minutes.
soak: all $(B)/guest-tests/tests/test_soak $(addprefix $(B)/test-guests/,heirs canary-dynamic)
	@export FPUVM_BUILD=$(B) FPUVM_SOAK_SWITCHES=1000000 CK_TIMEOUT_MULTIPLIER=20; \
		$(call with_kvm,$(B)/guest-tests/tests/test_soak)
