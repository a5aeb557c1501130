/* SPDX-License-Identifier: MIT */
/* Private, and for every folder of the project. */
#ifndef FPU_CORE_COUNT_OF_H
#define FPU_CORE_COUNT_OF_H

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
