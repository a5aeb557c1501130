# The two commands that work on a fresh Debian machine: each installs what it lacks first.
# Without a usable /dev/kvm, or with KVM=no, whatever needs KVM runs inside QEMU.

KVM ?= $(shell test -c /dev/kvm && (: <>/dev/kvm) 2>/dev/null && echo yes || echo no)
EMULATED = $(filter no,$(KVM))
with_kvm = $(if $(EMULATED),echo 'There is no usable /dev/kvm: running inside QEMU. Counts are' \
	'exact; times are emulated and mean nothing.' >&2; tools/in-qemu) $(1)

# A plain `make check` builds on every processor; `make -jN check` keeps its N.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# The test_system_* programs start QEMU, or a compiler, themselves.
KVM_TESTS = $(filter $(patsubst %.c,$(B)/%,$(filter-out $(wildcard */tests/test_system_*), \
	$(shell grep -lE 'KVM|kvm|guest-tests/tests/' $(TEST_SOURCES)))),$(SELECTED_TESTS))

.PHONY: demo check test-emulated soak
demo:
	@tools/deps $(if $(EMULATED),,--build)
	@$(MAKE) $(PARALLEL) all
	@$(call with_kvm,$(B)/fpuvm compare </dev/null)

check:
	@tools/deps
	@$(MAKE) $(PARALLEL) test-programs
	@$(MAKE) $(if $(EMULATED),test-emulated,test)

test-emulated: NATIVE_TESTS = $(filter-out $(KVM_TESTS),$(SELECTED_TESTS))
test-emulated: test-programs
	@export FPUVM_BUILD=$(B); status=0; \
		$(if $(NATIVE_TESTS),tools/run-tests $(NATIVE_TESTS) || status=1;) \
		$(if $(KVM_TESTS),$(call with_kvm,tools/run-tests $(KVM_TESTS)) </dev/null || status=1;) \
		exit $$status

# A million switches among canaries, in some minutes.
soak: all $(B)/guest-tests/tests/test_soak
	@export FPUVM_BUILD=$(B) FPUVM_SOAK_SWITCHES=1000000 CK_TIMEOUT_MULTIPLIER=20; \
		$(call with_kvm,$(B)/guest-tests/tests/test_soak)
