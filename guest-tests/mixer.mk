# The programs of mixer/: mixed/SEED, and NAME.c as NAME/NUMBER. mixer/programs.h has the numbers too.

MIXED_QUICK := $(addprefix $(B)/mixed/,$(shell seq 0 31))
MIXED_SLOW := $(addprefix $(B)/mixed/,$(shell seq 32 127))
PLAIN := $(addprefix $(B)/plain/,$(shell seq 0 15))
CONSTANT := $(addprefix $(B)/constant/,$(shell seq 8 11))

$(B)/mixed/mixer: guest-tests/mixer/mixer.c guest-tests/mixer/truth.h
	@mkdir -p $(@D)
	$(call say,CC,$<) $(GUEST_CC) $(GUEST_CFLAGS) -o $@ $<

$(MIXED_QUICK) $(MIXED_SLOW): $(B)/mixed/%: $(B)/mixed/mixer guest-tests/mixer/link
	@$< $* >$@.s && guest-tests/mixer/link $* $@ $@.s && rm $@.s

$(PLAIN): $(B)/plain/%: guest-tests/mixer/plain.c guest-tests/mixer/link
	@mkdir -p $(@D) && guest-tests/mixer/link $* $@ $<

$(CONSTANT): $(B)/constant/%: guest-tests/mixer/constant.c guest-tests/mixer/link
	@mkdir -p $(@D) && guest-tests/mixer/link $* $@ $<

# One that lacked a tool is tried again.
.PHONY: link-again
$(basename $(wildcard $(patsubst %,$(B)/%/*.missing,mixed plain constant))): link-again

$(B)/vcpu/tests/test_evidence_mixed: | $(MIXED_QUICK)
$(B)/vcpu/tests/test_slow_evidence: | $(MIXED_SLOW)
$(B)/guest-tests/tests/test_gate: | $(MIXED_QUICK) $(PLAIN) $(CONSTANT)
$(B)/guest-tests/tests/test_slow_gate: | $(MIXED_SLOW)
