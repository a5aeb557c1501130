/*
 * Debian has musl, but no Zydis, jansson or elfutils built for it. These few of glibc's functions
 * let its own builds of them load under musl.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WITH_ARGUMENTS(call) \
    va_list args;            \
    va_start(args, format);  \
    int result = call;       \
    va_end(args);            \
    return result

/* NOLINTBEGIN(misc-unused-parameters,clang-analyzer-security.insecureAPI.strcpy) */
int __asprintf_chk(char **text, int flag, const char *format, ...)
{
    WITH_ARGUMENTS(vasprintf(text, format, args));
}

int __snprintf_chk(char *text, size_t size, int flag, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsnprintf(text, size, format, args));
}

int __sprintf_chk(char *text, int flag, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsprintf(text, format, args));
}

int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
                    va_list args)
{
    return vsnprintf(text, size, format, args);
}

void *rawmemchr(const void *bytes, int byte)
{
    const unsigned char *at = bytes;

    while (*at != (unsigned char)byte)
        at++;
    return (void *)at;
}
/* NOLINTEND(misc-unused-parameters,clang-analyzer-security.insecureAPI.strcpy) */
