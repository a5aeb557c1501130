#include "vcpu/gate/run.h"

#include <stdlib.h>
#include <string.h>

#include "vcpu/gate/mentions.h"

#define PROLOGUE_MAX 3 /* instructions */
#define STRING_MIN   3 /* code often starts with fewer printable bytes */

void worklist_push(struct code_walk *walk, struct worklist *list, uint64_t item)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 64;
        uint64_t *items = reallocarray(list->items, capacity, sizeof(*items));

        if (!items) {
            walk->out_of_memory = true;
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
}

/* Rows of four bytes are relative to the table, and rows of eight are addresses. */
static void read_table(struct code_walk *walk, uint64_t table, size_t row_size)
{
    for (uint64_t i = 0; i < TABLE_ROWS_MAX && walk->steps_left-- > 0; i++) {
        const uint8_t *row = binary_at(walk->binary, table + i * row_size, row_size);
        uint64_t target;
        int32_t distance;

        /* The next table starts where something else is mentioned. */
        if (!row || (i && (mentions_of(walk, row) & MENTION_ADDRESS)))
            return;
        memcpy(&distance, row, sizeof(distance));
        target = table + (uint64_t)distance;
        if (row_size == sizeof(target))
            memcpy(&target, row, sizeof(target));

        uint64_t to = target - walk->address;

        if (to < walk->size ? walk->marks[to] & MARK_BODY : !binary_code_at(walk->binary, target))
            return;
        if (to < walk->size)
            walk->marks[to] |= MARK_LISTED;
    }
}

/* A table's length is unknown, so a row only vouches for a place where a run starts anyway. */
void run_read_tables(struct code_walk *walk)
{
    while (walk->tables.count) {
        uint64_t table = walk->tables.items[--walk->tables.count];

        read_table(walk, table, sizeof(int32_t));
        read_table(walk, table, sizeof(uint64_t));
    }
}

static bool is_pop(uint8_t opcode)
{
    return (opcode & 0xf8) == 0x58;
}

static void note_branch(struct code_walk *walk, struct run *run, const struct outline *outline,
                        uint64_t target)
{
    uint64_t to = target - walk->address, next = run->end + outline->length;

    /* A call of a weak function that is missing goes to 0. */
    if (!binary_code_at(walk->binary, target))
        run->odd |= target != 0;
    else if (branch_is_far(outline, walk->address + run->end, target))
        run->anchored = true;
    if (to >= walk->size) {
        worklist_push(walk, &walk->exits, target);
        return;
    }
    run->loops |= to == run->start && to < run->end;
    if (walk->marks[to] & MARK_BODY)
        run->odd = true;
    else if (outline->flow == FLOW_JUMP && (walk->marks[to] & MARK_CODE))
        run->anchored = true;
    /* A call over some data is a way to get its address. */
    if (outline->flow == FLOW_CALL && to > next && (walk->bounded || is_pop(walk->bytes[to])))
        walk->marks[next] |= MARK_NAMED;
    worklist_push(walk, walk->bounded || outline->operand_size > 1 ? &walk->reached : &walk->nearby,
                  to);
}

static void note_operand(struct code_walk *walk, struct run *run, const struct outline *outline)
{
    enum mention mention = mention_by(walk->binary, outline);

    if (!mention)
        return;

    uint64_t target = outline_target(outline, walk->bytes + run->end, walk->address + run->end);
    uint64_t to = target - walk->address;

    if (mention == MENTION_BRANCH) {
        note_branch(walk, run, outline, target);
        return;
    }
    if (mention == MENTION_ADDRESS)
        worklist_push(walk, &walk->tables, target);
    else if (!run->anchored && is_far(walk->address + run->end, target))
        run->anchored = binary_segment_at(walk->binary, target);
    if (to < walk->size && (to || mention == MENTION_ACCESS)) {
        uint8_t mark = mention == MENTION_ACCESS ? MARK_READ : MARK_NAMED;

        walk->names_itself |= !(walk->marks[to] & mark);
        walk->marks[to] |= mark;
    }
}

