/* fpuvm convert: one state into another form or layout. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/commands.h"
#include "tools/inspect/layout_option.h"
#include "tools/inspect/states.h"
#include "tools/output/outfile.h"

enum {
    OPTION_TO = 1,
    OPTION_TO_LAYOUT,
    OPTION_DROP,
    OPTION_LAYOUT,
    OPTION_THREAD,
};

static const struct option_spec options[] = {
    {OPTION_TO, "--to", "FORM", "snapshot, standard, compacted or fxsave"},
    {OPTION_TO_LAYOUT, "--to-layout", "LAYOUT", "the processor to write for (default: IN's)"},
    {OPTION_DROP, "--drop", "FEATURES", "put these in their initial state first"},
    {OPTION_LAYOUT, "--layout", "LAYOUT", "the processor that saved IN, if it is a raw image"},
    {OPTION_THREAD, "--thread", "ID", "the thread to take, if IN is a core file with several"},
    {0},
};

/* The values of --to: those of enum vfpu_form, and then these. */
enum {
    TO_SNAPSHOT = VFPU_FORM_COMPACTED + 1,
    TO_DEFAULT,
};

struct request {
    const char *in, *out, *layout, *to_layout;
    uint64_t thread, drop;
    bool one_thread;
    unsigned to;
};

static bool take_argument(struct request *request, const struct cli_parser *parser, int id)
{
    const char *const forms[] = {form_names[0], form_names[1], form_names[2], "snapshot", NULL};
    uint64_t features;

    switch (id) {
    case OPTION_TO:
        return cli_choice(parser, forms, &request->to);
    case OPTION_TO_LAYOUT:
        request->to_layout = parser->value;
        return true;
    case OPTION_DROP:
        if (!features_parse(parser->value, &features)) {
            cli_error("--drop: '%s' is not a mask or a list of " FEATURE_NAMES_HELP, parser->value);
            return false;
        }
        request->drop |= features;
        return true;
    case OPTION_LAYOUT:
        request->layout = parser->value;
        return true;
    case OPTION_THREAD:
        request->one_thread = true;
        return cli_count(parser, 0, UINT32_MAX, &request->thread);
    case CLI_OPERAND:
        if (request->out) {
            cli_error("convert takes two files, and '%s' is a third", parser->value);
            return false;
        }
        *(request->in ? &request->out : &request->in) = parser->value;
        return true;
    default:
        return false;
    }
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat a_stat, b_stat;

    return stat(a, &a_stat) == 0 && stat(b, &b_stat) == 0 && S_ISREG(a_stat.st_mode) &&
           a_stat.st_dev == b_stat.st_dev && a_stat.st_ino == b_stat.st_ino;
}

static bool choose_state(struct states *states, const struct request *request)
{
    if (states->kind == STATES_CORE && is_same_file(request->in, request->out)) {
        cli_error("%s is the core file itself, which one thread's state would replace",
                  request->out);
        return false;
    }
    if (request->one_thread)
        return states_keep_thread(states, request->thread);
    if (states->count > 1)
        cli_error("%s has %zu threads: choose one, as in --thread %" PRId64, states->name,
                  states->count, states->items[0].thread);
    return states->count == 1;
}

/* A snapshot keeps the input's form where that can hold the features. */
static bool choose_layout(struct vfpu_layout *layout, const struct state *state,
                          const struct request *request)
{
    struct named_layout named = {state->layout, vfpu_layout_features(&state->layout), false};
    enum vfpu_form form = vfpu_layout_form(&state->layout);

    if (request->to_layout && !layout_option_read(&named, request->to_layout, NULL))
        return false;
    if (request->to != TO_SNAPSHOT)
        form = (enum vfpu_form)request->to;
    else if (named.features & ~vfpu_layout_available(&named.layout, form))
        form = named.features & ~vfpu_layout_available(&named.layout, VFPU_FORM_STANDARD)
                   ? VFPU_FORM_COMPACTED
                   : VFPU_FORM_STANDARD;

    uint64_t unfit = named.features & ~vfpu_layout_available(&named.layout, form);

    if (unfit && named.features_given) {
        cli_error("the %s form cannot hold %s", form_names[form], features_list(unfit).text);
        return false;
    }
    *layout = named.layout;
    return vfpu_layout_select(layout, form, named.features & ~unfit) == 0;
}

