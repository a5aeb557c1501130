/*
 * The unit is a run: instructions in a row, up to a jump, a call or code that is already known.
 * Runs are taken in order of trust: those that a branch leads to, then those after a call, which
 * may not return, and last the islands, to which nothing that we have seen leads.
 */
#include "vcpu/gate/walk.h"

#include <stdlib.h>
#include <string.h>

#include "vcpu/gate/mentions.h"

#define STEPS_PER_BYTE 16 /* real code takes less than one */
#define TABLE_ROWS_MAX 2048
#define DOUBT_REACH    256
#define ACCESS_SIZE    8

enum mark {
    START = 1,
    BODY = 2,
    SITE = 4,
    CODE = 8, /* without it, a run is only known to be harmless if it is code */
    DOUBT = 16,
    NAMED = 32, /* its address is taken, so data may start here */
    READ = 64,
    LISTED = 128, /* in a jump table */
    CLAIMED = START | BODY,
};

enum trust {
    REACHED,
    SWEPT,
    AFTER_CALL,
    ISLAND
};

struct list {
    uint64_t *items;
    size_t count, capacity;
};

struct walk {
    struct binary *binary;
    struct outline_cache *cache;
    const uint8_t *bytes, *mentions;
    uint8_t *marks;
    uint64_t address, size; /* other positions are offsets from this address */
    bool bounded;

    struct list reached, after_calls, tables;
    int64_t steps_left;
    bool jumps_indirectly, names_itself, out_of_memory;
};

struct run {
    uint64_t start, end;
    enum {
        BROKEN,
        UNDECODABLE,
        OVERLAPS,
        OPEN,
        JOINS,
        ENDS
    } ending;
    enum flow flow; /* of its last instruction */
    bool uses_fpu, odd, has_prologue;
    bool anchored; /* one of its branches is too good to be chance */
    bool returns;  /* its call may */
};

static void push(struct walk *walk, struct list *list, uint64_t item)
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

static void unclaim(struct walk *walk, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at++)
        walk->marks[at] &= (uint8_t) ~(CLAIMED | SITE | CODE);
}

/* Two readings of the same bytes disagree. In a gap we cannot tell where the function ends. */
static void doubt_around(struct walk *walk, uint64_t at)
{
    if (walk->bounded)
        walk->steps_left = -1;
    for (uint64_t i = at > DOUBT_REACH ? at - DOUBT_REACH : 0;
         i < at + DOUBT_REACH && i < walk->size; i++)
        walk->marks[i] |= DOUBT;
}

static void read_table(struct walk *walk, uint64_t table, size_t row_size)
{
    for (uint64_t i = 0; i < TABLE_ROWS_MAX && walk->steps_left-- > 0; i++) {
        const uint8_t *row = binary_at(walk->binary, table + i * row_size, row_size);
        uint64_t target;
        int32_t distance;

        if (!row)
            return;
        memcpy(&distance, row, sizeof(distance));
        target = table + (uint64_t)distance;
        if (row_size == sizeof(target))
            memcpy(&target, row, sizeof(target));
        if (!binary_code_at(walk->binary, target))
            return;
        if (target - walk->address < walk->size)
            walk->marks[target - walk->address] |= LISTED;
    }
}

/* A table's length is unknown, so a row only vouches for a place where a run starts anyway. */
static void read_tables(struct walk *walk)
{
    for (; walk->tables.count; walk->tables.count--) {
        read_table(walk, walk->tables.items[walk->tables.count - 1], sizeof(int32_t));
        read_table(walk, walk->tables.items[walk->tables.count - 1], sizeof(uint64_t));
    }
}

static bool may_be_data(const struct walk *walk, uint64_t at)
{
    return (walk->marks[at] & READ) || (walk->marks[at] & (NAMED | LISTED)) == NAMED;
}

