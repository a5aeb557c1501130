/* SPDX-License-Identifier: MIT */
ENTRY(_start)
SECTIONS {
    . = 1M;
    .text : { KEEP(*(.boot)) *(.text*) }
    .rodata : { *(.rodata*) }
    . = ALIGN(4K);
    .data : { *(.got*) *(.data*) }
    data_end = .;
    .bss : { *(.bss*) *(COMMON) }
    bss_end = .;
    /DISCARD/ : { *(.eh_frame) *(.note*) }
}
