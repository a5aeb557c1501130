/* Text from a guest or a file must not drive the terminal that shows it. */
#ifndef VCPU_SCRUB_H
#define VCPU_SCRUB_H

/* Replaces each control character in `text` with '?', and returns `text`. */
char *scrub(char *text);

#endif