static void note_branch(struct walk *walk, struct run *run, const struct outline *outline,
                        uint64_t target)
{
    uint64_t to = target - walk->address, next = run->end + outline->length;

    /* A call of a weak function that is missing goes to 0. */
    if (!binary_code_at(walk->binary, target))
        run->odd |= target != 0;
    else if (branch_is_far(outline, walk->address + run->end, target))
        run->anchored = true;
    if (to >= walk->size)
        return;
    run->odd |= (walk->marks[to] & BODY) != 0;
    if (outline->flow == FLOW_JUMP && to < run->start && (walk->marks[to] & CODE))
        run->anchored = true;
    if (outline->flow == FLOW_JUMP && to >= next && (walk->marks[to] & CODE))
        run->anchored = true;
    /* A call over some data, to get its address. In a gap we know it by the `pop`. */
    if (outline->flow == FLOW_CALL && to > next &&
        (walk->bounded || (walk->bytes[to] & 0xf8) == 0x58))
        run->returns = false;
    push(walk, &walk->reached, to);
}

static void note_operand(struct walk *walk, struct run *run, const struct outline *outline)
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
        push(walk, &walk->tables, target);
    if (to < walk->size && (to || mention == MENTION_ACCESS)) {
        uint8_t mark = mention == MENTION_ACCESS ? READ : NAMED;

        walk->names_itself |= !(walk->marks[to] & mark);
        walk->marks[to] |= mark;
    }
}

/* Claims the instruction at the run's end, or says why the run stops there. */
static bool extend(struct walk *walk, struct run *run, enum trust trust)
{
    uint8_t *marks = walk->marks + run->end;
    struct outline outline;

    if (!outline_of(walk->cache, walk->bytes + run->end, walk->size - run->end, &outline)) {
        run->ending = UNDECODABLE;
        return false;
    }
    for (unsigned i = 0; i < outline.length; i++) {
        if (marks[i] & (i ? START : BODY)) {
            run->ending = OVERLAPS;
            return false;
        }
        if (i && trust >= AFTER_CALL && (marks[i] & (NAMED | READ))) {
            run->ending = BROKEN;
            return false;
        }
    }
    marks[0] |= START | (outline.uses_fpu ? SITE : 0);
    for (unsigned i = 1; i < outline.length; i++)
        marks[i] |= BODY;
    note_operand(walk, run, &outline);
    run->has_prologue |= outline.grows_stack && !run->uses_fpu;
    run->uses_fpu |= outline.uses_fpu;
    run->odd |= outline.odd;
    run->flow = outline.flow;
    run->end += outline.length;
    run->ending = ENDS;
    return outline.flow == FLOW_ON;
}

static struct run decode_run(struct walk *walk, uint64_t start, enum trust trust)
{
    struct run run = {.start = start, .end = start, .returns = true};

    do {
        if (walk->steps_left-- <= 0)
            run.ending = BROKEN;
        else if (run.end == walk->size)
            run.ending = OPEN;
        else if ((walk->marks[run.end] & (START | CODE)) == (START | CODE))
            run.ending = JOINS;
        else if (trust >= AFTER_CALL && (trust == AFTER_CALL || run.end > start) &&
                 may_be_data(walk, run.end))
            run.ending = OPEN;
        else if (extend(walk, &run, trust))
            continue;
        return run;
    } while (true);
}

enum verdict {
    REJECTED,
    HARMLESS,
    ACCEPTED
};

static bool starts_like_text(const struct walk *walk, const struct run *run)
{
    for (uint64_t at = run->start; at < run->start + 4; at++)
        if (at == walk->size || walk->bytes[at] < ' ' || walk->bytes[at] > '~')
            return false;
    return true;
}

/* `from` is where the padding before it starts. */
static enum verdict judge_island(struct walk *walk, const struct run *run, uint64_t from)
{
    bool named = false, follows_code = from == 0 || (walk->marks[from - 1] & CODE);

