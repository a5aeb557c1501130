#include "tools/inspect/layout_option.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/inspect/states.h"

static bool is_processor(const char *name)
{
    return strcmp(name, "host") == 0 || processor_named(name) || access(name, F_OK) == 0;
}

static bool layout_of_file(struct vfpu_layout *layout, const struct contents *file, const char *cpu,
                           const uint8_t *image)
{
    if (contents_start_with(file, VFPU_SNAPSHOT_MAGIC) || contents_start_with(file, ELFMAG)) {
        struct states states = {.name = file->name};
        bool done =
            !cpu && (contents_start_with(file, ELFMAG) ? states_add_core(&states, file, NULL)
                                                       : states_add_snapshot(&states, file));

        if (done)
            *layout = states.items[0].layout;
        else if (cpu)
            cli_error("'%s' is not a mask or a list of " FEATURE_NAMES_HELP, cpu);
        states_free(&states);
        return done;
    }

    struct vfpu_cpuid leaf[VFPU_COMPONENTS];

    if (!cpuid_table_read(file, cpu, leaf))
        return false;

    int error = vfpu_layout_init(layout, leaf, COUNT_OF(leaf), image ? image_mxcsr_mask(image) : 0);

    if (error)
        cli_error("%s: %s", file->name, vfpu_strerror(error));
    return !error;
}

/* `name` has lost its features, and may yet end in ":CPU". */
static bool find_processor(struct named_layout *named, char *name, const uint8_t *image)
{
    char *colon = is_processor(name) ? NULL : strrchr(name, ':');
    const char *cpu = colon ? colon + 1 : NULL;

    if (colon)
        *colon = '\0';

    const struct known_processor *processor = processor_named(name);
    bool is_host = strcmp(name, "host") == 0;

    if (!is_processor(name)) {
        cli_error("there is no layout '%s': give host, " PROCESSOR_NAMES " or a file", name);
        return false;
    }
    if (cpu && (processor || is_host)) {
        cli_error("'%s' is not a mask or a list of " FEATURE_NAMES_HELP, cpu);
        return false;
    }
    if (is_host) {
        int error = vfpu_layout_host(&named->layout);

        if (error)
            cli_error("this host's CPUID: %s", vfpu_strerror(error));
        return !error;
    }
    if (processor) {
        uint64_t features = processor_features(processor) | named->features;

        if (image && !named->features_given)
            features |= image_word(image, XSTATE_BV_OFFSET) | image_word(image, XCOMP_BV_OFFSET);
        processor_layout(processor, features, &named->layout);
        return true;
    }

    struct contents file;
    bool done = contents_read(&file, name) && layout_of_file(&named->layout, &file, cpu, image);

    contents_free(&file);
    return done;
}

bool layout_option_read(struct named_layout *named, const char *text, const uint8_t *image)
{
    char *name = strdup(text);

    if (!name) {
        cli_error("out of memory");
        return false;
    }

    char *colon = is_processor(name) ? NULL : strrchr(name, ':');
    uint64_t features;

    *named = (struct named_layout){0};
    if (colon && features_parse(colon + 1, &features)) {
        named->features_given = true;
        *colon = '\0';
        /* XCR0 cannot have AVX-512 without AVX. */
        named->features = features | VFPU_FEATURES_LEGACY |
                          (features & VFPU_FEATURES_AVX512 ? VFPU_FEATURE_AVX : 0);
    }

    bool done = find_processor(named, name, image);

    free(name);
    if (!done)
        return false;
    if (!named->features_given)
        named->features = vfpu_layout_features(&named->layout);

    uint64_t absent = named->features & ~vfpu_layout_available(&named->layout, VFPU_FORM_COMPACTED);

    if (absent)
        cli_error("layout %s: that processor has no %s", text, features_list(absent).text);
    return !absent;
}
