/* One field of a good program is damaged at a time, and each gets its own refusal or doubt. */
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
    {0, 2, '#' | '!' << 8, "a script"},
    {FIELD(header.e_ident[EI_CLASS]), ELFCLASS32, "not for 64-bit x86"},
    {FIELD(header.e_ident[EI_CLASS]), 9, "ELF header is damaged"},
    {FIELD(header.e_machine), EM_AARCH64, "not for 64-bit x86"},
    {FIELD(header.e_type), ET_REL, "no executable"},
    {FIELD(header.e_phentsize), 32, "program headers are damaged"},
    {FIELD(header.e_phnum), 1000, "program headers are damaged"},
    {FIELD(header.e_phoff), UINT64_MAX - 8, "program headers are damaged"},
    {FIELD(header.e_phnum), 0, "no entry point"},
    {FIELD(header.e_entry), TINY_DATA, "no entry point"},
    {FIELD(variables.p_type), PT_INTERP, "dynamically linked"},
    {FIELD(variables.p_filesz), PAGE + 1, "past the end of the file"},
    {FIELD(variables.p_offset), -PAGE, "past the end of the file"},
    {FIELD(variables.p_memsz), UINT64_MAX, "does not fit"},
    {FIELD(variables.p_vaddr), 0xffffffff81000000, "not a kernel"},
    {FIELD(variables.p_vaddr), 8 * GIB, "span more than"},
    {FIELD(variables.p_memsz), 1, "is damaged, or overlaps"},
    {FIELD(variables.p_vaddr), TINY_DATA + 1, "is damaged, or overlaps"},
    {FIELD(variables.p_vaddr), TINY_CODE, "is damaged, or overlaps"},
};

static const struct damage doubts[] = {
    {FIELD(header.e_shoff), 0, "section"},
    {FIELD(text.p_flags), PF_R | PF_W | PF_X, "writable executable segment"},
    {FIELD(sections[1].sh_size), PAGE + 1, "outside its executable segments"},
    {FIELD(sections[1].sh_addr), TINY_DATA, "outside its executable segments"},
    {FIELD(sections[1].sh_addr), TINY_CODE + 1, "starts outside its code sections"},
    {FIELD(sections[1].sh_size), 3, "do not decode"},
};

static struct program program;
static struct failure failure;

static bool load(const struct damage *damage, size_t size)
{
    static struct tiny_elf elf;
    int fd = memfd_create("program", 0);

    tiny_elf_init(&elf, "\x0f\x05\xd9\xe8", 4); /* syscall; fld1 */
    if (damage)
        memcpy((char *)&elf + damage->offset, &damage->value, damage->size);
    ck_assert_int_eq(write(fd, &elf, size), size);
    return program_load(&program, fd, "name", &failure);
}

START_TEST(the_whole_program_loads)
{
    ck_assert_msg(load(NULL, sizeof(struct tiny_elf)), "%s", failure.text);
    ck_assert(program.entry == TINY_CODE && program.segment_count == 2);
    ck_assert_uint_eq(program.segments[1].file_end, TINY_DATA + PAGE);
    ck_assert_uint_eq(program.segments[1].end, TINY_DATA + TINY_DATA_SIZE);
    ck_assert(program_scan(&program) && !program.scan.doubt[0]);
    ck_assert(program.scan.site_count == 1 && program.scan.sites[0] == TINY_CODE + 2);
    program_destroy(&program);
}
END_TEST

START_TEST(damage_is_refused_by_name)
{
    ck_assert(!load(&refusals[_i], sizeof(struct tiny_elf)));
    ck_assert_int_eq(failure.kind, FAILURE_NOT_RUNNABLE);
    assert_contains(failure.text, "name: ");
    assert_contains(failure.text, refusals[_i].message);
    program_destroy(&program);
}
END_TEST

START_TEST(a_file_cut_anywhere_is_refused)
{
    for (size_t size = SELFMAG; size < sizeof(struct tiny_elf); size += 1 + size / 16) {
        ck_assert(!load(NULL, size));
        assert_contains(failure.text, "cut short");
        program_destroy(&program);
    }
}
END_TEST

START_TEST(code_that_cannot_be_found_is_doubted)
{
    ck_assert(load(&doubts[_i], sizeof(struct tiny_elf)) && program_scan(&program));
    assert_contains(program.scan.doubt, doubts[_i].message);
    program_destroy(&program);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_whole_program_loads);
    tcase_add_loop_test(tests, damage_is_refused_by_name, 0, COUNT_OF(refusals));
    tcase_add_test(tests, a_file_cut_anywhere_is_refused);
    tcase_add_loop_test(tests, code_that_cannot_be_found_is_doubted, 0, COUNT_OF(doubts));
}
