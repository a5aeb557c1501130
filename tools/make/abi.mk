# fpu/abi/record.txt is what released programs rely on, and test_abi holds the library to it.
# `make abi-record` adds what is new. It refuses to drop or change a line.

.PHONY: abi-record
abi-record: $(B)/libvfpu.so
	@fpu/abi/describe $< >$(B)/abi.txt
	@if grep -vxFf $(B)/abi.txt fpu/abi/record.txt; then \
		echo 'The lines above are no longer true, which breaks existing programs.' >&2; exit 1; fi
	cp $(B)/abi.txt fpu/abi/record.txt
