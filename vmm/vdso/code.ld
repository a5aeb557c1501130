/* One read-only segment whose addresses are its offsets, as every libc expects of a vDSO. */
PHDRS {
    all PT_LOAD FLAGS(5) FILEHDR PHDRS;
    dynamic PT_DYNAMIC FLAGS(4);
    unwind PT_GNU_EH_FRAME;
}

SECTIONS {
    . = SIZEOF_HEADERS;
    .hash : { *(.hash) } :all
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_d : { *(.gnu.version_d) }
    .dynamic : { *(.dynamic) } :all :dynamic
    .eh_frame_hdr : { *(.eh_frame_hdr) } :all :unwind
    .eh_frame : { *(.eh_frame) } :all
    .text : { *(.text) }
    HIDDEN(vdso_page = ALIGN(4096));
    /DISCARD/ : { *(.data .bss .note.* .comment) }
}

VERSION {
    LINUX_2.6 { global: __vdso_*; local: *; };
}
