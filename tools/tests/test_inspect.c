/* `inspect` and `convert` on raw images and snapshots, as a user runs them. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "fpu/tests/images.h"
#include "fpu/tests/process.h"

#define K1   "0x0123456789abcdef"
#define XMM3 "0x100f0e0d0c0b0a090807060504030201"

static struct specimen state;

/* Commands run in a folder that holds the state as "zen", and the stored snapshot as "sample". */
static struct outcome run(const char *command)
{
    return test_shell("FPUVM=$(realpath $FPUVM) && cd %s && %s", test_scratch(""), command);
}

static const char *succeeds(const char *command)
{
    struct outcome outcome = run(command);

    assert_status(outcome, 0);
    return outcome.out;
}

static void write_text(const char *name, const char *text)
{
    test_write_file(test_scratch(name), text, strlen(text));
}

static void write_files(void)
{
    const uint8_t xmm3[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const long double st0 = -1.5L;
    size_t size;
    const char *sample = test_read_file("fpu/tests/samples/format1.snapshot", &size);

    specimen_init(&state, zen4, VFPU_FORM_STANDARD, 0x2e7);
    specimen_set(&state, VFPU_REG_FCW, 0, 2, 0x0a7b);
    specimen_set(&state, VFPU_REG_FSW, 0, 2, 0x7a20);
    specimen_set(&state, VFPU_REG_FTW, 0, 1, 0x80);
    specimen_set(&state, VFPU_REG_MXCSR, 0, 4, 0xbf09);
    specimen_set(&state, VFPU_REG_K, 1, 8, strtoull(K1, NULL, 16));
    specimen_set(&state, VFPU_REG_PKRU, 0, 4, 0x34);
    assert_ok(vfpu_image_set(IMAGE(&state), VFPU_REG_ST, 0, &st0, 10));
    assert_ok(vfpu_image_set(IMAGE(&state), VFPU_REG_XMM, 3, xmm3, sizeof(xmm3)));
    test_write_file(test_scratch("zen"), state.bytes, 2440);
    test_write_file(test_scratch("sample"), sample, size);
    write_text("two.tsv", "# a comment\ncpu\tsubleaf\teax\tebx\tecx\tedx\n"
                          "old\t0\t0x3\t0\t0\t0\n"
                          "new\t0\t0x227\t0\t0\t0\r\nnew\t2\t256\t576\t0\t0\n"
                          "new\t5\t64\t832\t0\t0\nnew\t9\t8\t2432\t0\t0");
    write_text("cpuid.txt",
               "CPU 0:\n"
               "   0x00000001 0x00: eax=0x00a10f11 ebx=0x00000800 ecx=0xfffa3203 edx=0x178bfbff\n"
               "   0x0000000d 0x00: eax=0x00000227 ebx=0x00000988 ecx=0x00000988 edx=0x00000000\n"
               "   0x0000000d 0x02: eax=0x00000100 ebx=0x00000240 ecx=0x00000000 edx=0x00000000\n"
               "   0x0000000d 0x05: eax=0x00000040 ebx=0x00000340 ecx=0x00000000 edx=0x00000000\n"
               "   0x0000000d 0x09: eax=0x00000008 ebx=0x00000980 ecx=0x00000000 edx=0x00000000\n"
               "CPU 1:\n"
               "   0x0000000d 0x00: eax=0x00000227 ebx=0x00000988 ecx=0x00000988 edx=0x00000000\n");
}

START_TEST(a_table_shows_what_is_in_use)
{
    write_files();
    ck_assert_str_eq(succeeds("$FPUVM inspect --layout amd zen | tr -s ' '"),
                     "layout standard, 2440 bytes, features 0x2e7 "
                     "(x87,sse,avx,avx512-opmask,avx512-zmm-hi256,avx512-hi16-zmm,pkru)\n"
                     "used x87,sse,avx512-opmask,pkru\n"
                     "fcw 0x0a7b rounding=up precision=double unmasked=zero-divide\n"
                     "fsw 0x7a20 top=7 raised=precision c1 c3\n"
                     "ftw 0x80 full=0x3fff stack=valid,empty,empty,empty,empty,empty,empty,empty\n"
                     "fop 0x0000\nfip 0x0000000000000000\nfdp 0x0000000000000000\n"
                     "mxcsr 0x0000bf09 rounding=down unmasked=invalid raised=invalid,overflow ftz\n"
                     "pkru 0x00000034 access_disabled=1,2 write_disabled=2\n"
                     "st0 0xbfffc000000000000000 valid -1.5\n"
                     "xmm3 0x100f0e0d0c0b0a09_0807060504030201\n"
                     "k1 " K1 "\n"
                     "The other registers are zero.\n");
    ck_assert_str_eq(succeeds("$FPUVM inspect --all --layout amd zen | grep -c '^.mm'"), "32\n");
    ck_assert_str_eq(succeeds("$FPUVM inspect sample | grep -c '^.mm'"), "40\n");
}

START_TEST(json_has_every_register_as_one_number)
{
    const char *kind, *raw, *rounding, *xmm3, *ymm3, *zmm31;
    int format, ftz, daz, size;

    write_files();

    json_t *root = json_loads(succeeds("$FPUVM inspect --format json --layout amd zen"), 0, NULL);

    ck_assert_int_eq(
        json_unpack(
            root, "{s:i, s:s, s:[{s:n, s:{s:i}, s:{s:{s:s, s:s, s:b, s:b}}, s:{s:s, s:s, s:s}}!]}",
            "format", &format, "kind", &kind, "threads", "thread", "layout", "size", &size,
            "control", "mxcsr", "raw", &raw, "rounding", &rounding, "ftz", &ftz, "daz", &daz,
            "registers", "xmm3", &xmm3, "ymm3", &ymm3, "zmm31", &zmm31),
        0);
    ck_assert(format == 1 && size == 2440 && ftz && !daz);
    ck_assert_str_eq(kind, "image");
    ck_assert_str_eq(raw, "0x0000bf09");
    ck_assert_str_eq(rounding, "down");
    ck_assert_str_eq(xmm3, XMM3);
    ck_assert_str_eq(ymm3, "0x00000000000000000000000000000000100f0e0d0c0b0a090807060504030201");
    ck_assert_uint_eq(strlen(zmm31), 2 + 128);
    json_decref(root);
}

/* Each writes a file "out", which `inspect` opens with these options. */
static const struct {
    const char *command, *options;
    size_t size;
} routes[] = {
    {"cp zen out", "--layout amd:0x2e7", 2440},
    {"cp zen out", "--layout amd:avx512,pkru", 2440},
    {"cp zen out", "--layout two.tsv:new", 2440},
    {"cp zen out", "--layout two.tsv:new:0x227", 2440},
    {"cp zen out", "--layout cpuid.txt", 2440},
    {"cp zen out && iconv -t UTF-16 cpuid.txt >wide", "--layout wide", 2440},
    {"cp zen out && printf 'Zen 4\\rEAX;Sub-leaf;EBX;ECX;EDX;note\\r;;;;;\\r\"551\";0;0;0;0;a b\\r"
     "256,0;2;576.00;0;0;\\r64;5;832;0;0;\\r8;9;2432;0;0;' >sheet",
     "--layout sheet", 2440},
    {"cp zen out && truncate -s 4096 out", "--layout amd", 4096},
    {"$FPUVM convert --layout amd --to-layout intel zen out", "--layout intel", 11008},
    {"$FPUVM convert --layout amd --to-layout intel:0x2e7 zen out", "--layout intel", 2696},
    {"$FPUVM convert --layout amd --to-layout intel:0x2ff zen out", "--layout sample", 2696},
    {"$FPUVM convert --layout amd --to-layout sample zen - | head -c 4096 >out", "--layout intel",
     4096},
    {"$FPUVM convert --layout amd --to compacted zen out", "--layout intel", 2440},
    {"$FPUVM convert --layout amd --to compacted --to-layout intel:0x1a27 zen out", "--layout amd",
     944},
    {"$FPUVM convert --layout amd --to snapshot - - <zen >out", "", 3020},
    {"$FPUVM convert --layout amd --to snapshot zen - | $FPUVM convert --to-layout intel - out", "",
     11588},
};

START_TEST(every_route_keeps_the_state)
{
    char command[256];
    size_t size;

    write_files();
    succeeds(routes[_i].command);
    test_read_file(test_scratch("out"), &size);
    ck_assert_uint_eq(size, routes[_i].size);
    snprintf(command, sizeof(command), "$FPUVM inspect --format csv %s out", routes[_i].options);

    const char *csv = succeeds(command);

    assert_contains(csv, "\n,k1," K1 ",\n");
    assert_contains(csv, "\n,xmm3," XMM3 ",\n");
    snprintf(command, sizeof(command),
             "$FPUVM convert %s --to standard --to-layout amd out back && "
             "$FPUVM convert --layout amd zen - | cmp - back",
             routes[_i].options);
    succeeds(command);
}

START_TEST(dropped_features_no_longer_block)
{
    write_files();
    assert_contains(succeeds("$FPUVM convert --drop avx512,pkru --layout amd --to fxsave zen fx &&"
                             "$FPUVM convert --to standard --to-layout host:sse fx out &&"
                             "$FPUVM inspect --layout host --format csv out"),
                    XMM3);
    assert_contains(
        succeeds("$FPUVM convert --to snapshot --to-layout amd fx - | $FPUVM inspect -"),
        "standard, 2440 bytes");
}

static const struct {
    const char *arguments, *message;
} mistakes[] = {
    {"zen", "--layout host, intel, amd"},
    {"absent", "cannot read absent"},
    {".", "Is a directory"},
    {"/dev/null", "no image has 0 bytes"},
    {"/dev/zero", "too large"},
    {"--layout intel zen", "fits --layout amd"},
    {"--layout amd cut", "cut short: it has 2000 bytes"},
    {"--layout amd:avx,pkru zen", "cannot hold (avx512-opmask)"},
    {"--layout amd:amx zen", "has no amx-tilecfg,amx-tiledata"},
    {"--layout amd:avx3 zen", "'avx3' is not a mask"},
    {"--layout arm zen", "there is no layout 'arm'"},
    {"--layout two.tsv zen", "as in two.tsv:old"},
    {"--layout two.tsv:newer zen", "no sub-leaf 0 of CPUID leaf 0xD for newer"},
    {"--layout cut zen", "cut: line 2: this is not UTF-8"},
    {"--layout gap.txt zen", "gap.txt has no sub-leaf 5 of CPUID leaf 0xD, though"},
    {"--layout amd sample", "leave out --layout"},
    {"--thread 1 sample", "not a core file"},
    {"short", "the snapshot is cut short"},
    {"long", "2440 more bytes"},
    {"flipped", "checksum"},
};

static void write_damaged_files(void)
{
    write_files();
    succeeds("head -c 2000 zen >cut && head -c 2000 sample >short && cat sample zen >long && "
             "cp sample flipped && printf x | dd of=flipped bs=1 seek=999 conv=notrunc && "
             "grep -v 0x05: cpuid.txt >gap.txt && echo precious >out");
}

static void assert_refused(const char *name, const char *arguments, const char *message)
{
    char command[256];
    const char *before = succeeds("ls; cat out");

    snprintf(command, sizeof(command), "$FPUVM %s %s%s", name, arguments,
             strcmp(name, "convert") == 0 ? " out" : "");

    struct outcome outcome = run(command);

    assert_status(outcome, 125);
    assert_contains(outcome.err, message);
    ck_assert_str_eq(outcome.out, "");
    ck_assert_str_eq(succeeds("ls; cat out"), before);
}

START_TEST(bad_input_is_named_and_nothing_is_lost)
{
    write_damaged_files();
    assert_refused("inspect", mistakes[_i].arguments, mistakes[_i].message);
    assert_refused("convert", mistakes[_i].arguments, mistakes[_i].message);
}

START_TEST(a_refused_conversion_leaves_the_old_file)
{
    write_damaged_files();
    assert_refused("convert", "--to-layout amd sample", "uses amx-tilecfg,amx-tiledata");
    assert_refused("convert", "--to fxsave --layout amd zen", "uses avx512-opmask,pkru");
    assert_refused("convert", "--to fxsave --to-layout amd:avx sample", "cannot hold avx");
    assert_refused("convert", "--to raw sample", "compacted");
    assert_refused("convert", "--drop tiles sample", "'tiles' is not a mask");

    /* A file size limit stands in for a disk that fills in the middle of the write. */
    assert_status(run("trap '' XFSZ; ulimit -f 4; $FPUVM convert sample out"), 125);
    ck_assert_str_eq(succeeds("cat out*"), "precious\n");
    assert_contains(run("$FPUVM convert sample /dev/full").err, "No space left");
}

START_TEST(a_vcpus_snapshot_keeps_its_xcr0_and_needs_a_target_with_all_of_it)
{
    static uint8_t snapshot[AREA_SIZE];

    specimen_init(&state, granite_rapids, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    assert_ok(vfpu_snapshot_save(snapshot, sizeof(snapshot), IMAGE(&state)));
    assert_ok(vfpu_snapshot_set_xcr0(snapshot, sizeof(snapshot), 0xe7));
    test_write_file(test_scratch("idle"), snapshot, vfpu_snapshot_size(&state.layout));
    assert_contains(succeeds("$FPUVM convert --to-layout amd idle - | $FPUVM inspect -"),
                    "0xe7 (x87,sse,avx,avx512");
    assert_contains(succeeds("$FPUVM inspect --format json idle"), "\"0xe7\"");
    assert_contains(run("$FPUVM convert --to-layout amd:0x207 idle out").err,
                    "XCR0 enables avx512-opmask");
    assert_contains(succeeds("$FPUVM convert --drop avx512 --to-layout amd:0x207 idle - |"
                             "$FPUVM inspect --format csv -"),
                    ",xcr0,0x7,");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_vcpus_snapshot_keeps_its_xcr0_and_needs_a_target_with_all_of_it);
    tcase_add_test(tests, a_table_shows_what_is_in_use);
    tcase_add_test(tests, json_has_every_register_as_one_number);
    tcase_add_loop_test(tests, every_route_keeps_the_state, 0, COUNT_OF(routes));
    tcase_add_test(tests, dropped_features_no_longer_block);
    tcase_add_loop_test(tests, bad_input_is_named_and_nothing_is_lost, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, a_refused_conversion_leaves_the_old_file);
}
