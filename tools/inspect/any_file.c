/* Tells the kinds of file apart, and calls the reader of each. */
#include <elf.h>

#include "tools/cli/cli.h"
#include "tools/inspect/states.h"

bool states_parse(struct states *states, const struct contents *file, const char *layout)
{
    *states = (struct states){.name = file->name, .kind = STATES_IMAGE};
    if (contents_start_with(file, ELFMAG)) {
        states->kind = STATES_CORE;
        return states_add_core(states, file, layout);
    }
    if (!contents_start_with(file, VFPU_SNAPSHOT_MAGIC))
        return states_add_raw(states, NO_THREAD, layout, file->bytes, file->size);
    states->kind = STATES_SNAPSHOT;
    if (layout)
        cli_error("%s is a snapshot, which carries its layout: leave out --layout", file->name);
    return !layout && states_add_snapshot(states, file);
}

bool states_read(struct states *states, const char *path, const char *layout)
{
    struct contents file;

    *states = (struct states){0};
    if (!contents_read(&file, path))
        return false;

    bool done = states_parse(states, &file, layout);

    contents_free(&file);
    return done;
}
