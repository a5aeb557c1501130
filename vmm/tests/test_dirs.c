/* Which shared folder a path is in. Text alone decides, so none of these need exist. */
#include <errno.h>
#include <string.h>

#include "vcpu/tests/unit.h"
#include "vmm/fs/dirs.h"

#define NOWHERE (-1)

static char outer[] = "/a/in", inner[] = "/a/in/sub", alias[] = "/link", real[] = "/b", root[] = "";
static const struct dirs dirs = {
    .count = 3,
    .items = {{.paths = {inner, inner}}, {.paths = {outer, outer}}, {.paths = {alias, real}}}};

static const struct {
    const char *base, *path;
    int dir;
    const char *rest;
} cases[] = {
    {"/", "/a/in", 1, ""},
    {"/", "//a/./in///x", 1, "x"},
    {"/a", "in/x/y", 1, "x/y"},
    {"/a/in", "sub/x", 0, "x"},
    {"/a/in", "subway", 1, "subway"},
    {"/a/in/sub", "../x", 1, "sub/../x"},
    {"/a/in", "../in/x", 1, "x"},
    {"/", "/../../a/in/x", 1, "x"},
    {"/a/in", "/link/x", 2, "x"},
    {"/a/in", "../../b/x/", 2, "x/"},
    {"/a/in", "..", NOWHERE, NULL},
    {"/a/in", "x/../../secret", NOWHERE, NULL},
    {"/a/in", "/x", NOWHERE, NULL},
    {"/", "/a/inside", NOWHERE, NULL},
    {"/", "/a/i", NOWHERE, NULL},
};

static struct place place;

START_TEST(a_path_is_in_its_innermost_folder)
{
    int error = dirs_locate(&dirs, cases[_i].base, cases[_i].path, &place);

    ck_assert_int_eq(error, cases[_i].dir == NOWHERE ? -ENOENT : 0);
    if (!error) {
        ck_assert_ptr_eq(place.dir, &dirs.items[cases[_i].dir]);
        ck_assert_str_eq(place.rest, cases[_i].rest);
    }
}
END_TEST

START_TEST(the_root_can_be_shared)
{
    const struct dirs all = {.count = 1, .items = {{.paths = {root, root}}}};

    ck_assert_int_eq(dirs_locate(&all, "/a", "x", &place), 0);
    ck_assert_str_eq(place.rest, "a/x");
}
END_TEST

START_TEST(a_long_path_is_refused_and_not_cut)
{
    static char path[sizeof(place.path)];

    memset(path, 'x', sizeof(path) - sizeof(outer));
    ck_assert_int_eq(dirs_locate(&dirs, outer, path, &place), -ENAMETOOLONG);
    ck_assert_int_eq(dirs_locate(&dirs, outer, path + 1, &place), 0);
    ck_assert_uint_eq(strlen(place.rest), strlen(path + 1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_path_is_in_its_innermost_folder, 0, COUNT_OF(cases));
    tcase_add_test(tests, the_root_can_be_shared);
    tcase_add_test(tests, a_long_path_is_refused_and_not_cut);
}
