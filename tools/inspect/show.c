/* What `inspect` prints, in each format. */
#include "tools/inspect/show.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/inspect/decode.h"
#include "tools/inspect/feature_names.h"

#define NAME_WIDTH   9
#define VALUE_WIDTH  22 /* an x87 register's */
#define GROUP_DIGITS 16
#define LINE_DIGITS  128 /* a ZMM register, or one row of a tile */
#define ST_WIDTH     10

static const char *const kind_names[] = {
    [STATES_IMAGE] = "image",
    [STATES_SNAPSHOT] = "snapshot",
    [STATES_CORE] = "core",
};

/* Room for the longest: every field of one control word. */
struct meaning {
    char text[256];
    size_t length;
};

static void say(struct meaning *meaning, const char *text)
{
    size_t length = strnlen(text, sizeof(meaning->text) - 1 - meaning->length);

    memcpy(meaning->text + meaning->length, text, length);
    meaning->length += length;
}

static void say_scalar(struct meaning *meaning, const json_t *value)
{
    char number[24];

    snprintf(number, sizeof(number), "%lld", json_integer_value(value));
    say(meaning, json_is_string(value) ? json_string_value(value) : number);
}

/* "rounding=up unmasked=invalid,overflow ftz": a flag appears only when it is set. */
static struct meaning control_meaning(json_t *word)
{
    struct meaning meaning = {0};
    const char *key;
    json_t *value, *item;
    size_t i;

    json_object_foreach (word, key, value) {
        if (strcmp(key, "raw") == 0 || json_is_false(value))
            continue;
        say(&meaning, meaning.length ? " " : "");
        say(&meaning, key);
        if (json_is_true(value))
            continue;
        say(&meaning, "=");
        if (!json_is_array(value))
            say_scalar(&meaning, value);
        else if (json_array_size(value) == 0)
            say(&meaning, "none");
        json_array_foreach (value, i, item) {
            say(&meaning, i ? "," : "");
            say_scalar(&meaning, item);
        }
    }
    return meaning;
}

static bool is_st(const char *name)
{
    return strncmp(name, "st", 2) == 0;
}

static struct meaning register_meaning(const struct state *state, const char *name)
{
    struct meaning meaning = {0};

    if (is_st(name)) {
        unsigned st = (unsigned)(name[2] - '0');
        const char *tag = decode_tag(state, st);
        long double value = 0;

        vfpu_image_get(STATE_IMAGE(state), VFPU_REG_ST, st, &value, ST_WIDTH);
        if (strcmp(tag, "empty") == 0)
            say(&meaning, tag);
        else
            snprintf(meaning.text, sizeof(meaning.text), "%s %.21Lg", tag, value);
    }
    return meaning;
}

static const char *raw_of(const json_t *word)
{
    return json_string_value(json_object_get(word, "raw"));
}

static uint64_t used_by(const struct state *state)
{
    uint64_t used = 0;

    vfpu_image_used(STATE_IMAGE(state), &used);
    return used;
}

/* A long number goes in groups of 64 bits, most significant first. */
static void print_row(const char *name, const char *hex, const char *meaning, FILE *out)
{
    const char *digits = hex + strlen("0x");
    size_t count = strlen(digits);
    int width = fprintf(out, "%-*s 0x", NAME_WIDTH, name);

    for (size_t i = 0; i < count; i++) {
        if (i && (count - i) % LINE_DIGITS == 0)
            fprintf(out, "\n%*s", width, "");
        else if (i && count % GROUP_DIGITS == 0 && i % GROUP_DIGITS == 0)
            fputc('_', out);
        fputc(digits[i], out);
    }
    if (*meaning)
        fprintf(out, "%*s  %s", strlen(hex) < VALUE_WIDTH ? VALUE_WIDTH - (int)strlen(hex) : 0, "",
                meaning);
    fputc('\n', out);
}

static bool is_zero(const char *hex)
{
    return hex[strspn(hex, "0x")] == '\0';
}

/* XMM, YMM and ZMM overlap. Show each register once, as wide as `wanted` makes any of them. */
static bool is_other_view(const char *name, uint64_t features, uint64_t wanted)
{
    const uint64_t upper = VFPU_FEATURE_ZMM_HI256 | VFPU_FEATURE_HI16_ZMM;
    const char *view = wanted & upper ? "zmm" : wanted & VFPU_FEATURE_AVX ? "ymm" : "xmm";

    /* A save mask may take some parts of the ZMM registers only. No one view then has them all. */
    if (wanted & upper && ~features & (upper | VFPU_FEATURE_AVX))
        return false;
    return strchr("xyz", *name) && strncmp(name + 1, "mm", 2) == 0 && *name != *view;
}

