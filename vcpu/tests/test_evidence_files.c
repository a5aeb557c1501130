/* Evidence in real files: right, ample, lazy, and safe when the file is damaged or shrinks. */
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "vcpu/gate/evidence.h"

struct text {
    const char *path, *bytes;
    size_t size;
    uint64_t start, end,
        shift; /* its executable segment's pages; an offset plus `shift` is an address */
};

/* Dynamic, static with symbols, static and stripped, and one with no unwind tables. */
static const char *const programs[] = {
    "echo $(gcc -print-file-name=libm.so.6)", "echo $BUILD/guests/libm",
    "echo $BUILD/test-guests/libm-pie", "strip -o $0 $BUILD/test-guests/libm-musl && echo $0"};

static struct text load(int number)
{
    if (strstr(programs[number], "musl"))
        test_need_program("musl-gcc");

    struct outcome found = test_shell("sh -c '%s' %s", programs[number], test_scratch("stripped"));
    struct text text = {.path = strtok((char *)found.out, "\n")};

    assert_status(found, 0);
    text.bytes = test_read_file(text.path, &text.size);

    const Elf64_Ehdr *header = (const void *)text.bytes;
    const Elf64_Phdr *segment = (const void *)(text.bytes + header->e_phoff);

    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    text.start = round_down(segment->p_offset, PAGE);
    text.end = segment->p_offset + segment->p_filesz;
    text.shift = segment->p_vaddr - segment->p_offset;
    return text;
}

static void add_site(struct code_page *page, uint64_t offset)
{
    page->sites[offset % PAGE / 64] |= UINT64_C(1) << offset % 64;
}

START_TEST(sites_are_those_of_a_disassembler)
{
    struct text text = load(_i);
    struct outcome listed =
        test_shell("objdump -d --no-show-raw-insn %s | cut -d'<' -f1 | LC_ALL=C grep -E "
                   "'%%[xyz]?mm|%%k[0-7]|:.(f[a-z0-9]{2}|v[a-z]|cvt|emms|(ld|st)mxcsr|x(save|rstor|"
                   "getbv)|..pkru)'"
                   " | cut -d: -f1",
                   text.path);
    struct evidence *evidence = evidence_create(open(text.path, O_RDONLY));
    char *next = (char *)listed.out;
    uint64_t site = strtoull(next, &next, 16) - text.shift;
    unsigned pages = 0, open_pages = 0;

    for (uint64_t offset = text.start; offset < text.end; offset += PAGE, pages++) {
        struct code_page page, expected = {0};

        for (; site - offset < PAGE; site = strtoull(next, &next, 16) - text.shift) {
            add_site(&expected, site);
            /* It shows fwait and an x87 instruction as one. */
            if (text.bytes[site] == (char)0x9b && (text.bytes[site + 1] & 0xf8) == 0xd8)
                add_site(&expected, site + 1);
        }
        if (evidence_examine(evidence, offset, &page) != 1)
            continue;
        open_pages++;
        memcpy(expected.bytes, text.bytes + offset, PAGE);
        ck_assert_msg(memcmp(&page, &expected, sizeof(page)) == 0, "%s at %#lx", text.path, offset);
    }
    ck_assert_uint_ge(open_pages, pages * 9 / 10);
    evidence_destroy(evidence);
}
END_TEST

static long bytes_read(void)
{
    FILE *file = fopen("/proc/self/io", "r");
    char line[64];

    if (!file)
        test_skip("the kernel does not count what a process reads");
    ck_assert(fgets(line, sizeof(line), file));
    fclose(file);
    return strtol(line + strlen("rchar:"), NULL, 10);
}

START_TEST(a_page_reads_little_of_the_file)
{
    struct text text = load(0);
    int fd = open(text.path, O_RDONLY);
    long before = bytes_read();
    struct evidence *evidence = evidence_create(fd);
    struct code_page page;

    ck_assert_int_lt(bytes_read() - before, PAGE);
    ck_assert_int_eq(
        evidence_examine(evidence, round_down((text.start + text.end) / 2, PAGE), &page), 1);
    ck_assert_int_le(bytes_read() - before, 16 * PAGE);
    evidence_destroy(evidence);
}
END_TEST

START_TEST(data_and_other_files_have_no_evidence)
{
    static const char nops[PAGE] = {[0 ... PAGE - 1] = (char)0x90};
    struct text text = load(1);
    struct evidence *program = evidence_create(open(text.path, O_RDONLY));
    struct code_page page;

    test_write_file(test_scratch("nops"), nops, sizeof(nops));

    struct evidence *other = evidence_create(open(test_scratch("nops"), O_RDONLY));

    ck_assert_int_eq(evidence_examine(other, 0, &page), 0);
    ck_assert_int_eq(evidence_examine(program, round_up(text.end, PAGE), &page), 0);
    ck_assert_int_eq(evidence_examine(program, round_up(text.size, PAGE), &page), 0);
    ck_assert_int_eq(evidence_examine(program, -(uint64_t)PAGE, &page), 0);
    evidence_destroy(program);
    evidence_destroy(other);
}
END_TEST

/* Whatever is left of it, and whenever it was cut, a page is either as it was or closed whole. */
START_TEST(a_file_may_shrink)
{
    struct text text = load(_i);
    struct evidence *whole = evidence_create(open(text.path, O_RDONLY));
    uint64_t seed = _i;

    for (int round = 0; round < 6; round++) {
        test_write_file(test_scratch("cut"), text.bytes, text.size);

        int fd = open(test_scratch("cut"), O_RDWR);
        struct evidence *evidence = evidence_create(fd);
        struct code_page page, expected;

        if (round % 2)
            ck_assert_int_ge(evidence_examine(evidence, text.start, &page), 0);
        ck_assert(ftruncate(fd, test_random(&seed) % text.size) == 0);
        for (uint64_t offset = text.start; offset < text.end; offset += PAGE) {
            int result = evidence_examine(evidence, offset, &page);

            ck_assert_int_ge(result, 0);
            if (result && evidence_examine(whole, offset, &expected) &&
                memcmp(page.bytes, expected.bytes, PAGE) == 0)
                ck_assert_mem_eq(page.sites, expected.sites, sizeof(page.sites));
        }
        evidence_destroy(evidence);
        close(fd);
    }
    evidence_destroy(whole);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sites_are_those_of_a_disassembler, 0, COUNT_OF(programs));
    tcase_add_test(tests, a_page_reads_little_of_the_file);
    tcase_add_test(tests, data_and_other_files_have_no_evidence);
    tcase_add_loop_test(tests, a_file_may_shrink, 0, COUNT_OF(programs));
}
