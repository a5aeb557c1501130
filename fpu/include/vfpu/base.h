/* SPDX-License-Identifier: MIT */
/* The library's version, and the types that every other header needs. */
#ifndef VFPU_BASE_H
#define VFPU_BASE_H

#ifdef __KERNEL__ /* Linux builds without the compiler's headers */
#include <linux/stddef.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
#define VFPU_BEGIN_DECLS extern "C" {
#define VFPU_END_DECLS   }
#else
#define VFPU_BEGIN_DECLS
#define VFPU_END_DECLS
#endif

VFPU_BEGIN_DECLS

/* The version of these headers. As one number, 1.2.3 is 10203. */
#define VFPU_VERSION_MAJOR 0
#define VFPU_VERSION_MINOR 2
#define VFPU_VERSION_PATCH 0
#define VFPU_VERSION       (VFPU_VERSION_MAJOR * 10000 + VFPU_VERSION_MINOR * 100 + VFPU_VERSION_PATCH)

/* The VFPU_VERSION of the library that is running, which may be later than the headers'. */
unsigned vfpu_version(void);

VFPU_END_DECLS

#endif
