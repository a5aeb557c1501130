# What the end-to-end tests run besides the C guests. A guest whose compiler is missing is not
# built, and its test says that it skipped.

GUEST_LIBRARY := $(addprefix guest-tests/lib/,guest.c registers.c transfer.S)
GUEST_HEADERS := $(wildcard guest-tests/lib/*.h)
OTHERS := $(B)/test-guests
if_present = $(if $(shell $(1) --version 2>/dev/null),$(addprefix $(OTHERS)/,$(2)))

TEST_NEEDS += $(addprefix $(OTHERS)/,libm-dynamic canary-dynamic libm-fixed opener plugin.so \
	files-dynamic)
TEST_NEEDS += $(OTHERS)/libm-pie $(B)/guest-tests/shim.so $(B)/debian/busybox \
	$(call if_present,musl-gcc,libm-musl canary-musl pthreads-musl signals-musl) \
	$(call if_present,gcc,openmp openmp-dynamic) $(call if_present,g++,cxx) \
	$(call if_present,gfortran,fortran) $(call if_present,rustc,rust) \
	$(call if_present,javac,Threads.class) $(if $(shell command -v go),$(OTHERS)/goroutines)

# $(call build_guest,COMMAND) builds $@ from the rule's sources.
build_guest = $(call say,CC,$@) mkdir -p $(@D) && \
	$(1) -o $@ $(filter-out %.h,$^) $(2)

$(OTHERS)/%-pie: guest-tests/guests/%.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS) -fPIE -static-pie -s,$(GUEST_LIBS))

$(OTHERS)/%-dynamic: guest-tests/guests/%.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS) -fPIE -pie,$(GUEST_LIBS))

$(OTHERS)/%-fixed: guest-tests/guests/%.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS) -fno-PIE -no-pie,$(GUEST_LIBS))

$(OTHERS)/opener: guest-tests/dynamic/opener.c
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS),-ldl)

$(OTHERS)/plugin.so: guest-tests/dynamic/plugin.c
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS) -fPIC -shared)

$(OTHERS)/%-musl: guest-tests/guests/%.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,musl-gcc $(GUEST_CFLAGS) $(GUEST_LDFLAGS))

$(OTHERS)/%-musl: guest-tests/test-guests/%.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,musl-gcc $(GUEST_CFLAGS) $(GUEST_LDFLAGS))

$(OTHERS)/files-dynamic: guest-tests/test-guests/files.c $(GUEST_LIBRARY) $(GUEST_HEADERS)
	$(call build_guest,$(GUEST_CC) $(GUEST_CFLAGS) -z noexecstack -Xlinker -rpath='$$ORIGIN/lib')

# The linker warns of libgomp's dlopen(), which only offloading calls.
$(OTHERS)/openmp: guest-tests/languages/openmp.c
	$(call build_guest,gcc $(GUEST_CFLAGS) -fopenmp -static,-lm)

$(OTHERS)/openmp-dynamic: guest-tests/languages/openmp.c
	$(call build_guest,gcc $(GUEST_CFLAGS) -fopenmp,-lm)

$(OTHERS)/goroutines: guest-tests/languages/goroutines.go
	$(call build_guest,GOCACHE=$(abspath $(B))/go-cache go build)

$(OTHERS)/Threads.class: guest-tests/languages/Threads.java
	$(call say,JAVAC,$@) javac -d $(@D) $<

$(OTHERS)/cxx: guest-tests/languages/cxx.cc
	$(call build_guest,g++ -O2 -frounding-math -static -pthread)

$(OTHERS)/fortran: guest-tests/languages/fortran.f90
	$(call build_guest,gfortran -O2 -frounding-math -static)

$(OTHERS)/rust: guest-tests/languages/rust.rs
	$(call build_guest,MAKEFLAGS= rustc -O -C target-feature=+crt-static)

$(B)/guest-tests/shim.so: $(wildcard guest-tests/shim/*.[ch])
	$(call build_guest,$(CC) $(GUEST_CFLAGS) -fPIC -shared,-ldl)

# Without Debian's archive there is no busybox, and the tests that need it skip.
$(B)/debian/busybox:
	-@tools/qemu/fetch busybox $(@D)

# test_system_qemu runs these again inside QEMU, where the gate is ts.
IN_QEMU_TESTS := $(addprefix $(B)/guest-tests/tests/test_,counts programs sabotage threads \
	signals gate sites hosts processes dynamic) $(B)/fpu/tests/test_kvm $(B)/fpu/tests/test_kvm_state
$(B)/guest-tests/tests/test_system_qemu: | $(B)/guest-tests/in-qemu.list
$(B)/guest-tests/in-qemu.list: $(IN_QEMU_TESTS) guest-tests/tests.mk
	@echo $(IN_QEMU_TESTS) >$@
