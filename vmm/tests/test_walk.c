/* Where a path leads, and what a set of shown paths says of it. Text alone decides. */
#include <errno.h>
#include <string.h>

#include "vcpu/tests/unit.h"
#include "vmm/fs/shown.h"
#include "vmm/fs/walk.h"

static struct walk walk;

/* Any name `link` is a link to `target`. */
static int walk_all(const char *base, const char *path, const char *target)
{
    int error = walk_start(&walk, base, path);

    while (!error && !walk_is_over(&walk) && !(error = walk_step(&walk)))
        if (strcmp(basename(walk.path), "link") == 0)
            error = walk_follow(&walk, target);
    return error;
}

static const struct {
    const char *base, *path, *target, *end;
} walks[] = {
    {"/", "//a/./in///x", NULL, "/a/in/x"},
    {"/a", "in/x/", NULL, "/a/in/x"},
    {"/a/in", "../.../..x", NULL, "/a/.../..x"},
    {"/a", "/../../b", NULL, "/b"},
    {"/a", "..", NULL, "/"},
    {"/a", "link/x", "b/c", "/a/b/c/x"},
    {"/a", "link/..", "/b/c", "/b"},
    {"/a", "link", "/", "/"},
    {"/", "link/link/x", "..", "/x"},
};

START_TEST(a_walk_ends_where_linux_would)
{
    ck_assert_int_eq(walk_all(walks[_i].base, walks[_i].path, walks[_i].target), 0);
    ck_assert_str_eq(walk.path, walks[_i].end);
}
END_TEST

START_TEST(a_long_path_is_refused_and_not_cut)
{
    static char path[PATH_MAX];

    for (size_t i = 0; i < sizeof(path) - 2; i++)
        path[i] = i % 10 == 1 ? '/' : 'x';
    ck_assert_int_eq(walk_all("/", path, NULL), 0);
    ck_assert_str_eq(walk.path + 1, path);
    ck_assert_int_eq(walk_all("/a", path, NULL), -ENAMETOOLONG);
    ck_assert_int_eq(walk_all("/a", "link", path), -ENAMETOOLONG);
    ck_assert_int_eq(walk_all("/", memset(path, 'x', NAME_MAX + 1), NULL), -ENAMETOOLONG);
    ck_assert_int_eq(walk_all("/", "link", "link"), -ELOOP);
}
END_TEST

static struct shown_path items[] = {
    {(char[]){"/a"}, SIGHT_WAY},       {(char[]){"/a/in/sub"}, SIGHT_READ},
    {(char[]){"/a/in"}, SIGHT_READ},   {(char[]){"/a/in"}, SIGHT_WRITE},
    {(char[]){"/b"}, SIGHT_LIBRARIES}, {(char[]){"/etc"}, SIGHT_PUBLIC},
};

static const struct {
    const char *path;
    enum sight sight;
} sights[] = {
    {"/a", SIGHT_NONE},           {"/a/in", SIGHT_WRITE},        {"/a/inside", SIGHT_NONE},
    {"/a/in/sub/x", SIGHT_READ},  {"/a/in/subway", SIGHT_WRITE}, {"/b/libx.so", SIGHT_READ},
    {"/b/libx.so.1", SIGHT_READ}, {"/b/x.sorted", SIGHT_NONE},   {"/b/c/libx.so", SIGHT_NONE},
    {"/etc", SIGHT_READ},         {"/etc/x", SIGHT_PUBLIC},      {"/", SIGHT_NONE},
};

START_TEST(the_innermost_and_last_item_decides)
{
    const struct shown shown = {items, COUNT_OF(items)};

    ck_assert_int_eq(shown_sight(&shown, sights[_i].path), sights[_i].sight);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_walk_ends_where_linux_would, 0, COUNT_OF(walks));
    tcase_add_test(tests, a_long_path_is_refused_and_not_cut);
    tcase_add_loop_test(tests, the_innermost_and_last_item_decides, 0, COUNT_OF(sights));
}
