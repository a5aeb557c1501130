# The program whose core files `fpuvm inspect` is tested on. A sanitizer would make them terabytes.

$(B)/tools/tests/crash: tools/tests/programs/crash.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) -std=gnu11 $(WARNINGS) -O2 -pthread -o $@ $<

TEST_NEEDS += $(B)/tools/tests/crash
