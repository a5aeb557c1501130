#include "tools/launch/warnings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tools/output/doc.h"
#include "vcpu/scrub.h"

#define GUESTS_NAMED   8 /* for each flaw */
#define SWITCHES_LEAST 20
#define ASSUMED_LEAST  10
#define ASSUMED_SHARE  0.1

static const char *const causes[] = {
    "the run was cut short",       "a guest failed",          "a guest got ENOSYS",
    "a guest was pinned",          "many traps were assumed", "there were hardly any switches",
    "the recorded run was flawed", "a column was ignored",
};

void warnings_add(struct warnings *warnings, unsigned flaw, const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    va_end(args);
    if (!warnings->sentences)
        warnings->sentences = json_array();
    warnings->failed |=
        json_array_append_new(warnings->sentences, text ? text_to_json(scrub(text)) : NULL) != 0;
    warnings->flaws |= flaw;
    free(text);
}

void print_argv(const json_t *argv, size_t length, FILE *out)
{
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i));

        word = !word ? "?" : i ? word : basename(word);

        size_t shown = strnlen(word, length);

        /* Not in the middle of a character. */
        while (shown && (word[shown] & 0xc0) == 0x80)
            shown--;
        fprintf(out, "%s%.*s%s", i ? " " : "", (int)shown, word, word[shown] ? "..." : "");
        if (word[shown])
            break;
        length -= shown < length ? shown + 1 : shown;
    }
}

char *report_guest_name(const json_t *report, size_t guest, size_t length)
{
    struct prose name;

    if (!prose_start(&name))
        return NULL;
    fprintf(name.out, "guest %zu (", guest + 1);
    print_argv(json_object_get(json_array_get(json_object_get(report, "guests"), guest), "argv"),
               length, name.out);
    fputc(')', name.out);

    char *text = prose_end(&name);

    return text ? scrub(text) : NULL;
}

/* Each of these completes a sentence that starts with the guest's name, if it has the flaw. */
static bool failed(const json_t *guest, FILE *out)
{
    json_int_t status = json_integer_value(json_object_get(guest, "exit_code"));

    return status && fprintf(out, "ends with status %d", (int)status);
}

static bool was_refused(const json_t *guest, FILE *out)
{
    const char *path, *dir;

    return json_integer_value(json_object_get(guest, "exit_code")) &&
           json_unpack((json_t *)guest, "{s:{s:s, s:s}}", "refused", "path", &path, "dir", &dir) ==
               0 &&
           fprintf(out, "failed after it was refused %s; pass --dir %s to allow that", path, dir);
}

static bool lacked_memory(const json_t *guest, FILE *out)
{
    double limit = json_number_value(json_object_get(guest, "refused_memory"));

    return json_integer_value(json_object_get(guest, "exit_code")) && limit > 0 &&
           fprintf(out, "failed after it was refused memory; raise --memory (now %gM)",
                   limit / (1 << 20));
}

static bool list_names(json_t *counts, const char *before, FILE *out)
{
    const char *name;
    json_t *count;

    json_object_foreach (counts, name, count) {
        fprintf(out, "%s%s", before, name);
        before = ", ";
    }
    return json_object_size(counts);
}

static bool got_enosys(const json_t *guest, FILE *out)
{
    return list_names(json_object_get(guest, "unknown_syscalls"), "got ENOSYS for ", out) &&
           fprintf(out, ", so it may not have done what it does natively");
}

static bool lacked_commands(const json_t *guest, FILE *out)
{
    return list_names(json_object_get(guest, "unsupported_commands"),
                      "asked for what fpuvm does not support: ", out);
}

static bool was_pinned(const json_t *guest, FILE *out)
{
    const char *reason = json_string_value(json_object_get(guest, "pinned"));

    return reason && fprintf(out, "is pinned, so every policy restores it eagerly: it %s", reason);
}

static bool assumed_much(const json_t *guest, FILE *out)
{
    double assumed =
        json_number_value(json_object_get(json_object_get(guest, "fpu"), "assumed_traps"));
    double traps = json_number_value(json_object_get(json_object_get(guest, "exits"), "fpu_trap"));

    return assumed >= ASSUMED_LEAST && assumed >= ASSUMED_SHARE * traps &&
           fprintf(out,
                   "took %.0f assumed traps of %.0f, in code that the patch gate cannot read, so "
                   "lazy policies may look worse than they are",
                   assumed, traps);
}

