#include "vcpu/kvm/tables.h"

#include <sys/mman.h>

#include "vcpu/kvm/vm.h"

#define ARENA_SIZE BLOCK

/* Deleting a slot makes KVM forget every guest's mappings, so this many are renewed together. */
#define RENEW_BATCH 8

/* In an arena's first page, which no guest maps. */
struct arena {
    struct arena *next;
    uint64_t physical, used;
    uint32_t slot, loans;
};

static void push(struct arena **list, struct arena *arena)
{
    arena->next = *list;
    *list = arena;
}

static struct arena *pop(struct arena **list)
{
    struct arena *arena = *list;

    *list = arena->next;
    return arena;
}

static void retire_if_dead(struct vm *vm, struct arena *arena)
{
    if (arena->loans || arena == vm->tables.current ||
        madvise(vm_at(vm, arena->physical + PAGE), ARENA_SIZE - PAGE, MADV_DONTNEED))
        return;
    push(&vm->tables.dead, arena);
    vm->tables.dead_count++;
}

/* An arena whose slot cannot be renewed is given up. */
static void renew_dead(struct vm *vm)
{
    for (; vm->tables.dead_count; vm->tables.dead_count--) {
        struct arena *arena = pop(&vm->tables.dead);

        if (vm_renew_slot(vm, arena->slot, arena->physical, ARENA_SIZE))
            push(&vm->tables.renewed, arena);
    }
}

static struct arena *next_arena(struct vm *vm)
{
    struct tables *tables = &vm->tables;
    uint64_t physical;

    if (!tables->renewed && tables->dead_count >= RENEW_BATCH)
        renew_dead(vm);
    if (tables->renewed)
        return pop(&tables->renewed);
    if (!vm_add_slot(vm, ARENA_SIZE, &physical))
        return NULL;

    struct arena *arena = vm_at(vm, physical);

    *arena = (struct arena){.physical = physical, .slot = vm->slots - 1};
    return arena;
}

uint64_t tables_take(struct vm *vm, uint64_t size, uint64_t alignment)
{
    struct arena *arena = vm->tables.current, *full = arena;

    if (!arena || round_up(arena->used, alignment) + size > ARENA_SIZE) {
        if (!(arena = next_arena(vm)))
            return 0;
        arena->used = PAGE;
        vm->tables.current = arena;
        if (full)
            retire_if_dead(vm, full);
    }
    arena->used = round_up(arena->used, alignment) + size;
    arena->loans++;
    return arena->physical + arena->used - size;
}

static struct arena *arena_of(const struct vm *vm, uint64_t physical)
{
    return vm_at(vm, round_down(physical, ARENA_SIZE));
}

void tables_share(struct vm *vm, uint64_t physical)
{
    arena_of(vm, physical)->loans++;
}

void tables_give(struct vm *vm, uint64_t physical)
{
    struct arena *arena = arena_of(vm, physical);

    arena->loans--;
    retire_if_dead(vm, arena);
}
