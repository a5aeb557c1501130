/* The checked path to a guest's memory. */
#include <signal.h>
#include <string.h>

#include "vmm/tests/spaces.h"

/* One page each. */
enum {
    HOLE = 0 * PAGE,
    DATA = 1 * PAGE,
    FILE_A = 2 * PAGE,
    FILE_B = 3 * PAGE,
    CONSTANTS = 4 * PAGE,
    GUARD = 5 * PAGE,
    CODE = 6 * PAGE,
    GAP = 7 * PAGE,
    LAST = 8 * PAGE,
    END = 9 * PAGE,
};

static struct space *space;
static unsigned char *window; /* the monitor's address for the guest's 0 */
static int file;

static void set_up(void)
{
    uint64_t seed = 1, size = END;

    space = first_space(GIB);
    file = memfd_create("file", 0);
    ck_assert_int_eq(ftruncate(file, 2 * PAGE), 0);

    const struct region layout[] = {
        {DATA, FILE_A, RW, .flags = 0},
        {FILE_A, CONSTANTS, RW, .source = source_open(&memory, file, "file", false)},
        {CONSTANTS, GUARD, PROT_READ, .flags = 0},
        {GUARD, CODE, PROT_NONE, .flags = 0},
        {CODE, GAP, PROT_EXEC, .flags = 0},
        {LAST, END, RW, .flags = REGION_ON_DEMAND},
    };

    for (size_t i = 0; i < COUNT_OF(layout); i++)
        ck_assert_int_eq(space_map(space, &layout[i]), 0);
    window = paging_span(&space->paging, 0, &size);
    test_random_fill(&seed, window, END);
}

static const struct {
    guest_addr start;
    uint64_t size;
    bool reads, writes;
} ranges[] = {
    {DATA, PAGE, true, true},
    {DATA + 1, 2 * PAGE, true, true},
    {FILE_A - 3, 8, true, true},
    {DATA, 3 * PAGE + 1, true, false},
    {DATA - 1, 2, false, false},
    {GUARD - 1, 2, false, false},
    {CODE, PAGE, true, false},
    {CODE, 3 * PAGE, false, false},
    {GAP, 1, false, false},
    {END - 1, 1, true, true},
    {END - 1, 2, false, false},
    {END, 1, false, false},
    {UINT64_MAX, 0, true, true},
    {UINT64_MAX, DATA + 2, false, false},
    {LAST + 8, UINT64_MAX, false, false},
    {(UINT64_C(1) << 32) + DATA, 1, false, false},
};

START_TEST(a_range_is_copied_whole_or_not_at_all)
{
    static unsigned char expected[END], buffer[END], zeros[END];
    guest_addr start = ranges[_i].start;
    uint64_t size = ranges[_i].size;

    set_up();
    memcpy(expected, window, END);
    ck_assert_int_eq(guest_read(space, buffer, start, size), ranges[_i].reads ? 0 : -EFAULT);
    if (ranges[_i].reads && size)
        ck_assert_mem_eq(buffer, window + start, size);
    else
        ck_assert_mem_eq(buffer, zeros, END);
    ck_assert_int_eq(guest_write(space, start, zeros, size), ranges[_i].writes ? 0 : -EFAULT);
    if (ranges[_i].writes && size)
        memset(expected + start, 0, size);
    ck_assert_mem_eq(window, expected, END);
    ck_assert_int_eq(guest_check(space, start, size, PROT_WRITE) == 0, ranges[_i].writes);
}
END_TEST

START_TEST(a_file_cut_short_gives_an_error_and_no_signal)
{
    const uint64_t sizes[] = {1, 2, 4, 8, 9, 1000};
    char buffer[1000] = {0};
    uint32_t word = 0;

    set_up();
    ck_assert_int_eq(ftruncate(file, PAGE), 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        ck_assert_int_eq(guest_read(space, buffer, FILE_B - sizes[i], sizes[i]), 0);
        for (guest_addr at = FILE_B - sizes[i] / 2; at < CONSTANTS - PAGE / 4; at += PAGE / 2) {
            ck_assert_int_eq(guest_read(space, buffer, at, sizes[i]), -EFAULT);
            ck_assert_int_eq(guest_write(space, at, buffer, sizes[i]), -EFAULT);
        }
    }
    ck_assert_int_eq(guest_read_string(space, buffer, FILE_B, sizeof(buffer)), -EFAULT);
    ck_assert_int_eq(guest_compare_exchange(space, FILE_B, &word, 1), -EFAULT);
}
END_TEST