    for (uint64_t at = from; at <= run->start; at++)
        named |= may_be_data(walk, at);
    if (!walk->bounded) {
        if (walk->marks[run->start] & LISTED)
            return ACCEPTED;
        if (run->anchored && (run->has_prologue || !run->uses_fpu))
            return ACCEPTED;
        if (!named && follows_code && (run->ending == ENDS || run->anchored))
            return ACCEPTED;
        return run->uses_fpu ? REJECTED : HARMLESS;
    }
    if (run->anchored && !named && !starts_like_text(walk, run))
        return ACCEPTED;
    if (walk->jumps_indirectly)
        read_tables(walk);
    if (walk->marks[run->start] & LISTED)
        return ACCEPTED;
    if (run->uses_fpu || named || starts_like_text(walk, run))
        return REJECTED;
    return walk->jumps_indirectly || run->flow != FLOW_RETURN ? HARMLESS : REJECTED;
}

static enum verdict judge(struct walk *walk, const struct run *run, enum trust trust, uint64_t from)
{
    if (run->ending == OVERLAPS && trust <= SWEPT)
        doubt_around(walk, run->end);
    if (run->ending == UNDECODABLE && (trust == REACHED || trust == AFTER_CALL))
        walk->marks[run->end] |= DOUBT;
    if (run->ending < OPEN || (run->odd && trust != REACHED))
        return REJECTED;
    if (run->ending == OPEN && (run->uses_fpu || (trust == ISLAND && run->end == walk->size)))
        return REJECTED;
    return trust == ISLAND ? judge_island(walk, run, from) : ACCEPTED;
}

/* Returns where the run ends, or `start` if it is rejected. */
static uint64_t take_run(struct walk *walk, uint64_t from, uint64_t start, enum trust trust)
{
    size_t reached = walk->reached.count;
    struct run run = decode_run(walk, start, trust);
    enum verdict verdict = judge(walk, &run, trust, from);

    if (verdict != ACCEPTED)
        walk->reached.count = reached;
    if (verdict == REJECTED)
        unclaim(walk, start, run.end);

    bool indirect = verdict != REJECTED && run.ending == ENDS && run.flow == FLOW_INDIRECT;

    walk->jumps_indirectly |= indirect;
    /* In a gap, a table counts only if the run that names it jumps. */
    if (!walk->bounded && indirect)
        read_tables(walk);
    if (!walk->bounded)
        walk->tables.count = 0;
    if (verdict == ACCEPTED) {
        for (uint64_t at = start; at < run.end; at++)
            walk->marks[at] |= CODE;
        if (run.ending == ENDS && run.flow == FLOW_CALL && run.returns)
            push(walk, &walk->after_calls, run.end);
    }
    return verdict == REJECTED ? start : run.end;
}

static void follow_branches(struct walk *walk)
{
    while (walk->reached.count) {
        uint64_t at = walk->reached.items[--walk->reached.count];

        take_run(walk, at, at, REACHED);
    }
}

static void follow(struct walk *walk)
{
    for (follow_branches(walk); walk->after_calls.count; follow_branches(walk)) {
        uint64_t at = walk->after_calls.items[--walk->after_calls.count];

        take_run(walk, at, at, AFTER_CALL);
    }
}

static uint64_t next_marked(const struct walk *walk, uint64_t at, uint8_t marks)
{
    while (at < walk->size && !(walk->marks[at] & marks))
        at++;
    return at;
}

static uint64_t padding_at(struct walk *walk, uint64_t at, uint64_t end)
{
    return outline_padding(walk->cache, walk->bytes + at, end - at);
}

/* Returns whether it took some and left others, for which those may now vouch. */
static bool take_islands(struct walk *walk)
{
    bool took = false, left = false;

    for (uint64_t at = 0; at < walk->size && walk->steps_left > 0;) {
        if (walk->marks[at] & CLAIMED) {
            at++;
            continue;
        }

        uint64_t start = at + padding_at(walk, at, walk->size);
        uint64_t claimed = at;

        while (claimed < start && !(walk->marks[claimed] & CLAIMED))
            claimed++;
        walk->steps_left -= (int64_t)(start - claimed);
        if (claimed < start || start == walk->size || (walk->marks[start] & CLAIMED)) {
            at = claimed;
        } else if ((at = take_run(walk, at, start, ISLAND)) > start) {
            took = true;
            follow(walk);
        } else {
            left = true;
            at = next_marked(walk, start + 1, CLAIMED | NAMED | LISTED);
        }
    }
    return took && left;
}

