/* One field of a good program is damaged at a time, and each gets its own refusal. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fpu/tests/process.h"
#include "vcpu/tests/unit.h"
#include "vmm/load/program.h"
#include "vmm/tests/tiny_elf.h"

#define FIELD(name) offsetof(struct tiny_elf, name), sizeof(((struct tiny_elf *)0)->name)

struct damage {
    size_t offset, size;
    uint64_t value;
    const char *message;
};

static const struct damage refusals[] = {
    {FIELD(header.e_ident[0]), 0, "not an ELF file"},
    {0, 3, '#' | '!' << 8 | '\n' << 16, "names no interpreter"},
    {0, 5, 0x2123bfbbef, "byte-order mark"},
    {FIELD(header.e_ident[EI_CLASS]), ELFCLASS32, "not for 64-bit x86"},
    {FIELD(header.e_ident[EI_CLASS]), 9, "ELF header is damaged"},
    {FIELD(header.e_machine), EM_AARCH64, "not for 64-bit x86"},
    {FIELD(header.e_type), ET_REL, "no executable"},
    {FIELD(header.e_phentsize), 32, "program headers are damaged"},
    {FIELD(header.e_phnum), 1000, "program headers are damaged"},
    {FIELD(header.e_phoff), UINT64_MAX - 8, "program headers are damaged"},
    {FIELD(header.e_phnum), 0, "no entry point"},
    {FIELD(header.e_entry), TINY_DATA, "no entry point"},
    {FIELD(variables.p_type), PT_INTERP, "its interpreter is damaged"},
    {FIELD(variables.p_filesz), PAGE + 1, "past the end of the file"},
    {FIELD(variables.p_offset), -PAGE, "past the end of the file"},
    {FIELD(variables.p_memsz), UINT64_MAX, "does not fit"},
    {FIELD(variables.p_vaddr), 0xffffffff81000000, "is a kernel"},
    {FIELD(variables.p_vaddr), 2 * TIB, "does not fit"},
    {FIELD(code[0]), 0xfa, "bare-metal"},
    {offsetof(struct tiny_elf, code) + 0x100, 8, 0xe4524ffe1badb002, "Multiboot"},
    {0x202, 4, 'H' | 'd' << 8 | 'r' << 16 | 'S' << 24, "a Linux kernel"},
    {FIELD(variables.p_memsz), 1, "is damaged, or overlaps"},
    {FIELD(variables.p_vaddr), TINY_DATA + 1, "is damaged, or overlaps"},
    {FIELD(variables.p_vaddr), TINY_CODE, "is damaged, or overlaps"},
};

static struct memory memory;
static struct program program;
static struct failure failure;

/* Every path names the next file in this list. */
static int files[SCRIPTS_MAX + 2], added, opened;

static int open_next(void *arg, const char *path, char real[PATH_MAX])
{
    (void)arg;
    snprintf(real, PATH_MAX, "%s", path);
    return opened < added ? files[opened++] : -ENOENT;
}

static void add_file(const void *bytes, size_t size)
{
    files[added] = memfd_create("program", 0);
    ck_assert_int_eq(write(files[added++], bytes, size), size);
}

static int open_files(void)
{
    TAILQ_INIT(&memory.sources);
    program = (struct program){0};

    int error = program_open(&program, "name", &memory, open_next, NULL, &failure);

    added = opened = 0;
    return error;
}

static bool load(const struct damage *damage, size_t size)
{
    static struct tiny_elf elf;

    tiny_elf_init(&elf, "\x0f\x05", 2);
    elf.data[PAGE - 1] = 1;
    if (damage)
        memcpy((char *)&elf + damage->offset, &damage->value, damage->size);
    add_file(&elf, size);
    return open_files() == 0;
}

START_TEST(the_whole_program_loads)
{
    assert_ok(load(NULL, sizeof(struct tiny_elf)));
    ck_assert(program.main.entry == TINY_CODE && program.main.segment_count == 2);
    ck_assert_uint_eq(program.main.segments[1].file_end, TINY_DATA + PAGE);
    ck_assert_uint_eq(program.main.segments[1].end, TINY_DATA + TINY_DATA_SIZE);
    program_close(&program);
}
END_TEST

START_TEST(damage_is_refused_by_name)
{
    ck_assert(!load(&refusals[_i], sizeof(struct tiny_elf)));
    ck_assert_int_eq(failure.kind, FAILURE_NOT_RUNNABLE);
    assert_contains(failure.text, "name: ");
    assert_contains(failure.text, refusals[_i].message);
    program_close(&program);
}
END_TEST

START_TEST(a_file_cut_anywhere_is_refused)
{
    for (size_t size = SELFMAG; size < sizeof(struct tiny_elf); size += 1 + size / 16) {
        ck_assert(!load(NULL, size));
        assert_contains(failure.text, "cut short");
        program_close(&program);
    }
}
END_TEST

static const struct {
    const char *lines[2], *arguments;
} scripts[] = {
    {{"#!/bin/sh\necho"}, "/bin/sh|name|word|"},
    {{"#! \t/usr/bin/env  python3 -u \t\n"}, "/usr/bin/env|python3 -u|name|word|"},
    {{"#!/bin/sh"}, "/bin/sh|name|word|"},
    {{"#!inner -a\n", "#!/bin/sh -e\n"}, "/bin/sh|-e|inner|-a|name|word|"},
};

START_TEST(a_script_names_its_interpreter)
{
    char *argv[] = {(char *)"ignored", (char *)"word", NULL}, joined[100] = "";

    for (size_t i = 0; i < 2 && scripts[_i].lines[i]; i++)
        add_file(scripts[_i].lines[i], strlen(scripts[_i].lines[i]));
    assert_ok(load(NULL, sizeof(struct tiny_elf)));

    const char **list = program_arguments(&program, argv);

    for (size_t i = 0; list[i]; i++)
        snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s|", list[i]);
    ck_assert_str_eq(joined, scripts[_i].arguments);
    free(list);
    program_close(&program);
}
END_TEST

START_TEST(a_script_that_cannot_run_says_why)
{
    add_file("#!/bin/sh\r\n", 11);
    ck_assert_int_eq(open_files(), -ENOENT);
    assert_contains(failure.text,
                    "name: its interpreter /bin/sh?: its name ends in a carriage return");
    for (int i = 0; i <= SCRIPTS_MAX; i++)
        add_file("#!name\n", 7);
    ck_assert_int_eq(open_files(), -ELOOP);
    program_close(&program);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_whole_program_loads);
    tcase_add_loop_test(tests, damage_is_refused_by_name, 0, COUNT_OF(refusals));
    tcase_add_test(tests, a_file_cut_anywhere_is_refused);
    tcase_add_loop_test(tests, a_script_names_its_interpreter, 0, COUNT_OF(scripts));
    tcase_add_test(tests, a_script_that_cannot_run_says_why);
}
