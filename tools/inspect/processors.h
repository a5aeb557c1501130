/* Where layouts come from, other than this host: built-in processors and tables of CPUID values. */
#ifndef TOOLS_INSPECT_PROCESSORS_H
#define TOOLS_INSPECT_PROCESSORS_H

#include <vfpu/image.h>

#include "tools/inspect/contents.h"

#define PROCESSOR_NAMES "intel, amd, amd-zen2"

struct known_processor;

/* NULL if none has this name. */
const struct known_processor *processor_named(const char *name);

/* The features that its current models have. */
uint64_t processor_features(const struct known_processor *processor);

/* Its standard layout, with those of `features` that any of its models has. */
void processor_layout(const struct known_processor *processor, uint64_t features,
                      struct vfpu_layout *layout);

/* The name of the processor whose standard images are known by this size, or NULL. */
const char *processor_of_size(size_t size);

/* The layout of a standard image of `size` bytes from a machine with this XCR0, if we know one. */
bool processor_guess(uint64_t xcr0, size_t size, uint32_t mxcsr_mask, struct vfpu_layout *layout);

/*
 * Reads CPUID leaf 0xD from a text file. `cpu` picks one of several processors, and may be NULL if
 * there is only one. Reports a failure.
 */
bool cpuid_table_read(const struct contents *file, const char *cpu,
                      struct vfpu_cpuid leaf[VFPU_COMPONENTS]);

#endif