static void print_table(const struct state *state, json_t *decoded, bool all, FILE *out)
{
    const struct vfpu_layout *layout = &state->layout;
    uint64_t features = vfpu_layout_features(layout), used = used_by(state);
    const char *name;
    json_t *value;
    bool hidden = false;

    if (state->thread != NO_THREAD)
        fprintf(out, "%-*s %" PRId64 "\n", NAME_WIDTH, "thread", state->thread);
    fprintf(out, "%-*s %s, %zu bytes, features %#" PRIx64 " (%s)\n", NAME_WIDTH, "layout",
            form_names[vfpu_layout_form(layout)], vfpu_layout_size(layout), features,
            features_list(features).text);
    if (state->xcr0)
        fprintf(out, "%-*s %#" PRIx64 " (%s)\n", NAME_WIDTH, "xcr0", state->xcr0,
                features_list(state->xcr0).text);
    fprintf(out, "%-*s %s\n", NAME_WIDTH, "used", features_list(used).text);
    json_object_foreach (json_object_get(decoded, "control"), name, value)
        print_row(name, raw_of(value), control_meaning(value).text, out);
    json_object_foreach (json_object_get(decoded, "registers"), name, value) {
        struct meaning meaning = register_meaning(state, name);
        bool holds_number = is_st(name) && strcmp(meaning.text, "empty") != 0;

        if (is_other_view(name, features, all ? features : used))
            continue;
        if (all || holds_number || !is_zero(json_string_value(value)))
            print_row(name, json_string_value(value), meaning.text, out);
        else
            hidden = true;
    }
    if (hidden)
        fputs("The other registers are zero.\n", out);
}

static void add_row(struct table *table, const struct state *state, const char *name,
                    const char *value, const char *meaning)
{
    if (state->thread == NO_THREAD)
        table_text(table, "%s", "");
    else
        table_count(table, (uint64_t)state->thread);
    table_text(table, "%s", name);
    table_text(table, "%s", value);
    table_text(table, "%s", meaning);
}

static void add_mask_row(struct table *table, const struct state *state, const char *name,
                         uint64_t features)
{
    char mask[sizeof("0x") + 2 * sizeof(features)];

    snprintf(mask, sizeof(mask), "0x%" PRIx64, features);
    add_row(table, state, name, mask, features_list(features).text);
}

static void add_rows(struct table *table, const struct state *state, json_t *decoded)
{
    const char *name;
    json_t *value;

    add_mask_row(table, state, "features", vfpu_layout_features(&state->layout));
    if (state->xcr0)
        add_mask_row(table, state, "xcr0", state->xcr0);
    add_mask_row(table, state, "used", used_by(state));
    json_object_foreach (json_object_get(decoded, "control"), name, value)
        add_row(table, state, name, raw_of(value), control_meaning(value).text);
    json_object_foreach (json_object_get(decoded, "registers"), name, value)
        add_row(table, state, name, json_string_value(value), register_meaning(state, name).text);
}

static bool show_json(const struct states *states, FILE *out)
{
    json_t *threads = json_array();

    for (size_t i = 0; threads && i < states->count; i++) {
        if (json_array_append_new(threads, decode_state(&states->items[i]))) {
            json_decref(threads);
            threads = NULL;
        }
    }
    return print_json(json_pack("{s:i, s:s, s:o}", "format", 1, "kind", kind_names[states->kind],
                                "threads", threads),
                      out);
}

bool states_show(const struct states *states, enum format format, bool all, FILE *out)
{
    static const char *const columns[] = {"thread", "name", "value", "meaning", NULL};
    struct table table;
    bool done = true;

    if (format == FORMAT_JSON)
        return show_json(states, out);
    table_init(&table, columns);
    for (size_t i = 0; done && i < states->count; i++) {
        json_t *decoded = decode_state(&states->items[i]);

        done = decoded != NULL;
        if (!done) {
            cli_error("out of memory");
        } else if (format == FORMAT_CSV) {
            add_rows(&table, &states->items[i], decoded);
        } else {
            fputs(i ? "\n" : "", out);
            print_table(&states->items[i], decoded, all, out);
        }
        json_decref(decoded);
    }
    done = done && (format != FORMAT_CSV || table_print(&table, format, out));
    table_free(&table);
    return done;
}
