/* Layouts and conversions for a table of real processors. */
#include <stdio.h>

#include "fpu/tests/images.h"
#include "tools/inspect/processors.h"

#define REAL_PROCESSORS "tools/tests/samples/cpuid.tsv"
#define PROCESSORS_MAX  64
#define ROUNDS          6

static struct specimen a, b, c;

static struct {
    char name[64];
    struct vfpu_cpuid leaf[VFPU_COMPONENTS];
} real[PROCESSORS_MAX];

static size_t read_real_processors(void)
{
    FILE *names = fopen(REAL_PROCESSORS, "r");
    struct contents file;
    char line[256], name[64];
    size_t count = 0;

    ck_assert_ptr_nonnull(names);
    ck_assert(contents_read(&file, REAL_PROCESSORS));
    while (fgets(line, sizeof(line), names)) {
        if (*line == '#' || sscanf(line, "%63s", name) != 1 || !strstr(line, "\t0\t"))
            continue;
        ck_assert_uint_lt(count, PROCESSORS_MAX);
        memcpy(real[count].name, name, sizeof(name));
        ck_assert(cpuid_table_read(&file, name, real[count++].leaf));
    }
    contents_free(&file);
    fclose(names);
    ck_assert_uint_gt(count, 1);
    return count;
}

static void start_real(struct specimen *specimen, size_t index, enum vfpu_form form)
{
    specimen_init(specimen, real[index].leaf, form, 0);
    specimen_init(specimen, real[index].leaf, form, vfpu_layout_available(&specimen->layout, form));
}

START_TEST(real_processors_give_their_own_size)
{
    for (size_t i = 0, count = read_real_processors(); i < count; i++) {
        start_real(&a, i, VFPU_FORM_STANDARD);
        ck_assert_msg(vfpu_layout_size(&a.layout) == real[i].leaf[0].ecx, "%s: %zu bytes",
                      real[i].name, vfpu_layout_size(&a.layout));

        /* Linux never turns LWP on, so no core file has it. */
        uint64_t xcr0 = real[i].leaf[0].eax;

        if (real[i].leaf[0].edx)
            continue;
        ck_assert_msg(processor_guess(xcr0, real[i].leaf[0].ecx, 0, &b.layout), "%s", real[i].name);
        for (unsigned component = 2; xcr0 >> component; component++) {
            size_t offset, size;

            if (xcr0 >> component & 1) {
                assert_ok(vfpu_layout_component(&b.layout, component, &offset, &size));
                ck_assert_uint_eq(offset, real[i].leaf[component].ebx);
                ck_assert_uint_eq(size, real[i].leaf[component].eax);
            }
        }
    }
}

/* Returns whether the state in `a` survived the way to `b` and back. */
static bool survives_or_is_refused(size_t from, size_t to)
{
    uint64_t used = specimen_used(&a), lacking = used & ~vfpu_layout_features(&b.layout), missing;

    assert_error(vfpu_image_convert(IMAGE(&b), IMAGE(&a), &missing), lacking ? VFPU_EFEATURE : 0);
    if (missing != lacking)
        ck_abort_msg("%s to %s: %#lx missing", real[from].name, real[to].name, missing);
    if (missing)
        return false;
    c.layout = a.layout;
    assert_ok(vfpu_image_convert(IMAGE(&c), IMAGE(&b), NULL));
    if (specimen_differences(&a, &b) || specimen_differences(&a, &c))
        ck_abort_msg("%s to %s changed the state", real[from].name, real[to].name);
    if (vfpu_layout_form(&a.layout) != VFPU_FORM_STANDARD ||
        vfpu_layout_form(&b.layout) != VFPU_FORM_STANDARD)
        return true;
    /* Also by the table's own offsets, which owe nothing to the library. */
    for (unsigned i = 2; i < VFPU_COMPONENTS; i++)
        if (used >> i & 1 &&
            memcmp(a.bytes + real[from].leaf[i].ebx, b.bytes + real[to].leaf[i].ebx, 4) != 0)
            ck_abort_msg("%s to %s misplaced component %u", real[from].name, real[to].name, i);
    return true;
}

START_TEST(states_pass_between_every_pair_of_real_processors)
{
    size_t count = read_real_processors(), survived = 0, tried = 0;
    uint64_t seed = 5;

    for (size_t pair = 0; pair < count * count; pair++) {
        for (int forms = 0; forms < 9; forms++) {
            start_real(&a, pair / count, forms / 3);
            start_real(&b, pair % count, forms % 3);
            for (int round = 0; round < ROUNDS; round++, tried++) {
                specimen_scramble(&a, round % 2 ? UINT64_MAX : vfpu_layout_features(&b.layout),
                                  &seed);
                survived += survives_or_is_refused(pair / count, pair % count);
            }
        }
    }
    ck_assert_uint_gt(survived, tried / 2);
    ck_assert_uint_lt(survived, tried);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, real_processors_give_their_own_size);
    tcase_add_test(tests, states_pass_between_every_pair_of_real_processors);
}
