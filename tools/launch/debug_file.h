/* The file that holds a stripped ELF file's symbols, as a package such as libc6-dbg installs it. */
#ifndef TOOLS_LAUNCH_DEBUG_FILE_H
#define TOOLS_LAUNCH_DEBUG_FILE_H

#include <libelf.h>

/*
 * Opens the one with the same build ID as `elf`, which is at `path`, or gives -1. It works inside
 * the sandbox only if guests can open files, and it never asks a debuginfod server.
 */
int debug_file_open(Elf *elf, const char *path);

#endif
