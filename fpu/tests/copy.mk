# SPDX-License-Identifier: MIT
# An IFUNC resolver runs before the sanitizers start, and in a static program before there is a
# stack canary to read.
$(call objects,fpu/hosted/memcpy.c fpu/copy/kernels.c fpu/copy/processor.c): \
	EXTRA_CFLAGS += -fno-sanitize=all -fno-stack-protector

# These run while a guest's registers are live, and those sanitizers' own code would change them.
$(call objects,fpu/copy/borrowing.c fpu/copy/choice.c): EXTRA_CFLAGS += -fno-sanitize=address,thread

$(call objects,fpu/tests/test_copy_borrow.c): EXTRA_CFLAGS += -mgeneral-regs-only \
	-fno-sanitize=all -include fpu/core/freestanding.h
$(B)/fpu/tests/test_copy_kernels: $(call objects,fpu/tests/copy_model.S)

# One small program, bound to vfpu_memcpy() in each way that it can be. See test_copy_choice.c.
COPY_USER := $(call objects,fpu/tests/programs/copy_user.c)
COPY_USERS := $(addprefix $(B)/fpu/tests/copy_user_,shared core $(if $(SANITIZE),,static static-pie))
$(COPY_USER): EXTRA_CFLAGS += -fPIE
$(B)/fpu/tests/copy_user_shared: $(B)/libvfpu.so
$(B)/fpu/tests/copy_user_shared: COPY_LINK := -Wl,-z,now,-rpath,'$$ORIGIN/../..'
$(B)/fpu/tests/copy_user_core: $(B)/libvfpu-core.a
$(B)/fpu/tests/copy_user_static $(B)/fpu/tests/copy_user_static-pie: $(B)/libvfpu.a
$(B)/fpu/tests/copy_user_static: COPY_LINK := -static
$(B)/fpu/tests/copy_user_static-pie: COPY_LINK := -static-pie
$(COPY_USERS): $(COPY_USER)
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CC) $(HOST_LDFLAGS) $(COPY_LINK) -o $@ $(COPY_USER) $(filter-out %.o,$^)
$(B)/fpu/tests/test_copy_choice: | $(COPY_USERS)
