# make install, install-lib (libvfpu alone), uninstall and dist.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
INSTALL ?= install

# fpuvm finds its guests from its own path, so these two follow PREFIX alone.
bin_to = $(DESTDIR)$(PREFIX)/bin
libexec_to = $(DESTDIR)$(PREFIX)/libexec/fpuvm
lib_to = $(DESTDIR)$(LIBDIR)
include_to = $(DESTDIR)$(INCLUDEDIR)/vfpu
man_to = $(DESTDIR)$(MANDIR)

VFPU_HEADERS := $(wildcard fpu/include/vfpu/*.h)
VFPU_ARCHIVES := libvfpu.a libvfpu-core.a

# Each header has a page, and each of its functions a link to that page.
page_of = vfpu_$(patsubst vfpu,core,$(basename $(notdir $(1))))
functions_of = $(shell awk -v list=1 -f fpu/man/from-header.awk $(1))
VFPU_PAGES = libvfpu $(foreach h,$(VFPU_HEADERS),$(call page_of,$(h)) $(call functions_of,$(h)))

$(B)/man3/libvfpu.3: $(VFPU_HEADERS) $(wildcard fpu/man/*.* fpu/man/examples/*)
	$(call say,MAN,$(@D)) rm -rf $(@D) && mkdir -p $(@D)
	@set -e; $(foreach h,$(VFPU_HEADERS),page=$(call page_of,$(h)); \
		awk -v version=$(VERSION) -v page=$$page -v example=fpu/man/examples/$${page#vfpu_}.c \
			-v errors=fpu/include/vfpu/error.h -f fpu/man/from-header.awk $(h) >$(@D)/$$page.3; \
		for name in $(call functions_of,$(h)); do echo ".so man3/$$page.3" >$(@D)/$$name.3; done;)
	@cp fpu/man/libvfpu.3 $@

# pkg-config needs a space in a path to be escaped.
space := $(subst ,, )
pc_path = $(subst $(space),\\ ,$(subst &,\&,$(patsubst $(PREFIX)/%,$${prefix}/%,$(1))))

CMAKE_FILES := vfpu-config.cmake vfpu-config-version.cmake
cmake_path = $(subst &,\&,$(1))

# $(call fill_in,ESCAPE,TEMPLATE,FILE)
fill_in = sed -e 's|@PREFIX@|$(call $(1),$(PREFIX))|' -e 's|@LIBDIR@|$(call $(1),$(LIBDIR))|' \
	-e 's|@INCLUDEDIR@|$(call $(1),$(INCLUDEDIR))|' -e 's|@VERSION@|$(VERSION)|' $(2) >"$(3)" && \
	chmod 644 "$(3)"

.PHONY: man install install-lib uninstall dist
man: $(B)/man3/libvfpu.3
all: man

install-lib: lib man
	$(INSTALL) -d "$(lib_to)/pkgconfig" "$(lib_to)/cmake/vfpu" "$(include_to)" "$(man_to)/man3"
	$(INSTALL) -m 644 $(VFPU_HEADERS) "$(include_to)"
	$(INSTALL) -m 644 $(VFPU_ARCHIVES:%=$(B)/%) $(B)/$(VFPU_SHARED) "$(lib_to)"
	ln -sf $(VFPU_SHARED) "$(lib_to)/$(VFPU_SONAME)"
	ln -sf $(VFPU_SONAME) "$(lib_to)/libvfpu.so"
	$(INSTALL) -m 644 $(B)/man3/*.3 "$(man_to)/man3"
	@$(call fill_in,pc_path,fpu/vfpu.pc.in,$(lib_to)/pkgconfig/vfpu.pc)
	@for file in $(CMAKE_FILES); do \
		$(call fill_in,cmake_path,fpu/cmake/$$file.in,$(lib_to)/cmake/vfpu/$$file) || exit; done

install: install-lib $(B)/fpuvm $(BUNDLED_GUESTS)
	$(INSTALL) -d "$(bin_to)" "$(libexec_to)/guests" "$(man_to)/man1"
	$(INSTALL) -m 755 $(B)/fpuvm "$(bin_to)"
	$(INSTALL) -m 755 $(BUNDLED_GUESTS) "$(libexec_to)/guests"
	$(INSTALL) -m 644 tools/fpuvm.1 "$(man_to)/man1"

remove = for file in $(2); do rm -f "$(1)/$$file" || exit; done

uninstall:
	@$(call remove,$(bin_to),fpuvm)
	@$(call remove,$(libexec_to)/guests,$(notdir $(BUNDLED_GUESTS)))
	@$(call remove,$(include_to),$(notdir $(VFPU_HEADERS)))
	@$(call remove,$(lib_to),$(VFPU_ARCHIVES) $(VFPU_SHARED) $(VFPU_SONAME) libvfpu.so pkgconfig/vfpu.pc)
	@$(call remove,$(lib_to)/cmake/vfpu,$(CMAKE_FILES))
	@$(call remove,$(man_to),man1/fpuvm.1 $(VFPU_PAGES:%=man3/%.3))
	@rmdir "$(libexec_to)/guests" "$(libexec_to)" "$(include_to)" "$(lib_to)/cmake/vfpu" \
		2>/dev/null || true

# In a checkout, the files that git tracks. In an unpacked tarball, those that it came with.
DIST := fpuvm-$(VERSION)
DIST_ROOTS = $(wildcard .ci .clang-* .gitignore LICENSE Makefile *.md docs fpu guest-tests tools \
	vcpu vmm)

dist:
	@mkdir -p $(B)
	$(call say,TAR,$(B)/$(DIST).tar.gz) \
		{ git ls-files $(DIST_ROOTS) 2>/dev/null | grep . || find $(DIST_ROOTS) ! -type d; } | \
		LC_ALL=C sort | tar --owner=0 --group=0 --numeric-owner --transform='s,^,$(DIST)/,S' \
		-czf $(B)/$(DIST).tar.gz -T -
