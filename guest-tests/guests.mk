# The bundled guests are static. They take none of the host's flags: no sanitizer runs in a guest, and
# their output must not depend on how fpuvm was built.

GUEST_CC ?= $(CC)
GUEST_CFLAGS = -std=gnu11 -O2 -g -D_GNU_SOURCE -I. -Ifpu/include -ffp-contract=off \
	-frounding-math -fno-math-errno $(WARNINGS)
GUEST_LDFLAGS = -static -Wl,-z,noexecstack
GUEST_LIBS = -lm -pthread

guest_names = $(basename $(notdir $(wildcard guest-tests/$(1)/*.c)))
guest_objects = $(patsubst %,$(B)/obj/guest/%.o,$(1))

BUNDLED_GUESTS := $(addprefix $(B)/guests/,$(call guest_names,guests))
TEST_GUESTS := $(addprefix $(B)/test-guests/,$(call guest_names,test-guests))

# glibc uses SSE wherever it likes, so guests that count their FPU instructions go without it. With
# -frounding-math, clang would put an fwait after each system call.
BARE_GUESTS := $(addprefix guests/,yield twins getpid bursts phases) \
	$(addprefix test-guests/,mark first-use undecodable)
$(addprefix $(B)/,$(BARE_GUESTS)): $(call guest_objects,lib/start)
$(addprefix $(B)/,$(BARE_GUESTS)): GUEST_LIBS = -nostdlib
$(call guest_objects,$(BARE_GUESTS) lib/guest): GUEST_CFLAGS += -ffreestanding \
	-fno-stack-protector -mgeneral-regs-only -fno-rounding-math

$(B)/test-guests/heirs: GUEST_LDFLAGS += -Wl,-e,first_instruction

$(B)/obj/guest/%.o: guest-tests/%.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(GUEST_CC) $(GUEST_CFLAGS) -MMD -MP -c -o $@ $<

$(B)/obj/guest/%.o: guest-tests/%.S
	@mkdir -p $(@D)
	$(call say,AS,$<) $(GUEST_CC) -I. -MMD -MP -c -o $@ $<

$(B)/obj/guest/libguest.a: $(call guest_objects,lib/guest lib/registers lib/transfer)
	$(call say,AR,$@) rm -f $@ && $(AR) qcs $@ $^

$(BUNDLED_GUESTS) $(TEST_GUESTS): $(B)/%: $(B)/obj/guest/%.o $(B)/obj/guest/libguest.a
	@mkdir -p $(@D)
	$(call say,LD,$@) $(GUEST_CC) $(GUEST_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(GUEST_LIBS)

.PHONY: guests
guests: $(BUNDLED_GUESTS)
all: guests
TEST_NEEDS += $(TEST_GUESTS)