static bool swallows_target(const struct code_walk *walk, uint64_t at, unsigned length)
{
    for (unsigned i = 1; walk->mentions && i < length; i++)
        if (mentions_of(walk, walk->bytes + at + i) & MENTION_NEAR)
            return true;
    return false;
}

static bool starts_padding(struct code_walk *walk, uint64_t at, const struct outline *jump)
{
    uint64_t nops;
    bool padding = outline_skips_nops(walk->cache, jump, walk->bytes + at, walk->size - at, &nops);

    walk->steps_left -= (int64_t)nops;
    return padding;
}

/* Claims the instruction at the run's end, or else says why the run stops there. */
static bool extend(struct code_walk *walk, struct run *run, enum lead lead, struct outline *outline)
{
    uint8_t *marks = walk->marks + run->end, inside = 0;

    if (!outline_of(walk->cache, walk->bytes + run->end, walk->size - run->end, outline)) {
        run->ending = RUN_UNDECODABLE;
        return false;
    }
    if (outline->flow == FLOW_JUMP && starts_padding(walk, run->end, outline))
        *outline = (struct outline){.length = outline->length, .nop = true};
    for (unsigned i = 1; i < outline->length; i++)
        inside |= marks[i];
    if ((marks[0] & MARK_BODY) || (inside & MARK_START)) {
        run->ending = RUN_OVERLAPS;
        return false;
    }
    if (lead >= LEAD_AFTER_CALL &&
        ((inside & (MARK_NAMED | MARK_READ)) || swallows_target(walk, run->end, outline->length))) {
        run->ending = RUN_BROKEN;
        return false;
    }
    marks[0] |= MARK_START | (outline->uses_fpu ? MARK_SITE : 0);
    for (unsigned i = 1; i < outline->length; i++)
        marks[i] |= MARK_BODY;
    if (outline->operand != OPERAND_NONE)
        note_operand(walk, run, outline);
    run->has_prologue |= outline->grows_stack && !run->uses_fpu && run->length < PROLOGUE_MAX;
    run->length++;
    run->uses_fpu |= outline->uses_fpu;
    run->odd |= outline->odd;
    run->anchored |= outline->flow == FLOW_INVALID;
    run->flow = outline->flow;
    run->end += outline->length;
    run->ending = RUN_ENDS;
    return true;
}

static bool stops(struct code_walk *walk, struct run *run, bool wary)
{
    bool at_end = run->end == walk->size;

    if (walk->steps_left-- <= 0)
        run->ending = RUN_BROKEN;
    else if (!at_end && is_known_code(walk->marks[run->end]))
        run->ending = RUN_JOINS;
    else if (at_end || (wary && may_be_data(walk->marks[run->end])))
        run->ending = RUN_OPEN;
    else
        return false;
    return true;
}

struct run run_decode(struct code_walk *walk, uint64_t start, enum lead lead)
{
    struct run run = {.start = start, .end = start};
    struct outline outline;
    bool wary = lead == LEAD_AFTER_CALL; /* that the next byte is never reached */

    while (!stops(walk, &run, wary) && extend(walk, &run, lead, &outline) &&
           outline.flow == FLOW_ON)
        /* A conditional branch may always be taken, and padding may lead to anything. */
        wary = lead >= LEAD_AFTER_CALL || outline.operand == OPERAND_BRANCH ||
               (outline.nop && (wary || !walk->bounded));
    return run;
}

bool run_hides_fpu(const struct code_walk *walk, const struct run *run)
{
    const uint8_t *bytes = walk->bytes;
    uint64_t at = run->start;
    struct outline outline;

    while (at < run->end && ((bytes[at] >= ' ' && bytes[at] <= '~') || bytes[at] == '\n'))
        at++;
    if (at - run->start < STRING_MIN)
        return false;
    while (at < run->end && !bytes[at])
        at++;
    if (at == run->end || !(walk->marks[at] & MARK_BODY))
        return false;
    /* The prefixes that an FPU instruction can start with are printable too. */
    return !(walk->marks[at - 1] & MARK_SITE) &&
           outline_of(walk->cache, bytes + at, walk->size - at, &outline) && outline.uses_fpu;
}