static bool write_whole(const char *path, const void *bytes, size_t size)
{
    struct outfile file;

    if (!outfile_open(&file, path))
        return false;
    if (isatty(fileno(file.stream))) {
        outfile_discard(&file);
        cli_error("the output is binary, and %s is a terminal", path);
        return false;
    }
    fwrite(bytes, 1, size, file.stream);
    return outfile_commit(&file);
}

static bool convert_image(const struct states *states, const struct vfpu_layout *layout,
                          void *image)
{
    uint64_t missing;
    int error = vfpu_image_convert(layout, image, vfpu_layout_size(layout),
                                   STATE_IMAGE(&states->items[0]), &missing);

    if (missing)
        cli_error("%s uses %s, which the target cannot hold; --drop discards a feature's state",
                  states->name, features_list(missing).text);
    else if (error == VFPU_EMXCSR)
        cli_error("%s has an MXCSR bit set that the target reserves (it allows %#x)", states->name,
                  vfpu_layout_mxcsr_mask(layout));
    else if (error)
        cli_error("%s: %s", states->name, vfpu_strerror(error));
    return !error;
}

/* A guest may use all that its XCR0 enables, however idle that is now. */
static bool convert_xcr0(const struct states *states, const struct vfpu_layout *layout,
                         uint64_t drop, uint64_t *xcr0)
{
    uint64_t outside = states->items[0].xcr0 & ~vfpu_layout_features(layout);

    *xcr0 = states->items[0].xcr0 & ~outside;
    if (outside & ~drop)
        cli_error("%s is of a guest whose XCR0 enables %s, which the target lacks; --drop takes a "
                  "feature out of XCR0 too",
                  states->name, features_list(outside & ~drop).text);
    return !(outside & ~drop);
}

static bool write_snapshot(const char *path, void *snapshot, size_t size, uint64_t xcr0)
{
    if (vfpu_snapshot_set_xcr0(snapshot, size, xcr0) == 0)
        return write_whole(path, snapshot, size);
    cli_error("XCR0 would be %#" PRIx64 ", which no processor accepts", xcr0);
    return false;
}

static bool convert_state(const struct states *states, const struct vfpu_layout *layout,
                          const struct request *request)
{
    size_t size = vfpu_layout_size(layout), snapshot_size = vfpu_snapshot_size(layout);
    void *image = aligned_alloc(VFPU_IMAGE_ALIGN, vfpu_layout_stride(layout));
    void *snapshot = malloc(snapshot_size);
    bool done = image && snapshot;
    uint64_t xcr0;

    if (!done)
        cli_error("out of memory");
    done = done && convert_image(states, layout, image) &&
           convert_xcr0(states, layout, request->drop, &xcr0);
    if (done && request->to == TO_SNAPSHOT)
        done = vfpu_snapshot_save(snapshot, snapshot_size, layout, image, size) == 0 &&
               write_snapshot(request->out, snapshot, snapshot_size, xcr0);
    else if (done)
        done = write_whole(request->out, image, size);
    free(snapshot);
    free(image);
    return done;
}

static int convert_main(int argc, char **argv)
{
    struct cli_parser parser = {.command = &command_convert, .next = argv + 1};
    struct request request = {.to = TO_DEFAULT};
    struct states states;
    struct vfpu_layout layout;

    (void)argc;
    for (int id; (id = cli_next(&parser)) != CLI_END;)
        if (!take_argument(&request, &parser, id))
            return STATUS_FAILED;
    if (!request.out)
        return cli_error("convert needs two files: IN and OUT");

    bool done = states_read(&states, request.in, request.layout) && choose_state(&states, &request);

    if (done) {
        struct state *state = &states.items[0];

        if (request.to == TO_DEFAULT)
            request.to =
                states.kind == STATES_IMAGE ? vfpu_layout_form(&state->layout) : TO_SNAPSHOT;
        done = vfpu_image_reset(STATE_IMAGE(state), request.drop) == 0 &&
               choose_layout(&layout, state, &request) && convert_state(&states, &layout, &request);
    }
    states_free(&states);
    return done ? 0 : STATUS_FAILED;
}

const struct command command_convert = {
    .name = "convert",
    .usage = "[OPTION...] IN OUT",
    .summary = "Convert an FPU state into another form or layout",
    .details =
        "IN is a snapshot, a raw image or a core file. Without --to, a raw image keeps its\n"
        "form and the others become snapshots. Either file may be -. State that the target\n"
        "cannot hold is an error, and OUT is replaced only by a whole new file.\n\n" LAYOUT_HELP,
    .options = {options},
    .main = convert_main,
};
