#include "tools/compare/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Steady users run for several periods of the counter. Their short forms show the cost of learning.
 */
const struct workload workloads[] = {
    {"x87", "units", "two guests that integrate on the x87", "-n 2 pi rounds=1000"},
    {"sse", "units", "two n-body simulations in SSE", "-n 2 nbody rounds=1000"},
    {"avx2", "units", "two matrix products in AVX2", "-n 2 matrix unit=avx2 rounds=1000"},
    {"avx512", "units", "two matrix products in AVX-512", "-n 2 matrix unit=avx512 rounds=1000"},
    {"integer", "units", "two guests that never use the FPU", "-n 2 getpid rounds=300 calls=0"},
    {"canary", "units", "two guests that check every register", "-n 2 canary rounds=1000"},

    {"x87-short", "short", "the same as x87, for 300 rounds", "-n 2 pi rounds=300"},
    {"sse-short", "short", "the same as sse, for 300 rounds", "-n 2 nbody rounds=300"},
    {"avx2-short", "short", "the same as avx2, for 300 rounds", "-n 2 matrix unit=avx2 rounds=300"},
    {"avx512-short", "short", "the same as avx512, for 300 rounds",
     "-n 2 matrix unit=avx512 rounds=300"},
    {"canary-short", "short", "the same as canary, for 300 rounds", "-n 2 canary rounds=300"},
    {"pingpong-short", "short", "the same as pingpong, for 200 rounds", "pingpong rounds=200"},

    {"bursts", "mixes", "short bursts of FPU use beside a steady user",
     "bursts rounds=300 : nbody rounds=300"},
    {"phases", "mixes", "long phases of FPU use beside a steady user",
     "phases rounds=400 : nbody rounds=400"},
    {"mixed", "mixes", "x87, libm, bursts and integers together",
     "pi rounds=150 : libm mode=up rounds=150 : bursts rounds=150 : getpid rounds=150 calls=0"},

    {"loop-and-getpid", "classic", "a long FPU loop beside a getpid loop",
     "pi rounds=50 work=100000 : getpid rounds=50 calls=3"},
    {"pingpong", "classic", "two threads that take turns through a futex, with a little arithmetic",
     "pingpong rounds=800"},
    {"one-user", "classic", "one FPU user among seven integer guests",
     "yield 100 : -n 7 getpid rounds=100 calls=0"},
    {"two-users", "classic", "two FPU users among six integer guests",
     "-n 2 yield 100 : -n 6 getpid rounds=100 calls=0"},
    {"many-users", "classic", "eight FPU users", "-n 8 yield 300"},
    {"null-call", "classic", "the null system call, with nothing to switch to",
     "getpid rounds=1 calls=250"},
    {0},
};

_Static_assert(COUNT_OF(workloads) <= WORKLOADS_MAX, "callers keep a flag for each");

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncasecmp(name, text, length) == 0;
}

bool suite_choose(const char *names, bool chosen[WORKLOADS_MAX])
{
    do {
        names += strspn(names, " ");

        size_t length = strcspn(names, ",");
        bool found = false;

        for (size_t i = 0; workloads[i].name; i++)
            if (is_named(workloads[i].name, names, length) ||
                is_named(workloads[i].group, names, length) || is_named("all", names, length) ||
                is_named("demo", names, length))
                chosen[i] = found = true;
        if (!found) {
            cli_error("there is no workload or group '%.*s'; 'fpuvm compare --list' shows them",
                      (int)length, names);
            return false;
        }
        names += length;
    } while (*names++);
    return true;
}

bool suite_list(enum format format)
{
    static const char *const columns[] = {"workload", "group", "summary", "guests", NULL};
    struct table table;

    table_init(&table, columns);
    for (const struct workload *workload = workloads; workload->name; workload++) {
        table_text(&table, "%s", workload->name);
        table_text(&table, "%s", workload->group);
        table_text(&table, "%s", workload->summary);
        table_text(&table, "%s", workload->guests);
    }

    bool ok = table_print(&table, format, stdout);

    table_free(&table);
    return ok;
}

/* They lie beside the command in the build folder, and under libexec once it is installed. */
static bool find_guest(const char *name, int length, char path[PATH_MAX])
{
    static const char *const folders[] = {"guests", "../libexec/fpuvm/guests"};
    char home[PATH_MAX];

    if (!realpath("/proc/self/exe", home)) {
        cli_error("cannot find the bundled guests: /proc/self/exe: %s", strerror(errno));
        return false;
    }
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%.*s", home, folders[i], length, name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    cli_error("the bundled guest '%.*s' is in neither %s/%s nor %s/%s; build it with 'make', or "
              "name guests of your own",
              length, name, home, folders[0], home, folders[1]);
    return false;
}

bool suite_words(const struct workload *workload, struct workload_words *words)
{
    const char *at = workload->guests;
    size_t count = 0, program = 0; /* the word that names the next program */

    for (; *at && count < WORKLOAD_WORDS_MAX; count++) {
        int length = (int)strcspn(at, " ");
        char *word = words->words[count] = words->text[count];

        snprintf(word, PATH_MAX, "%.*s", length, at);
        if (strcmp(word, ":") == 0)
            program = count + 1;
        else if (count == program && strcmp(word, "-n") == 0)
            program += 2;
        else if (count == program && !find_guest(at, length, word))
            return false;
        at += length + (at[length] == ' ');
    }
    words->words[count] = NULL;
    return true;
}
