/*
 * Physical pages for page tables.
 *
 * A KVM that shadows page tables does not see the monitor rewrite them, so a page that was once a
 * table stays stale until its slot is deleted. Tables therefore come from arenas, each a slot of
 * its own, whose pages are handed out once. An arena is used again when all of them have come back.
 */
#ifndef VCPU_TABLES_H
#define VCPU_TABLES_H

#include <stdint.h>

struct vm;

struct tables {
    struct arena *current, *dead, *renewed;
    unsigned dead_count;
};

/* The physical address of adjacent zeroed pages, at a multiple of `alignment`; or 0, with errno. */
uint64_t tables_take(struct vm *vm, uint64_t size, uint64_t alignment);

/* Lends the same pages once more: they come back after one more tables_give(). */
void tables_share(struct vm *vm, uint64_t physical);

/* Takes what tables_take() gave. No vCPU is running on those tables, or will again. */
void tables_give(struct vm *vm, uint64_t physical);

#endif
