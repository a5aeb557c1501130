/* Divides a file's executable segments into stretches, by what the file says of its functions. */
#ifndef VCPU_BOUNDS_H
#define VCPU_BOUNDS_H

#include "vcpu/gate/binary.h"

struct stretch {
    uint64_t start, end;
    enum {
        STRETCH_FUNCTION,
        STRETCH_GAP,  /* between functions: padding, data, or code without bounds */
        STRETCH_DATA, /* outside every section of code */
    } kind;
};

/* Starts as zeros. Each list is made when it is first needed. */
struct bounds {
    struct function_list {
        struct function {
            uint64_t start, end;
        } * functions;
        size_t count, capacity;
        bool made;
    } unwound, named;
};

/*
 * Each takes a gap that holds `address`, and narrows it to the stretch that does. Every address in
 * that stretch gives the same one. The first goes by the unwind tables; the second, which reads
 * more, by sections and symbols. False if memory ran out.
 */
bool bounds_by_unwinding(struct bounds *bounds, struct binary *binary, uint64_t address,
                         struct stretch *stretch);
bool bounds_by_names(struct bounds *bounds, struct binary *binary, uint64_t address,
                     struct stretch *stretch);

void bounds_free(struct bounds *bounds);

#endif
