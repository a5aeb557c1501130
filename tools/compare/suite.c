#include "tools/compare/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "tools/launch/inputs.h"

/* Not the user's PATH: a guest cannot see all of that, and the workloads should be alike
 * everywhere. */
#define SYSTEM_PATH "/usr/bin:/bin"

char *const suite_environment[] = {(char[]){"PATH=" SYSTEM_PATH}, (char[]){"PYTHONHASHSEED=0"},
                                   NULL};

/* Steady users run for several periods of the counter. Their short forms show the cost of learning.
 */
const struct workload workloads[] = {
    {"x87", "units", "two guests that integrate on the x87", "-n 2 pi rounds=1000", NULL, 0},
    {"sse", "units", "two n-body simulations in SSE", "-n 2 nbody rounds=1000", NULL, 0},
    {"avx2", "units", "two matrix products in AVX2", "-n 2 matrix unit=avx2 rounds=1000", NULL, 0},
    {"avx512", "units", "two matrix products in AVX-512", "-n 2 matrix unit=avx512 rounds=1000",
     NULL, 0},
    {"integer", "units", "two guests that never use the FPU", "-n 2 getpid rounds=300 calls=0",
     NULL, 0},
    {"canary", "units", "two guests that check every register", "-n 2 canary rounds=1000", NULL, 0},

    {"x87-short", "short", "the same as x87, for 300 rounds", "-n 2 pi rounds=300", NULL, 0},
    {"sse-short", "short", "the same as sse, for 300 rounds", "-n 2 nbody rounds=300", NULL, 0},
    {"avx2-short", "short", "the same as avx2, for 300 rounds", "-n 2 matrix unit=avx2 rounds=300",
     NULL, 0},
    {"avx512-short", "short", "the same as avx512, for 300 rounds",
     "-n 2 matrix unit=avx512 rounds=300", NULL, 0},
    {"canary-short", "short", "the same as canary, for 300 rounds", "-n 2 canary rounds=300", NULL,
     0},
    {"pingpong-short", "short", "the same as pingpong, for 200 rounds", "pingpong rounds=200", NULL,
     0},

    {"bursts", "mixes", "short bursts of FPU use beside a steady user",
     "bursts rounds=300 : nbody rounds=300", NULL, 0},
    {"phases", "mixes", "long phases of FPU use beside a steady user",
     "phases rounds=400 : nbody rounds=400", NULL, 0},
    {"mixed", "mixes", "x87, libm, bursts and integers together",
     "pi rounds=150 : libm mode=up rounds=150 : bursts rounds=150 : getpid rounds=150 calls=0",
     NULL, 0},

    {"loop-and-getpid", "classic", "a long FPU loop beside a getpid loop",
     "pi rounds=50 work=100000 : getpid rounds=50 calls=3", NULL, 0},
    {"pingpong", "classic", "two threads that take turns through a futex, with a little arithmetic",
     "pingpong rounds=800", NULL, 0},
    {"one-user", "classic", "one FPU user among seven integer guests",
     "yield 100 : -n 7 getpid rounds=100 calls=0", NULL, 0},
    {"two-users", "classic", "two FPU users among six integer guests",
     "-n 2 yield 100 : -n 6 getpid rounds=100 calls=0", NULL, 0},
    {"many-users", "classic", "eight FPU users", "-n 8 yield 300", NULL, 0},
    {"null-call", "classic", "the null system call, with nothing to switch to",
     "getpid rounds=1 calls=250", NULL, WORKLOAD_NOT_IN_DEMO},

    {"interpreter", "real", "two Python programs that count words",
     "-n 2 python3 -S -c 'd = {}; [d.__setitem__(w, d.get(w, 0) + 1) for w in (str(i * i % 9973) "
     "for i in range(500000))]; print(len(d))'",
     "python3", WORKLOAD_TIMER},
    {"pipeline", "real", "a pipeline that compresses and expands text",
     "sh -c 'seq 300000 | gzip -1 | gzip -d | sha256sum'", "sh seq gzip sha256sum",
     WORKLOAD_IN_DEMO},
    {"build", "real", "make -j2, which compiles four small C files",
     "make -s -r -j2 -C /usr '--eval=%.o:; echo \"int $*(int n) { return n ? n * $*(n - "
     "1) : 1; "
     "}\" | "
     "gcc -O2 -pipe -include stdio.h -include stdlib.h -c -o /dev/null -x c -' a.o b.o c.o d.o",
     "make sh gcc as", WORKLOAD_TIMER},
    {"database", "real", "two SQLite databases that fill, index and join a table",
     "-n 2 sqlite3 -init /dev/null :memory: 'pragma temp_store = memory; create table t as with "
     "recursive n(i) as (select 1 "
     "union all select i + 1 from n where i < 100000) "
     "select i, hex(i * i % 99991) as k from n; create index x on t(k); select count(*) from t a "
     "join t b using (k);'",
     "sqlite3", WORKLOAD_TIMER},
    {"hackbench", "real", "four senders and four receivers, which pass messages through pipes",
     "hackbench --pipe --groups 1 --fds 4 --loops 200 --datasize 4096", "hackbench",
     WORKLOAD_TIMER | WORKLOAD_PRINTS_TIMES},
    {0},
};

