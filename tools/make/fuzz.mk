# Each fuzz/fuzz_NAME.c is a libFuzzer target. A script fuzz_NAME.seeds beside it, if there is one,
# is given the build folder and a folder to fill with first inputs.
#   make fuzz                              every target, briefly, with a fixed seed
#   make fuzz ONLY=trace FUZZ_SECONDS=600  one target, at length

FUZZ_SOURCES := $(sort $(foreach word,$(or $(notdir $(ONLY)),*),$(wildcard */fuzz/fuzz_*$(word)*.c)))
FUZZ_LIMIT = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=20000 \
	-max_total_time=10)
FUZZ_BUILD := $(B)/fuzz

$(FUZZ_SOURCES:%.c=$(B)/%): $(B)/%: $(B)/obj/%.o $(B)/libmonitor.a $(B)/libvfpu.a
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CC) $(HOST_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(MONITOR_LIBS)

.PHONY: fuzz fuzz-programs
fuzz-programs: all
	@$(MAKE) B=$(FUZZ_BUILD) CC=clang SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' $(FUZZ_SOURCES:%.c=$(FUZZ_BUILD)/%)

fuzz: $(FUZZ_SOURCES:%.c=%.fuzz)

%.fuzz: fuzz-programs
	@mkdir -p $(FUZZ_BUILD)/$*.corpus
	@if [ -x $*.seeds ]; then $*.seeds $(B) $(FUZZ_BUILD)/$*.corpus; fi
	$(call say,FUZZ,$*) $(FUZZ_BUILD)/$* $(FUZZ_LIMIT) -timeout=20 -close_fd_mask=3 \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/$*.corpus </dev/null \
		2>$(FUZZ_BUILD)/$*.log || { tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@tail -n 1 $(FUZZ_BUILD)/$*.log
