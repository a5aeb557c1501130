# Each tests/test_NAME.c is one Check program. Other files in a tests/ folder support them, and the
# library's also serve the folders above it.

TEST_FOLDERS := fpu vcpu vmm tools guest-tests
TEST_SOURCES := $(wildcard $(TEST_FOLDERS:%=%/tests/test_*.c))
SUPPORT_SOURCES := $(filter-out $(TEST_SOURCES),$(wildcard $(TEST_FOLDERS:%=%/tests/*.c)))
TESTS += $(TEST_SOURCES:%.c=$(B)/%)
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)

# Check's macros convert freely between integer types, and pass NULL as a format.
$(call objects,$(TEST_SOURCES) $(SUPPORT_SOURCES)): EXTRA_CFLAGS += -Wno-conversion \
	-Wno-sign-conversion -Wno-format-extra-args

$(B)/libtests.a: $(call objects,$(filter-out guest-tests/%,$(SUPPORT_SOURCES)))
	$(call say,AR,$@) rm -f $@ && $(AR) qcs $@ $^

# The end-to-end tests' support stays with them: they know nothing of the monitor's insides.
$(patsubst %.c,$(B)/%,$(filter guest-tests/%,$(TEST_SOURCES))): \
	$(call objects,$(filter guest-tests/%,$(SUPPORT_SOURCES)))

$(TEST_SOURCES:%.c=$(B)/%): $(B)/%: $(B)/obj/%.o $(B)/libtests.a $(B)/libmonitor.a $(B)/libvfpu.a
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CC) $(HOST_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(EXTRA_LDFLAGS) $(MONITOR_LIBS) $(CHECK_LIBS)

# `make test ONLY='image copy'` runs the programs whose path holds one of the words. EXCEPT drops some.
# The test_slow_* programs run only when ONLY names them.
tests_with = $(sort $(foreach word,$(1),$(foreach t,$(TESTS),$(if $(findstring $(word),$(t:$(B)/%=%)),$(t)))))
QUICK_TESTS = $(filter-out $(call tests_with,test_slow_),$(TESTS))
SELECTED_TESTS = $(filter-out $(call tests_with,$(EXCEPT)),$(if $(ONLY),$(call tests_with,$(ONLY)),$(QUICK_TESTS)))

# These run others.
$(B)/guest-tests/tests/test_slow_bochs $(B)/guest-tests/tests/test_slow_hosts \
	$(B)/tools/tests/test_slow_portable: | $(QUICK_TESTS)

# The test_system_* programs build and boot other things. They take longest, so they start first.
SYSTEM_TESTS = $(filter $(call tests_with,test_system_),$(SELECTED_TESTS))

# A sanitized program is too slow for QEMU.
RUN_TESTS = FPUVM_BUILD=$(B) tools/run-tests $(if $(JOBS),--jobs $(JOBS)) \
	$(if $(SANITIZE),,$(if $(EMULATED),--qemu))

.PHONY: test test-programs
test-programs: all $(SELECTED_TESTS) $(TEST_NEEDS)
test: test-programs
	@$(RUN_TESTS) $(SYSTEM_TESTS) $(filter-out $(SYSTEM_TESTS),$(SELECTED_TESTS))
