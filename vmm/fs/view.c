/* Finding what belongs to a program: the system, its prefix, and the folders of its libraries. */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vmm/fs/dirs.h"
#include "vmm/fs/host_file.h"
#include "vmm/fs/walk.h"
#include "vmm/task/guest.h"

#define SEARCH_PATH_MAX 64 /* folders in one list */

static const char *const system_trees[] = {"/usr",
                                           "/bin",
                                           "/sbin",
                                           "/lib",
                                           "/lib32",
                                           "/lib64",
                                           "/etc",
                                           "/opt",
                                           "/nix/store",
                                           "/gnu/store",
                                           "/sys/devices/system/cpu"};

/* A program in a folder of one of these names is installed in the folder above. */
static const char *const program_folders[] = {"bin", "sbin", "libexec", "shims"};

static const char *const common_folders[] = {"/",    "/home", "/root", "/var",
                                             "/srv", "/mnt",  "/media"};

/* All that is shown of a prefix that holds much else. */
static const char *const prefix_parts[] = {"bin", "sbin", "libexec", "lib", "lib64"};

/* What is missing or out of reach is left out. Only lack of memory is a failure. */
struct showing {
    struct shown *shown;
    const char *cwd;
    bool failed;
};

static bool show(struct showing *showing, const char *base, const char *path, enum sight sight,
                 char real[PATH_MAX])
{
    int error = shown_add(showing->shown, base, path, sight, real);

    showing->failed |= error == -ENOMEM;
    return !error;
}

static bool is_public(const char *path)
{
    struct stat st;

    return stat(path, &st) == 0 && (st.st_mode & S_IROTH);
}

/* A common folder, a home folder or one above it, ~/.local, and a folder that anybody may fill. */
static bool holds_much_else(const char *prefix)
{
    const char *home = getenv("HOME");
    struct stat st, other;

    for (size_t i = 0; i < COUNT_OF(common_folders); i++)
        if (strcmp(prefix, common_folders[i]) == 0)
            return true;
    if (stat(prefix, &st) || (st.st_mode & S_ISVTX) || path_is_child(prefix, "/home") ||
        strcmp(basename(prefix), ".local") == 0)
        return true;
    return home &&
           (path_is_within(home, prefix) ||
            (stat(home, &other) == 0 && other.st_dev == st.st_dev && other.st_ino == st.st_ino));
}

/* If `folder` is where a prefix keeps its programs, shows that prefix and puts it in `prefix`. */
static bool show_prefix(struct showing *showing, const char *folder, char prefix[PATH_MAX])
{
    char real[PATH_MAX];
    size_t i = 0;

    if (!show(showing, showing->cwd, folder, SIGHT_WAY, real))
        return false;
    while (i < COUNT_OF(program_folders) && strcmp(basename(real), program_folders[i]) != 0)
        i++;
    if (i == COUNT_OF(program_folders))
        return false;

    /* Where the programs are for everybody, a file that is not is a secret. */
    enum sight sight = is_public(real) ? SIGHT_PUBLIC : SIGHT_READ;

    memcpy(prefix, real, sizeof(real));
    path_cut(prefix);
    if (!holds_much_else(prefix))
        return show(showing, "/", prefix, sight, NULL);
    for (i = 0; i < COUNT_OF(prefix_parts); i++)
        show(showing, prefix, prefix_parts[i], sight, NULL);
    return true;
}

/* A virtual environment whose Python is a copy, and no link, names the original's folder. */
static void show_python_home(struct showing *showing, char prefix[PATH_MAX])
{
    char path[PATH_MAX + sizeof("/pyvenv.cfg")], text[PATH_MAX] = "\n";

    snprintf(path, sizeof(path), "%s/pyvenv.cfg", prefix);

    int fd = host_file_open(path, O_RDONLY, 0);

    if (fd < 0)
        return;

    char *home = read(fd, text + 1, sizeof(text) - 2) > 0 ? strstr(text, "\nhome = ") : NULL;

    close(fd);
    if (home) {
        home += strlen("\nhome = ");
        home[strcspn(home, "\r\n")] = '\0';
        show_prefix(showing, home, prefix);
    }
}

