/* SPDX-License-Identifier: MIT */
/* What freestanding.h sends the compiler's own calls to. */
#include "freestanding.h"

#include <vfpu/base.h>

void *vfpu__memcpy(void *to, const void *from, size_t size);
void *vfpu__memmove(void *to, const void *from, size_t size);
void *vfpu__memset(void *to, int byte, size_t size);

void *vfpu__memcpy(void *to, const void *from, size_t size)
{
    void *at = to;

    __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *vfpu__memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return vfpu__memcpy(to, from, size);
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *vfpu__memset(void *to, int byte, size_t size)
{
    void *at = to;

    __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
    return to;
}
