/* What cannot run gets one clear message, and the status that docs/command.md gives. */
#include <errno.h>

#include "guest-tests/tests/edit_elf.h"

static const struct {
    const char *words;
    int status;
    const char *message;
} refusals[] = {
    {"$S/nothing", STATUS_MISSING, "nothing"},
    {"./README.md", STATUS_UNRUNNABLE, "README.md: is not an ELF file"},
    {"tools", STATUS_UNRUNNABLE, "tools"},
    {"/dev/null", STATUS_UNRUNNABLE, "/dev/null"},
    {"--memory 64k $T/calls", STATUS_UNRUNNABLE, "memory"},
    {"", STATUS_FAILURE, "program is missing"},
    {"$G/empty :", STATUS_FAILURE, "program is missing"},
    {"--polcy lazy $G/empty", STATUS_FAILURE, "--policy"},
    {"--policy lasy $G/empty", STATUS_FAILURE, "semi-lazy"},
    {"--policy lazy:treshold=1 $G/empty", STATUS_FAILURE, "threshold"},
    {"--gate cr0 $G/empty", STATUS_FAILURE, "patch"},
    {"--features mmx $G/empty", STATUS_FAILURE, "avx2"},
    {"--slice 199us $G/empty", STATUS_FAILURE, "200"},
    {"--memory lots $G/empty", STATUS_FAILURE, "--memory"},
    {"--memory 1000000G $G/empty", STATUS_FAILURE, "--memory"},
    {"--vcpus 0 $G/empty", STATUS_FAILURE, "--vcpus"},
    {"--vcpus 1000000 $G/empty", STATUS_FAILURE, "--vcpus"},
    {"-n 0 $G/empty", STATUS_FAILURE, "-n"},
    {"-n 1000000000 $G/empty", STATUS_FAILURE, "4096"},
    {"--dir $S/nothing $G/empty", STATUS_FAILURE, "nothing"},
    {"--trace $S/nothing/trace $G/getpid", STATUS_FAILURE, "nothing/trace"},
};

START_TEST(bad_command_lines)
{
    struct run run = machine_run("%s", refusals[_i].words);

    machine_assert_message(&run, refusals[_i].status, refusals[_i].message);
    ck_assert_str_eq(run.out, "");
}
END_TEST

START_TEST(no_kvm)
{
    struct shim shim = {.action = SHIM_NO_KVM, .error = _i ? EACCES : ENOENT};
    struct run run = machine_run_shimmed(&shim, "$G/empty");

    machine_assert_message(&run, STATUS_FAILURE, "/dev/kvm");
}
END_TEST

static void other_machine(Elf64_Ehdr *header)
{
    header->e_machine = EM_AARCH64;
}

static void thirty_two_bits(Elf64_Ehdr *header)
{
    header->e_ident[EI_CLASS] = ELFCLASS32;
}

static void headers_past_the_end(Elf64_Ehdr *header)
{
    header->e_phoff = UINT64_MAX - 8;
}

static void code_past_the_end(Elf64_Ehdr *header)
{
    find_segment(header, PT_LOAD, PF_X)->p_offset += 1 << 30;
}

static void code_in_the_kernel(Elf64_Ehdr *header)
{
    find_segment(header, PT_LOAD, PF_X)->p_vaddr += 0xffff800000000000;
}

static void endless_data(Elf64_Ehdr *header)
{
    find_segment(header, PT_LOAD, PF_W)->p_memsz = UINT64_MAX - 8;
}

static void (*const damages[])(Elf64_Ehdr *) = {
    other_machine,     thirty_two_bits,    headers_past_the_end,
    code_past_the_end, code_in_the_kernel, endless_data,
};

START_TEST(damaged_programs)
{
    edit_elf("empty", damages[_i]);

    struct run run = machine_run("$S/edited");

    machine_assert_message(&run, STATUS_UNRUNNABLE, "edited");
}
END_TEST

static void vast_constants(Elf64_Ehdr *header)
{
    Elf64_Phdr *last = find_segment(header, PT_LOAD, PF_W);

    last->p_flags = PF_R;
    last->p_memsz = UINT64_C(100) << 30;
}

START_TEST(a_read_only_segment_that_is_too_large)
{
    edit_elf("empty", vast_constants);

    struct run run = machine_run("$S/edited");

    machine_assert_message(&run, STATUS_UNRUNNABLE, "does not fit");
}
END_TEST

START_TEST(a_program_that_is_cut_off)
{
    machine_shell("head -c 100000 $G/empty >$S/cut; chmod +x $S/cut");

    struct run run = machine_run("$S/cut");

    machine_assert_message(&run, STATUS_UNRUNNABLE, "cut");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bad_command_lines, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, no_kvm, 0, 2);
    tcase_add_loop_test(tests, damaged_programs, 0, COUNT_OF(damages));
    tcase_add_test(tests, a_read_only_segment_that_is_too_large);
    tcase_add_test(tests, a_program_that_is_cut_off);
}