/* Each link on the way to the program may be in a prefix of its own. `real` gets the last. */
static bool show_program(struct showing *showing, const char *path, char real[PATH_MAX])
{
    char folder[PATH_MAX], prefix[PATH_MAX], target[PATH_MAX];
    struct walk walk;

    if (!show(showing, showing->cwd, path, SIGHT_READ, real) ||
        walk_start(&walk, showing->cwd, path))
        return false;
    while (!walk_is_over(&walk) && walk_step(&walk) == 0) {
        memcpy(folder, walk.path, sizeof(folder));
        path_cut(folder);
        if (walk_is_over(&walk) && show_prefix(showing, folder, prefix))
            show_python_home(showing, prefix);
        if (host_read_link(walk.path, target) == 0 && walk_follow(&walk, target))
            break;
    }
    return true;
}

/* A list of folders with colons between: of libraries or, with no `origin`, of programs. */
static void show_search_path(struct showing *showing, const char *list, const char *origin)
{
    char folder[PATH_MAX], prefix[PATH_MAX];

    for (size_t size, count = 0; list && *list && count < SEARCH_PATH_MAX;
         list += size + (list[size] == ':'), count++) {
        size_t skip = !origin                                            ? 0
                      : !strncmp(list, "$ORIGIN", strlen("$ORIGIN"))     ? strlen("$ORIGIN")
                      : !strncmp(list, "${ORIGIN}", strlen("${ORIGIN}")) ? strlen("${ORIGIN}")
                                                                         : 0;

        size = strcspn(list, ":");
        snprintf(folder, sizeof(folder), "%s%.*s", skip ? origin : "", (int)(size - skip),
                 list + skip);
        if (origin)
            show(showing, showing->cwd, folder, SIGHT_LIBRARIES, NULL);
        else if (folder[0] == '/')
            show_prefix(showing, folder, prefix);
    }
}

static void show_run_paths(struct showing *showing, Elf *elf, const char *origin)
{
    GElf_Shdr header;
    GElf_Dyn entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) {
                show_search_path(showing, elf_strptr(elf, header.sh_link, entry.d_un.d_val),
                                 origin);
                return;
            }
        }
    }
}

static const char *variable(const struct guest *guest, const char *name_and_sign)
{
    for (char *const *entry = guest->commons->config->env; entry && *entry; entry++)
        if (strncmp(*entry, name_and_sign, strlen(name_and_sign)) == 0)
            return *entry + strlen(name_and_sign);
    return NULL;
}

static void show_libraries(struct showing *showing, const struct guest *guest, char *program)
{
    int fd = host_file_open(program, O_RDONLY, 0);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    char *origin = program;

    path_cut(origin);
    show(showing, "/", origin, SIGHT_LIBRARIES, NULL);
    show_search_path(showing, variable(guest, "LD_LIBRARY_PATH="), origin);
    if (elf)
        show_run_paths(showing, elf, origin);
    elf_end(elf);
    if (fd >= 0)
        close(fd);
}

static struct showing start_showing(struct guest *guest)
{
    struct showing showing = {&guest->life.view.shown, guest->commons->dirs->cwd, false};

    if (!showing.shown->count)
        show(&showing, "/", showing.cwd, SIGHT_WAY, NULL);
    return showing;
}

bool view_show_script(struct guest *guest, const char *path)
{
    char real[PATH_MAX];
    struct showing showing = start_showing(guest);

    show_program(&showing, path, real);
    return !showing.failed;
}

bool view_show_system(struct guest *guest, const char *path)
{
    struct file_view *view = &guest->life.view;
    struct showing showing = start_showing(guest);
    char real[PATH_MAX];
    const char *programs = variable(guest, "PATH=");

    for (size_t i = 0; !view->shows_system && i < COUNT_OF(system_trees); i++)
        show(&showing, "/", system_trees[i], SIGHT_PUBLIC, NULL);
    if (path && show_program(&showing, path, real)) {
        show_libraries(&showing, guest, real);
        show_search_path(&showing, programs ? programs : getenv("PATH"), NULL);
    }
    view->shows_system |= !showing.failed;
    return !showing.failed;
}

void view_destroy(struct guest *guest)
{
    shown_clear(&guest->life.view.shown);
    scratch_clear(guest);
}