_Static_assert(COUNT_OF(workloads) <= WORKLOADS_MAX, "callers keep a flag for each");

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncasecmp(name, text, length) == 0;
}

static bool is_in_demo(const struct workload *workload)
{
    return workload->needs ? workload->flags & WORKLOAD_IN_DEMO
                           : !(workload->flags & WORKLOAD_NOT_IN_DEMO);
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
                (is_named("demo", names, length) && is_in_demo(&workloads[i])))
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
static bool find_guest(const char *name, char path[PATH_MAX])
{
    static const char *const folders[] = {"guests", "../libexec/fpuvm/guests"};
    char home[PATH_MAX];

    if (!realpath("/proc/self/exe", home)) {
        cli_error("cannot find the bundled guests: /proc/self/exe: %s", strerror(errno));
        return false;
    }
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%s", home, folders[i], name) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    cli_error("the bundled guest '%s' is in neither %s/%s nor %s/%s; build it with 'make', or "
              "name guests of your own",
              name, home, folders[0], home, folders[1]);
    return false;
}

bool suite_is_installed(const struct workload *workload)
{
    char name[NAME_MAX], path[PATH_MAX];

    for (const char *at = workload->needs; at && *at; at += strspn(at, " ")) {
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, " "), at);
        if (!find_program(name, SYSTEM_PATH, path)) {
            cli_error("skipping %s: %s is not installed in /usr/bin", workload->name, name);
            return false;
        }
        at += strlen(name);
    }
    return true;
}

static bool locate(const struct workload *workload, char word[PATH_MAX])
{
    char name[NAME_MAX];

    snprintf(name, sizeof(name), "%.*s", NAME_MAX - 1, word);
    if (!workload->needs)
        return find_guest(name, word);
    return find_program(name, SYSTEM_PATH, word) || !cli_error("%s is no longer installed", name);
}

bool suite_words(const struct workload *workload, struct workload_words *words)
{
    const char *at = workload->guests;
    size_t count = 0, program = 0; /* the word that names the next program */

    for (; *at && count < WORKLOAD_WORDS_MAX; count++) {
        bool quoted = *at == '\'';
        int length = (int)strcspn(at + quoted, quoted ? "'" : " ");
        char *word = words->words[count] = words->text[count];

        snprintf(word, PATH_MAX, "%.*s", length, at + quoted);
        if (strcmp(word, ":") == 0)
            program = count + 1;
        else if (count == program && strcmp(word, "-n") == 0)
            program += 2;
        else if (count == program && !locate(workload, word))
            return false;
        at += length + 2 * quoted;
        at += *at == ' ';
    }
    words->words[count] = NULL;
    return true;
}