static void reach(struct walk *walk, uint64_t address)
{
    if (address - walk->address < walk->size)
        push(walk, &walk->reached, address - walk->address);
}

/* The compiler's start-up files have functions without bounds, which the loader calls. */
static void reach_from_loader(struct walk *walk)
{
    struct binary *binary = walk->binary;

    reach(walk, binary->header.e_entry);
    for (size_t i = 0; i < binary->section_count; i++) {
        const Elf64_Shdr *section = &binary->sections[i];
        const uint8_t *row;
        uint64_t address;

        if (section->sh_type != SHT_INIT_ARRAY && section->sh_type != SHT_FINI_ARRAY)
            continue;
        for (uint64_t at = 0; at < section->sh_size && at < TABLE_ROWS_MAX * sizeof(address) &&
                              (row = binary_at(binary, section->sh_addr + at, sizeof(address)));
             at += sizeof(address)) {
            memcpy(&address, row, sizeof(address));
            reach(walk, address);
        }
    }
}

static void walk_once(struct walk *walk)
{
    if (walk->bounded)
        reach(walk, walk->address);
    else
        reach_from_loader(walk);
    follow_branches(walk);
    for (uint64_t at = 0; walk->mentions && at < walk->size; at++) {
        if (walk->mentions[at] & MENTION_BRANCH) {
            take_run(walk, at, at, SWEPT);
            follow_branches(walk);
        }
    }
    follow(walk);
    for (int pass = 0; pass < 3 && (walk->bounded || walk->mentions) && take_islands(walk);)
        pass++;
}

static void write_findings(struct walk *walk)
{
    uint8_t *marks = walk->marks;

    for (uint64_t at = 0, read_until = 0; at < walk->size;) {
        uint64_t end = next_marked(walk, at, CLAIMED);
        uint64_t padded = end > at ? at + padding_at(walk, at, end) : at;

        for (end += end < walk->size; at < end; at++) {
            if (marks[at] & READ)
                read_until = at + ACCESS_SIZE;
            if ((marks[at] & DOUBT) || ((marks[at] & SITE) && at < read_until))
                marks[at] = FOUND_DOUBT;
            else if (marks[at] & SITE)
                marks[at] = FOUND_SITE;
            else
                marks[at] = (marks[at] & CLAIMED) || at < padded ? FOUND_HARMLESS : FOUND_NOTHING;
        }
    }
}

bool walk_stretch(struct binary *binary, struct outline_cache *cache, const struct stretch *stretch,
                  const uint8_t *mentions, uint8_t *findings)
{
    uint64_t size = stretch->end - stretch->start;
    struct walk walk = {
        .binary = binary,
        .cache = cache,
        .bytes = binary_at(binary, stretch->start, size),
        .mentions = mentions,
        .marks = findings,
        .address = stretch->start,
        .size = size,
        .bounded = stretch->kind == STRETCH_FUNCTION,
        .steps_left = (int64_t)(STEPS_PER_BYTE * (size + TABLE_ROWS_MAX)),
    };

    if (!walk.bytes) {
        memset(findings, FOUND_DOUBT, size);
        return true;
    }
    memset(walk.marks, 0, size);
    for (uint64_t at = 0; mentions && at < size; at++)
        walk.marks[at] = (mentions[at] & MENTION_ADDRESS ? NAMED : 0) |
                         (mentions[at] & MENTION_ACCESS ? READ : 0);
    walk_once(&walk);
    /* What it names may have been taken for code before we knew. */
    if (walk.names_itself) {
        unclaim(&walk, 0, size);
        walk_once(&walk);
    }
    if (walk.steps_left <= 0)
        unclaim(&walk, 0, size);
    write_findings(&walk);
    if (walk.out_of_memory)
        memset(findings, FOUND_NOT_YET, size);
    free(walk.reached.items);
    free(walk.after_calls.items);
    free(walk.tables.items);
    return !walk.out_of_memory;
}