START_TEST(a_string_may_end_at_the_last_good_byte)
{
    char text[300];

    set_up();
    memcpy(window + GUARD - 4, "abc", 4);
    ck_assert_int_eq(guest_read_string(space, text, GUARD - 4, sizeof(text)), 0);
    ck_assert_str_eq(text, "abc");
    ck_assert_int_eq(guest_read_string(space, text, GUARD - 4, 3), -ENAMETOOLONG);
    window[GUARD - 1] = 'd';
    ck_assert_int_eq(guest_read_string(space, text, GUARD - 4, sizeof(text)), -EFAULT);
}
END_TEST

START_TEST(a_scatter_list_is_one_run_of_bytes)
{
    struct transfer list = {NULL, 4, 9, {{LAST, 3}, {HOLE, 0}, {DATA, 4}, {GUARD, 2}}};
    struct iovec vectors[PIECES_MAX];
    char text[8] = {0};

    set_up();
    list.space = space;
    ck_assert_int_eq(transfer_write(&list, 1, "abcdef", 6), 0);
    ck_assert_mem_eq(window + LAST + 1, "ab", 2);
    ck_assert_mem_eq(window + DATA, "cdef", 4);
    ck_assert_int_eq(transfer_read(&list, 4, text, 3), 0);
    ck_assert_str_eq(text, "def");
    ck_assert_int_eq(transfer_read(&list, 4, text, 4), -EFAULT);
    ck_assert_int_eq(transfer_in_place(&list, 0, PROT_READ, vectors), -EFAULT);
    list.count = 3;
    ck_assert_int_eq(transfer_in_place(&list, 2, PROT_READ, vectors), 2);
    ck_assert(vectors[0].iov_base == window + LAST + 2 && vectors[1].iov_len == 4);
}
END_TEST

START_TEST(a_range_may_cross_blocks_that_lie_apart)
{
    struct transfer list = {NULL, 1, 6, {{GIB - 3, 6}}};
    struct iovec vectors[PIECES_MAX];
    char text[7] = {0};

    list.space = space = first_space(GIB);
    ck_assert_int_eq(space_map(space, &(struct region){GIB, GIB + PAGE, RW, .flags = 0}), 0);
    ck_assert_int_eq(space_map(space, &(struct region){GIB - PAGE, GIB, RW, .flags = 0}), 0);
    ck_assert_int_eq(guest_write(space, GIB - 3, "abcdef", 6), 0);
    ck_assert_int_eq(guest_read(space, text, GIB - 3, 6), 0);
    ck_assert_str_eq(text, "abcdef");
    ck_assert_int_eq(transfer_in_place(&list, 0, PROT_READ, vectors), 2);
    ck_assert_mem_eq(vectors[1].iov_base, "def", 3);
}
END_TEST

struct word {
    guest_addr at;
    unsigned size;
};

/* With the trap flag set, this runs after every instruction: it is another vCPU at its worst. */
static volatile struct {
    struct word word;
    bool flips, torn;
    unsigned steps;
} rival;

static bool is_whole(const volatile unsigned char *bytes, unsigned size)
{
    for (unsigned i = 1; i < size; i++)
        if (bytes[i] != bytes[0])
            return false;
    return true;
}

static void after_instruction(int signal)
{
    volatile unsigned char *bytes = window + rival.word.at;

    (void)signal;
    rival.steps++;
    rival.torn |= !is_whole(bytes, rival.word.size);
    for (unsigned i = 0; rival.flips && i < rival.word.size; i++)
        bytes[i] = (unsigned char)rival.steps;
}

static __attribute__((noinline)) void toggle_stepping(void)
{
    __asm__ volatile("pushf; xorq $0x100, (%%rsp); popf" ::: "memory", "cc");
}

START_TEST(aligned_values_are_never_torn)
{
    const unsigned size = 2U << _i % 3;
    const guest_addr at = (_i < 3 ? DATA : FILE_A) + size;
    const uint64_t ones = UINT64_MAX;
    uint64_t seen = 0;

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
    test_skip("ThreadSanitizer cannot be single-stepped");
#endif
#endif
    set_up();
    memset(window + at, 0, size);
    rival.word = (struct word){at, size};
    signal(SIGTRAP, after_instruction);
    toggle_stepping();

    int error = guest_write(space, at, &ones, size);

    rival.flips = true;
    error |= guest_read(space, &seen, at, size);
    toggle_stepping();
    ck_assert(!error && rival.steps > 10);
    ck_assert(!rival.torn && is_whole((unsigned char *)&seen, size));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_range_is_copied_whole_or_not_at_all, 0, COUNT_OF(ranges));
    tcase_add_test(tests, a_file_cut_short_gives_an_error_and_no_signal);
    tcase_add_test(tests, a_string_may_end_at_the_last_good_byte);
    tcase_add_test(tests, a_scatter_list_is_one_run_of_bytes);
    tcase_add_test(tests, a_range_may_cross_blocks_that_lie_apart);
    tcase_add_loop_test(tests, aligned_values_are_never_torn, 0, 6);
}
