#include "tools/replay/play.h"

#include <stdlib.h>

#include "tools/cli/cli.h"
#include "vcpu/stats.h"

#define NOWHERE UINT32_MAX

struct player_vcpu {
    struct vfpu_cpu cpu;
    struct vfpu_context *current; /* NULL when idle */
    struct vfpu_context *last;    /* even if it has ended or moved */
    bool gate_closed;
    uint64_t restores;
};

struct player {
    const struct trace *trace;
    struct play *play;
    struct player_vcpu *vcpus;
    struct vfpu_context *contexts;
    uint32_t *places; /* the vCPU of each context's latest row */
    struct packed_row *buffer;
};

static int save(void *arg, void *area)
{
    (void)arg, (void)area;
    return 0;
}

static int restore(void *arg, const void *area)
{
    (void)area;
    ((struct player_vcpu *)arg)->restores++;
    return 0;
}

static int gate(void *arg, bool closed)
{
    ((struct player_vcpu *)arg)->gate_closed = closed;
    return 0;
}

/* One thread drives every vCPU, so it answers for the one that is kicked. */
static void kick(void *arg)
{
    (void)vfpu_cpu_poll(&((struct player_vcpu *)arg)->cpu);
}

static const struct vfpu_backend backend = {
    .save = save, .restore = restore, .gate = gate, .kick = kick};

static int switch_to(struct player *player, struct packed_row row)
{
    struct player_vcpu *vcpu = &player->vcpus[row.vcpu];
    struct vfpu_context *context = &player->contexts[row.context];
    uint32_t place = player->places[row.context];

    if (place != row.vcpu && place != NOWHERE && player->vcpus[place].current == context) {
        int error = vfpu_cpu_switch(&player->vcpus[place].cpu, NULL);

        if (error)
            return error;
        player->vcpus[place].current = NULL;
    }
    player->places[row.context] = row.vcpu;
    player->play->switches += vcpu->last && vcpu->last != context;
    vcpu->current = vcpu->last = context;
    if (row.pinned)
        vfpu_context_pin(&vcpu->cpu, context);
    return vfpu_cpu_switch(&vcpu->cpu, context);
}

/* All of a row's exits but the last, after each of which the context goes on. */
static int play_inner_exits(struct player_vcpu *vcpu, uint32_t exits)
{
    for (uint32_t i = 1; i < exits; i++) {
        uint64_t restores = vcpu->restores;
        int error = vfpu_cpu_exit(&vcpu->cpu);

        if (error || (error = vfpu_cpu_enter(&vcpu->cpu)))
            return error;
        /* With nothing brought back, the next exit has nothing new to save. */
        if (vcpu->restores == restores)
            break;
    }
    return 0;
}

static int play_row(struct player *player, struct packed_row row, uint64_t index)
{
    struct player_vcpu *vcpu = &player->vcpus[row.vcpu];
    uint64_t restores = vcpu->restores;
    int error = switch_to(player, row);
    enum row_event event = vcpu->restores == restores ? ROW_OWNER : ROW_PRELOAD;

    if (error)
        return error;
    if (vcpu->gate_closed)
        event = row.used ? ROW_TRAP : ROW_CLOSED;
    if (index < TIMELINE_ROWS)
        player->play->timeline[index] = event;
    if (event == ROW_TRAP && (error = vfpu_cpu_trap(&vcpu->cpu)))
        return error;
    if ((error = play_inner_exits(vcpu, row.exits)))
        return error;
    if (index != player->trace->contexts[row.context].last_row)
        return row.exits ? vfpu_cpu_exit(&vcpu->cpu) : 0;
    vcpu->current = NULL;
    return vfpu_context_end(&vcpu->cpu, &player->contexts[row.context]);
}

static int set_up(struct player *player, const struct vfpu_policy *policy)
{
    int error = 0;

    for (uint32_t i = 0; i < player->trace->context_count; i++) {
        vfpu_context_init(&player->contexts[i], &player->places[i],
                          player->trace->contexts[i].domain);
        player->places[i] = NOWHERE;
    }
    for (uint32_t i = 0; !error && i < player->trace->vcpu_count; i++) {
        player->vcpus[i] = (struct player_vcpu){0};
        error = vfpu_cpu_init(&player->vcpus[i].cpu, policy, &backend, &player->vcpus[i]);
    }
    return error;
}

static void add_up(const struct player *player)
{
    struct vfpu_stats stats;

    for (uint32_t i = 0; i < player->trace->vcpu_count; i++) {
        vfpu_cpu_stats(&player->vcpus[i].cpu, &stats);
        stats_add(&player->play->stats, &stats);
    }
}

static bool play_rows(struct player *player, const struct vfpu_policy *policy)
{
    int error = set_up(player, policy);

    for (uint64_t index = 0; !error && index < player->trace->rows;) {
        size_t count;
        const struct packed_row *rows = trace_block(player->trace, index, player->buffer, &count);

        if (!rows)
            return false;
        for (size_t i = 0; !error && i < count; i++)
            error = play_row(player, rows[i], index++);
    }
    if (error)
        cli_error("cannot replay the trace: %s", vfpu_strerror(error));
    else
        add_up(player);
    return !error;
}

bool play_policy(const struct trace *trace, const struct vfpu_policy *policy,
                 const struct unit_costs *costs, struct play *play)
{
    struct vfpu_policy priced = costs_tell(costs, policy);
    struct player player = {
        .trace = trace,
        .play = play,
        .vcpus = aligned_alloc(_Alignof(struct player_vcpu),
                               trace->vcpu_count * sizeof(struct player_vcpu)),
        .contexts = aligned_alloc(_Alignof(struct vfpu_context),
                                  trace->context_count * sizeof(struct vfpu_context)),
        .places = calloc(trace->context_count, sizeof(uint32_t)),
        .buffer = malloc(TRACE_BLOCK_ROWS * sizeof(struct packed_row)),
    };
    bool ok = player.vcpus && player.contexts && player.places && player.buffer;

    *play = (struct play){0};
    if (!ok)
        cli_error("out of memory");
    ok = ok && play_rows(&player, &priced);
    free(player.vcpus);
    free(player.contexts);
    free(player.places);
    free(player.buffer);
    return ok;
}

/* `lazy` moves state only on need. The oracle makes the same moves without being trapped. */
bool play_oracle(const struct trace *trace, struct play *play)
{
    struct vfpu_policy lazy;

    (void)vfpu_policy_parse(&lazy, "lazy", NULL);
    if (!play_policy(trace, &lazy, &cost_profiles[0].costs, play))
        return false;
    play->stats.preloads += play->stats.traps;
    play->stats.traps = 0;
    for (size_t i = 0; i < TIMELINE_ROWS; i++)
        if (play->timeline[i] == ROW_TRAP)
            play->timeline[i] = ROW_PRELOAD;
    return true;
}

double play_cost(const struct play *play, const struct unit_costs *costs)
{
    return costs_total(costs, &play->stats);
}
