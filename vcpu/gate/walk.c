#include "vcpu/gate/walk.h"

#include <stdlib.h>
#include <string.h>

#include "vcpu/gate/mentions.h"
#include "vcpu/gate/run.h"

#define STEPS_PER_BYTE 16 /* real code takes less than one */
#define ALIGNMENT      8
#define ISLAND_PASSES  3
#define DOUBT_REACH    256
#define ACCESS_SIZE    8

enum verdict {
    REJECTED,
    HARMLESS,   /* it may be data, and has no FPU instruction if it is not */
    UNREADABLE, /* it may be data, which nothing has the address of */
    ACCEPTED,
};

static void unclaim(struct code_walk *walk, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at++)
        walk->marks[at] &= (uint8_t) ~(MARK_CLAIMED | MARK_SITE | MARK_CODE);
}

/* Two readings of the same bytes disagree. In a gap we cannot tell how far the function goes. */
static void doubt_around(struct code_walk *walk, uint64_t at)
{
    uint64_t start = at > DOUBT_REACH ? at - DOUBT_REACH : 0;

    if (walk->bounded)
        walk->steps_left = 0;
    for (uint64_t i = start; i < at + DOUBT_REACH && i < walk->size; i++)
        walk->marks[i] |= MARK_DOUBT;
}

static enum verdict judge_island_in_function(struct code_walk *walk, const struct run *run,
                                             bool named)
{
    bool hides_fpu = run_hides_fpu(walk, run);

    if (run->anchored && !named && !hides_fpu)
        return ACCEPTED;
    /* memmove computes the address of one of several loops, from that of the first. */
    if (walk->jumps_indirectly && run->loops && !hides_fpu)
        return ACCEPTED;
    if (walk->jumps_indirectly)
        run_read_tables(walk);
    /* With no mentions to stop it, a table is read into the next, and may point at data. */
    if ((walk->marks[run->start] & (MARK_LISTED | MARK_NAMED)) == MARK_LISTED && !named)
        return ACCEPTED;
    return run->uses_fpu || hides_fpu || (named && !walk->jumps_indirectly) ? REJECTED : HARMLESS;
}

static enum verdict judge_island_in_gap(const struct code_walk *walk, const struct run *run,
                                        bool named, bool follows_code)
{
    if (walk->marks[run->start] & MARK_LISTED)
        return ACCEPTED;
    if (run->anchored && (run->has_prologue || !run->uses_fpu))
        return ACCEPTED;
    if (!named && follows_code && run->anchored)
        return ACCEPTED;
    if (!named && follows_code && run->ending == RUN_ENDS)
        return UNREADABLE;
    return run->uses_fpu ? REJECTED : HARMLESS;
}

/* Whether data may start at or just before `at`, with no code between. */
static bool may_be_in_data(const struct code_walk *walk, uint64_t at)
{
    for (unsigned n = 0; n < DOUBT_REACH && n <= at && !(walk->marks[at - n] & MARK_CODE); n++)
        if (may_be_data(walk->marks[at - n]))
            return true;
    return false;
}

/* `from` is where the padding before the run starts. */
static enum verdict judge(struct code_walk *walk, const struct run *run, enum lead lead,
                          uint64_t from)
{
    bool named = false;

    if (run->ending == RUN_OVERLAPS && (lead == LEAD_REACHED || !walk->bounded))
        doubt_around(walk, run->end);
    /* It may be an FPU instruction that is newer than the decoder. */
    if (run->ending == RUN_UNDECODABLE && lead != LEAD_SWEPT && lead != LEAD_ISLAND)
        walk->marks[run->end] |= MARK_DOUBT;
    if (run->ending < RUN_OPEN || (run->ending == RUN_OPEN && run->uses_fpu))
        return REJECTED;
    if (lead != LEAD_REACHED && run->odd)
        return REJECTED;
    if (lead == LEAD_NEARBY && run->end > run->start && may_be_in_data(walk, run->start)) {
        walk->marks[run->start] |= MARK_NAMED; /* so that no run goes on from the data into this */
        return REJECTED;
    }
    if (lead != LEAD_ISLAND)
        return ACCEPTED;
    if (run->ending == RUN_OPEN && run->end == walk->size)
        return REJECTED;
    for (uint64_t at = from; at <= run->start; at++)
        named |= may_be_data(walk->marks[at]);
    if (walk->bounded)
        return judge_island_in_function(walk, run, named);
    return judge_island_in_gap(walk, run, named, !from || (walk->marks[from - 1] & MARK_CODE));
}

static void unfollow(struct code_walk *walk, struct worklist *list, size_t count)
{
    while (list->count > count)
        worklist_push(walk, &walk->unfollowed, list->items[--list->count]);
}

