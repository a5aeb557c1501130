$(B)/test-guests/sites-dynamic: guest-tests/test-guests/sites.c
	@mkdir -p $(@D)
	$(call say,LD,$@) $(GUEST_CC) $(GUEST_CFLAGS) -fPIE -pie -o $@ $<

$(B)/test-guests/sites: GUEST_LDFLAGS += -Wl,--build-id

TEST_NEEDS += $(B)/test-guests/sites-dynamic
