/* Naming the function in which a guest died. */
#ifndef VMM_SYMBOLS_H
#define VMM_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

struct symbol {
    char name[200];
    uint64_t distance; /* from its start */
};

/* The function around an offset in an ELF file, which may be damaged. False if none is known. */
bool symbol_at(int fd, uint64_t offset, struct symbol *symbol);

#endif