/* Returns where the run ends, or `start` if it is rejected. */
static uint64_t take_run(struct code_walk *walk, uint64_t from, uint64_t start, enum lead lead)
{
    size_t reached = walk->reached.count, nearby = walk->nearby.count, exits = walk->exits.count;
    struct run run = run_decode(walk, start, lead);
    enum verdict verdict = judge(walk, &run, lead, from);
    bool ends = verdict != REJECTED && run.ending == RUN_ENDS;

    if (ends && run.flow == FLOW_INDIRECT) {
        walk->jumps_indirectly = true;
        /* In a gap, a table counts only if the run that names it jumps. */
        if (walk->mentions)
            run_read_tables(walk);
    }
    if (!walk->bounded)
        walk->tables.count = 0;
    if (verdict != ACCEPTED) {
        unfollow(walk, &walk->reached, reached);
        unfollow(walk, &walk->nearby, nearby);
        walk->exits.count = exits;
    }
    if (verdict == REJECTED) {
        unclaim(walk, start, run.end);
        if (lead != LEAD_ISLAND && start < walk->size)
            worklist_push(walk, &walk->unfollowed, start);
        return start;
    }
    for (uint64_t at = start; verdict >= UNREADABLE && at < run.end; at++)
        walk->marks[at] |= MARK_CODE;
    if (verdict == ACCEPTED && ends && run.flow == FLOW_CALL)
        worklist_push(walk, &walk->after_calls, run.end);
    return run.end;
}

static void follow_branches(struct code_walk *walk)
{
    while (walk->reached.count || walk->nearby.count) {
        struct worklist *list = walk->reached.count ? &walk->reached : &walk->nearby;
        uint64_t at = list->items[--list->count];

        if (!is_known_code(walk->marks[at]))
            take_run(walk, at, at, list == &walk->reached ? LEAD_REACHED : LEAD_NEARBY);
    }
}

/* mold and gold pad with zeros, but an instruction can start with one too. */
static bool is_zero_padding(const struct code_walk *walk, uint64_t at)
{
    return at < walk->size && !walk->bytes[at] &&
           (at + 1 == walk->size || !walk->bytes[at + 1] || (walk->marks[at + 1] & MARK_START));
}

static uint64_t after_nops(struct code_walk *walk, uint64_t at)
{
    struct outline outline;

    while (at < walk->size && walk->steps_left-- > 0 &&
           outline_of(walk->cache, walk->bytes + at, walk->size - at, &outline) && outline.nop)
        at += outline.length;
    return at;
}

static void follow_branches_and_calls(struct code_walk *walk)
{
    for (follow_branches(walk); walk->after_calls.count; follow_branches(walk)) {
        uint64_t at = walk->after_calls.items[--walk->after_calls.count];

        if (!is_zero_padding(walk, after_nops(walk, at)))
            take_run(walk, at, at, LEAD_AFTER_CALL);
    }
}

static uint64_t next_marked(const struct code_walk *walk, uint64_t at, uint64_t end, uint8_t marks)
{
    while (at < end && !(walk->marks[at] & marks))
        at++;
    return at;
}

static uint64_t after_padding(struct code_walk *walk, uint64_t at, uint64_t end)
{
    return at + outline_padding(walk->cache, walk->bytes + at, end - at);
}

static uint64_t island_start(struct code_walk *walk, uint64_t at)
{
    uint64_t start = after_padding(walk, at, walk->size), last = start - 1;

    /* Padding ends at a round address, so a zero that ends elsewhere may start an instruction. */
    if (start > at && start < walk->size && !walk->bytes[last] && !is_zero_padding(walk, last) &&
        (walk->address + start) % ALIGNMENT &&
        (last == at || (walk->address + last) % ALIGNMENT == 0))
        return last;
    return start;
}

/* Returns whether it took some and left others, for which those may now vouch. */
static bool take_islands(struct code_walk *walk)
{
    bool took = false, left = false;

    for (uint64_t at = 0; at < walk->size && walk->steps_left > 0;) {
        if (walk->marks[at] & MARK_CLAIMED) {
            at++;
            continue;
        }

        uint64_t start = island_start(walk, at);
        uint64_t claimed = next_marked(walk, at, start, MARK_CLAIMED);

        walk->steps_left -= (int64_t)(start - at);
        if (claimed < start || start == walk->size || (walk->marks[start] & MARK_CLAIMED)) {
            at = claimed;
        } else if ((at = take_run(walk, at, start, LEAD_ISLAND)) > start) {
            took = true;
            follow_branches_and_calls(walk);
        } else {
            left = true;
            at = next_marked(walk, start + 1, walk->size, MARK_CLAIMED | MARK_NAMED | MARK_LISTED);
        }
    }
    return took && left;
}

static void reach(struct code_walk *walk, uint64_t address)
{
    if (address - walk->address < walk->size)
        worklist_push(walk, &walk->reached, address - walk->address);
}

/* The compiler's start-up files have functions without bounds, which the loader calls. */
static void reach_from_loader(struct code_walk *walk)
{
    reach(walk, walk->binary->header.e_entry);
    for (size_t i = 0; i < walk->binary->hook_count; i++)
        reach(walk, walk->binary->hooks[i]);
}

