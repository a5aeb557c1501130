/* Programs as the system installs them, with work that uses the FPU and prints what came of it. */
#ifndef GUEST_TESTS_TESTS_INSTALLED_H
#define GUEST_TESTS_TESTS_INSTALLED_H

#include "guest-tests/tests/machine.h"

static const int installed_policies[] = {EAGER, LAZY, AUTO};

static const struct installed {
    const char *program; /* on PATH, or else among the test guests */
    const char *arguments;
} installed[] = {
    {"python3", "-c 'import decimal, hashlib, math; "
                "x = sum(math.sin(i) / i for i in range(1, 100000)); "
                "print(x.hex(), decimal.Decimal(2).sqrt(), "
                "hashlib.sha256(repr(x).encode() * 100000).hexdigest())'"},
    {"perl", "-MPOSIX -e '$s += sin($_) / $_ for 1..100000; printf \"perl %a\\n\", tan($s)'"},
    {"mawk",
     "'BEGIN { for (i = 1; i < 200000; i++) s += cos(i) / i; printf \"awk %.17g\\n\", s }'"},
    {"bc", "-lq $S/pi.bc"},
    {"xz", "-T2 -dc $S/numbers.xz"},
    {"sqlite3",
     "$S/db 'drop table if exists t; create table t as with recursive n(i) as "
     "(select 1 union all select i + 1 from n where i < 30000) select 1.0 / i as x from n;"
     "select printf(\"sql %!.17g\", sum(x)) from t'"},
    {"openssl", "dgst -sha512 $S/numbers"},
    {"node", "-e 'let s = 0; for (let i = 1; i < 2e6; i++) s += Math.sqrt(i + s) / i; "
             "setTimeout(() => console.log(\"node\", s), 1)'"},
    {"java", "-cp $S Threads"},
    {"openmp-dynamic", ""},
    {"goroutines", ""},
};

/* Its path, or "". A version manager's wrapper would take most of the time, so it comes last. */
static inline const char *installed_path(const char *program)
{
    if (strcmp(program, "java") == 0 && machine_shell("cp $T/Threads.class $S").status)
        return "";
    return machine_shell("printf %%s $(PATH=/usr/bin:$PATH:$T; command -v %s)", program).out;
}

/* Runs all that are installed at once, and each natively. */
static inline void installed_match(int policy, const char *options)
{
    const char *guests = NULL;
    size_t count = 0;

    machine_shell("cd $S; echo 'scale = 300; 4 * a(1); quit' | tr ';' '\\n' >pi.bc;"
                  "seq -f 'xz %%g' 20000 >numbers; xz -T2 -0k --block-size=16KiB numbers");
    for (size_t i = 0; i < COUNT_OF(installed); i++) {
        const char *path = installed_path(installed[i].program);

        if (*path)
            guests = machine_text("%s%s%s %s", count++ ? guests : "", guests ? " : " : "", path,
                                  installed[i].arguments);
    }
    if (count < 2)
        test_missing("fewer than two of the programs are installed");

    struct run run =
        machine_match(machine_text("--policy %s --dir $S:rw %s", machine_policies[policy], options),
                      guests, false);

    assert_status(run, 0);
    for (size_t i = 0; i < count; i++) {
        const char *unknown = machine_text("guests.%zu.unknown_syscalls", i);

        /* From 5.6, xz confines itself where it can. */
        json_object_del(report_at(&run, unknown), "landlock_create_ruleset");
        ck_assert_msg(!json_object_size(report_at(&run, unknown)), "%s: %s", unknown,
                      json_dumps(report_at(&run, unknown), 0));
        if (policy == LAZY)
            assert_count(run, machine_text("guests.%zu.exits.fpu_trap", i), >, 0);
    }
}

#endif
