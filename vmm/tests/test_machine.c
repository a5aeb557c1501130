/* Resetting a machine, and what its guests' memories share, on the host's KVM. */
#include <errno.h>
#include <sys/mman.h>

#include "fpu/tests/process.h"
#include "vcpu/tests/unit.h"
#include "vmm/mm/access.h"
#include "vmm/parts.h"
#include "vmm/tests/tiny_elf.h"

#define COPIES 2
#define RW     (PROT_READ | PROT_WRITE)

/* Exits with 0 if it finds everything fresh, and leaves none of it so. */
__asm__(".pushsection .rodata\n"
        "spoiler:\n"
        "    stmxcsr -4(%rsp); mov -4(%rsp), %edi; xor $0x1f80, %edi\n"
        "    fnstcw -4(%rsp); xorw $0x037f, -4(%rsp); or -4(%rsp), %di\n"
        "    movd %xmm5, %eax; or %eax, %edi\n"
        "    mov 0x402000, %eax; xor $42, %eax; or %eax, %edi\n"
        "    or 0x405000, %edi; or -0x20000(%rsp), %edi; or %r15d, %edi\n"
        "    movl $0x7f80, -4(%rsp); ldmxcsr -4(%rsp)\n"
        "    movw $0x0f7f, -4(%rsp); fldcw -4(%rsp); pcmpeqd %xmm5, %xmm5\n"
        "    incl 0x402000; incl 0x405000; incl -0x20000(%rsp); inc %r15d\n"
        "    mov $24, %eax; syscall\n" /* sched_yield */
        "    neg %edi; sbb %edi, %edi; mov $231, %eax; syscall\n"
        "spoiler_end:\n"
        ".popsection");
extern const char spoiler[], spoiler_end[];

static const char *const policies[] = {"always", "eager",  "semi-lazy",
                                       "lazy",   "sleazy", "adaptive"};
static struct failure failure;

static struct machine *create(void)
{
    static struct tiny_elf elf;
    static char *argv[2];
    static char *const *const guests[COPIES] = {argv, argv};
    const struct machine_config config = {.guests = guests,
                                          .guest_count = COPIES,
                                          .env = argv + 1,
                                          .needs_gate = true,
                                          .features = FEATURES_HOST,
                                          .vcpus = 1,
                                          .memory = 4 * MIB};

    test_need_kvm();
    argv[0] = (char *)test_scratch("program");
    tiny_elf_init(&elf, spoiler, (uintptr_t)spoiler_end - (uintptr_t)spoiler);
    elf.data[0] = 42;
    test_write_file(argv[0], &elf, sizeof(elf));
    ck_assert_int_eq(chmod(argv[0], 0700), 0);

    struct machine *machine = machine_create(&config, &failure);

    assert_ok(machine);
    return machine;
}

static void run_and_find_all_fresh(struct machine *machine, const char *policy)
{
    const struct run_result *result = machine_result(machine);
    struct run_config run = {.input_fd = -1};

    ck_assert_int_eq(vfpu_policy_parse(&run.policy, policy, NULL), 0);
    assert_ok(machine_run(machine, &run, &failure));
    for (size_t i = 0; i < COPIES; i++) {
        ck_assert_int_eq(result->guests[i].exit_code, 0);
        ck_assert_ptr_null(result->guests[i].pinned);
        ck_assert_uint_eq(result->guests[i].counts.exits[EXIT_SYSCALL], 2);
    }
    ck_assert_uint_eq(result->switches, 2 * COPIES - 1);
}

START_TEST(a_reset_leaves_nothing_of_the_last_run)
{
    struct machine *machine = create();

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        run_and_find_all_fresh(machine, policies[_i]);
        assert_ok(machine_reset(machine, &failure));
        run_and_find_all_fresh(machine, policies[i]);
        assert_ok(machine_reset(machine, &failure));
    }
    ck_assert_uint_le(machine_scans(machine), 1);
    machine_destroy(machine);
}
END_TEST

static struct space *space_of(const struct machine *machine, size_t guest)
{
    return TAILQ_FIRST(&TAILQ_FIRST(&machine->guests[guest].life.processes)->threads)->space;
}

static int byte_at(const struct machine *machine, size_t guest, guest_addr address)
{
    uint8_t byte;
    int error = guest_read(space_of(machine, guest), &byte, address, 1);

    return error ? error : byte;
}

START_TEST(copies_share_code_until_one_makes_it_writable)
{
    struct machine *machine = create();
    struct space *first = space_of(machine, 0);
    const guest_addr spare = TINY_CODE + PAGE - 1, mapping = 1 * GIB;
    const uint64_t writable = first->budget->writable;
    enum page_state state;
    uint64_t size = PAGE;

    ck_assert_int_eq(byte_at(machine, 0, spare), 0);
    memory_page_states(&machine->memory, paging_span(&first->paging, TINY_CODE, &size), 1, &state);
    ck_assert_int_eq(state, PAGE_OF_FILE);
    ck_assert_int_eq(guest_write(first, spare, "x", 1), -EFAULT);
    ck_assert_int_eq(space_protect(first, TINY_CODE, TINY_CODE + PAGE, RW), 0);
    ck_assert_int_eq(guest_write(first, spare, "x", 1), 0);
    ck_assert(byte_at(machine, 0, spare) == 'x' && byte_at(machine, 1, spare) == 0);
    ck_assert_int_eq(space_map(first, &(struct region){mapping, mapping + PAGE, RW, .flags = 0}),
                     0);

    assert_ok(machine_reset(machine, &failure));
    ck_assert(byte_at(machine, 0, spare) == 0 && byte_at(machine, 0, mapping) == -EFAULT);
    ck_assert_uint_eq(machine->guests[0].life.budget.writable, writable);
    run_and_find_all_fresh(machine, "lazy");
    machine_destroy(machine);
}
END_TEST

START_TEST(a_program_that_changed_is_not_run_again)
{
    struct machine *machine = create();

    run_and_find_all_fresh(machine, "lazy");
    ck_assert_int_eq(truncate(test_scratch("program"), PAGE), 0);
    ck_assert(!machine_reset(machine, &failure));
    assert_contains(failure.text, "program: the file has changed");
    machine_destroy(machine);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_reset_leaves_nothing_of_the_last_run, 0, COUNT_OF(policies));
    tcase_add_test(tests, copies_share_code_until_one_makes_it_writable);
    tcase_add_test(tests, a_program_that_changed_is_not_run_again);
}