static void walk_once(struct code_walk *walk, const struct worklist *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        reach(walk, entries->items[i]);
    if (walk->bounded)
        reach(walk, walk->address);
    else
        reach_from_loader(walk);
    follow_branches(walk);
    for (uint64_t at = 0; walk->mentions && at < walk->size; at++) {
        if (mentions_of(walk, walk->bytes + at) & MENTION_BRANCH) {
            take_run(walk, at, at, LEAD_SWEPT);
            follow_branches(walk);
        }
    }
    follow_branches_and_calls(walk);
    for (int pass = 0;
         (walk->bounded || walk->mentions) && pass < ISLAND_PASSES && take_islands(walk);)
        pass++;
    while (walk->unfollowed.count) {
        uint64_t at = walk->unfollowed.items[--walk->unfollowed.count];

        if (walk->marks[at] & MARK_BODY)
            doubt_around(walk, at);
    }
}

/* Turns the marks into findings, in place. */
static void write_findings(struct code_walk *walk)
{
    uint8_t *marks = walk->marks;
    uint64_t read_until = 0, unclaimed_until = 0, padded_until = 0;

    for (uint64_t at = 0; at < walk->size; at++) {
        uint8_t mark = marks[at];

        if (!(mark & MARK_CLAIMED) && at >= unclaimed_until) {
            unclaimed_until = next_marked(walk, at, walk->size, MARK_CLAIMED);
            padded_until = after_padding(walk, at, unclaimed_until);
        }
        if (mark & MARK_READ)
            read_until = at + ACCESS_SIZE;
        if (mark & (MARK_DOUBT | MARK_SITE))
            marks[at] = (mark & MARK_DOUBT) || at < read_until ? FOUND_DOUBT : FOUND_SITE;
        else
            marks[at] = (mark & MARK_CLAIMED) || at < padded_until ? FOUND_HARMLESS : FOUND_NOTHING;
    }
}

static struct code_walk start_walk(struct binary *binary, struct outline_cache *cache,
                                   const struct stretch *stretch, uint8_t *marks)
{
    uint64_t size = stretch->end - stretch->start;

    return (struct code_walk){
        .binary = binary,
        .cache = cache,
        .bytes = binary_at(binary, stretch->start, size),
        .marks = memset(marks, 0, size),
        .address = stretch->start,
        .size = size,
        .bounded = stretch->kind == STRETCH_FUNCTION,
        .steps_left = (int64_t)(STEPS_PER_BYTE * (size + TABLE_ROWS_MAX)),
    };
}

/* False if memory ran out. */
static bool end_walk(struct code_walk *walk)
{
    free(walk->reached.items);
    free(walk->nearby.items);
    free(walk->unfollowed.items);
    free(walk->after_calls.items);
    free(walk->tables.items);
    free(walk->exits.items);
    return !walk->out_of_memory;
}

/* `entries` are addresses that known code elsewhere branches to. */
static bool walk_fully(struct code_walk *walk, const struct worklist *entries)
{
    if (!walk->bytes) {
        memset(walk->marks, FOUND_DOUBT, walk->size);
        return true;
    }
    for (uint64_t at = 0; walk->mentions && at < walk->size; at++) {
        uint8_t mention = mentions_of(walk, walk->bytes + at);

        walk->marks[at] = (mention & MENTION_ADDRESS ? MARK_NAMED : 0) |
                          (mention & MENTION_ACCESS ? MARK_READ : 0);
    }
    walk_once(walk, entries);
    /* What it names may have been taken for code before we knew. */
    if (walk->names_itself) {
        unclaim(walk, 0, walk->size);
        walk_once(walk, entries);
    }
    if (walk->steps_left <= 0)
        unclaim(walk, 0, walk->size);
    write_findings(walk);
    return end_walk(walk);
}

bool walk_stretch(struct binary *binary, struct outline_cache *cache, const struct stretch *stretch,
                  const uint8_t *mentions, uint8_t *findings)
{
    struct code_walk walk = start_walk(binary, cache, stretch, findings);

    walk.mentions = mentions;
    return walk_fully(&walk, &(struct worklist){0});
}

bool walk_from_neighbour(struct binary *binary, struct outline_cache *cache,
                         const struct stretch *function, const struct stretch *neighbour,
                         uint8_t *findings)
{
    uint8_t marks[NEIGHBOUR_MAX];
    struct code_walk other = start_walk(binary, cache, neighbour, marks);
    bool enters = false, ok = true;

    if (other.bytes)
        reach(&other, other.address);
    follow_branches(&other);
    for (size_t i = 0; i < other.exits.count; i++)
        enters |= other.exits.items[i] > function->start && other.exits.items[i] < function->end;
    if (enters && other.steps_left > 0 && !other.names_itself) {
        struct code_walk walk = start_walk(binary, cache, function, findings);

        ok = walk_fully(&walk, &other.exits);
    }
    return end_walk(&other) && ok;
}