static void warn_of_guests(struct warnings *warnings, const json_t *report, unsigned flaw,
                           bool (*describe)(const json_t *guest, FILE *out))
{
    const json_t *guest;
    size_t i, found = 0;

    json_array_foreach (json_object_get(report, "guests"), i, guest) {
        struct prose prose;

        if (!prose_start(&prose)) {
            warnings->failed = true;
            return;
        }

        bool named = describe(guest, prose.out) && found++ < GUESTS_NAMED;
        char *text = prose_end(&prose);
        char *name = named ? report_guest_name(report, i, GUEST_NAME_SHORT) : NULL;

        warnings->failed |= named && (!text || !name);
        if (text && name)
            warnings_add(warnings, flaw, "%s %s.", name, text);
        free(name);
        free(text);
    }
    if (found > GUESTS_NAMED)
        warnings_add(warnings, flaw, "the same goes for %zu more guests.", found - GUESTS_NAMED);
}

void warn_of_switches(struct warnings *warnings, double switches, size_t guests)
{
    if (switches == 0)
        warnings_add(warnings, FLAW_FEW_SWITCHES,
                     "this workload never switched. Policies differ when guests or threads "
                     "outnumber vCPUs.");
    else if (switches < SWITCHES_LEAST || switches < (double)guests)
        warnings_add(
            warnings, FLAW_FEW_SWITCHES,
            "this workload hardly switched (%.0f time%s), so the policies had little to decide. "
            "Try a longer run, or a shorter --slice.",
            switches, switches == 1 ? "" : "s");
}

void warn_of_report(struct warnings *warnings, const json_t *report, unsigned wanted)
{
    static const struct {
        unsigned when, flaw;
        bool (*describe)(const json_t *guest, FILE *out);
    } checks[] = {
        {FLAW_FAILED, FLAW_FAILED, failed},
        {FLAW_ENOSYS, 0, was_refused},
        {FLAW_ENOSYS, 0, lacked_memory},
        {FLAW_ENOSYS, FLAW_ENOSYS, got_enosys},
        {FLAW_ENOSYS, 0, lacked_commands},
        {FLAW_PINNED, FLAW_PINNED, was_pinned},
        {FLAW_ASSUMED, FLAW_ASSUMED, assumed_much},
    };
    const char *cut = json_string_value(json_object_get(report, "cut_short"));

    if (wanted & FLAW_CUT_SHORT && cut)
        warnings_add(warnings, FLAW_CUT_SHORT, "the run was cut short: %s.", cut);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (wanted & checks[i].when)
            warn_of_guests(warnings, report, checks[i].flaw, checks[i].describe);
    if (wanted & FLAW_FEW_SWITCHES)
        warn_of_switches(warnings, json_number_value(json_object_get(report, "switches")),
                         json_array_size(json_object_get(report, "guests")));
}

void warnings_explain(const struct warnings *warnings, FILE *out)
{
    const char *before = "No advice, because ";

    for (unsigned rest = warnings->flaws; rest;) {
        fprintf(out, "%s%s", before, causes[__builtin_ctz(rest)]);
        rest &= rest - 1;
        before = rest & (rest - 1) ? ", " : " and ";
    }
    fputs(".\n", out);
}

json_t *warnings_to_json(const struct warnings *warnings)
{
    return warnings->failed      ? NULL
           : warnings->sentences ? json_incref(warnings->sentences)
                                 : json_array();
}

char *warnings_to_line(const struct warnings *warnings)
{
    const json_t *sentence;
    struct prose line;
    size_t i;

    if (warnings->failed || !prose_start(&line))
        return NULL;
    json_array_foreach (warnings->sentences, i, sentence)
        fprintf(line.out, "%s%s", i ? " " : "", json_string_value(sentence));
    return prose_end(&line);
}

void warnings_free(struct warnings *warnings)
{
    json_decref(warnings->sentences);
    *warnings = (struct warnings){0};
}
