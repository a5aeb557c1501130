#include "vcpu/scrub.h"

#include <stdbool.h>

#define DELETE 0x7f

char *scrub(char *text)
{
    char *out = text;

    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        /* U+0080 to U+009F, in UTF-8. Some terminals take U+009B for ESC [. */
        bool wide = in[0] == 0xc2 && (in[1] & 0xe0) == 0x80;

        *out++ = (char)(wide || *in < ' ' || *in == DELETE ? '?' : *in);
        in += wide;
    }
    *out = '\0';
    return text;
}
