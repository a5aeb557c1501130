#include "tools/launch/functions.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/launch/debug_file.h"

#define SEGMENTS_MAX 8 /* that hold code */

struct function {
    uint64_t start, size;
    bool global;
    char *name;
};

/* All is copied out of libdw, so that nothing depends on the file once it has been read. */
struct code_file {
    struct stat identity;
    int debug_fd; /* or -1 */
    bool read;
    GElf_Phdr segments[SEGMENTS_MAX];
    size_t segment_count;
    struct function *functions; /* by address */
    size_t function_count;
    Elf *elf; /* on its way to libdw */
    struct code_file *next;
};

static struct code_file *files;

static struct code_file *file_of(int fd)
{
    struct code_file *file;
    struct stat st;

    if (fstat(fd, &st) || elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    /* A build may write a new program where an old one was. */
    for (file = files; file; file = file->next)
        if (file->identity.st_dev == st.st_dev && file->identity.st_ino == st.st_ino &&
            file->identity.st_mtim.tv_sec == st.st_mtim.tv_sec &&
            file->identity.st_mtim.tv_nsec == st.st_mtim.tv_nsec)
            return file;
    if (!(file = malloc(sizeof(*file))))
        return NULL;
    *file = (struct code_file){.identity = st, .debug_fd = -1, .next = files};
    return files = file;
}

/* libdw takes over what these two give it. */
static int give_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    struct code_file *file = *user;

    (void)module, (void)name, (void)base, (void)path;
    *elf = file->elf;
    file->elf = NULL;
    return -1;
}

static int give_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum,
                           char **debug_path)
{
    struct code_file *file = *user;
    int fd = file->debug_fd;

    (void)module, (void)name, (void)base, (void)path, (void)link, (void)checksum, (void)debug_path;
    file->debug_fd = -1;
    return fd;
}

/* Of several names for one function, the last is used: a global one, and then the shortest. */
static int by_address(const void *a, const void *b)
{
    const struct function *x = a, *y = b;
    size_t x_length = strlen(x->name), y_length = strlen(y->name);

    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    if (x->global != y->global)
        return x->global - y->global;
    return x_length != y_length ? (x_length > y_length ? -1 : 1) : strcmp(y->name, x->name);
}

static void copy_functions(struct code_file *file, Dwfl_Module *module)
{
    int count = dwfl_module_getsymtab(module);
    GElf_Addr bias, address;
    GElf_Word section;
    GElf_Sym symbol;

    if (count <= 0 || !dwfl_module_getelf(module, &bias) ||
        !(file->functions = calloc((size_t)count, sizeof(*file->functions))))
        return;
    for (int i = 0; i < count; i++) {
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);
        struct function *function = &file->functions[file->function_count];

        if (!name || !*name || section == SHN_UNDEF || !symbol.st_size ||
            GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        /* A version follows the @. */
        *function = (struct function){address - bias, symbol.st_size,
                                      GELF_ST_BIND(symbol.st_info) != STB_LOCAL,
                                      strndup(name, strcspn(name, "@"))};
        file->function_count += function->name != NULL;
    }
    qsort(file->functions, file->function_count, sizeof(*file->functions), by_address);
}

static void read_file(struct code_file *file, const char *path, int fd)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = give_elf,
                                             .find_debuginfo = give_debug_file};
    GElf_Phdr segment;
    void **user;

    file->read = true;
    /* Not mapped, since the file may be cut short under us. */
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    for (int i = 0; file->segment_count < SEGMENTS_MAX && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            file->segments[file->segment_count++] = segment;
    if (file->debug_fd < 0)
        file->debug_fd = debug_file_open(file->elf, path);

    Dwfl *session = file->segment_count ? dwfl_begin(&callbacks) : NULL;
    Dwfl_Module *module = session ? dwfl_report_module(session, path, 0, UINT64_MAX) : NULL;

    if (module) {
        dwfl_module_info(module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
        *user = file;
        copy_functions(file, module);
    }
    dwfl_end(session);
    elf_end(file->elf);
    file->elf = NULL;
}

static const char *function_at(const struct code_file *file, uint64_t address)
{
    size_t low = 0, high = file->function_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (file->functions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address - file->functions[low - 1].start < file->functions[low - 1].size
               ? file->functions[low - 1].name
               : NULL;
}

struct code_place functions_find(const char *path, int fd, uint64_t offset)
{
    struct code_file *file = file_of(fd);

    if (file && !file->read)
        read_file(file, path, fd);
    for (size_t i = 0; file && i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        uint64_t address = segment->p_vaddr + (offset - segment->p_offset);

        if (offset - segment->p_offset < segment->p_filesz)
            return (struct code_place){address, function_at(file, address)};
    }
    return (struct code_place){offset, NULL};
}

void functions_prepare(const char *path)
{
    char real[PATH_MAX];
    int fd = realpath(path, real) ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct code_file *file = fd < 0 ? NULL : file_of(fd);

    if (file && file->debug_fd < 0) {
        Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

        file->debug_fd = debug_file_open(elf, real);
        elf_end(elf);
    }
    if (fd >= 0)
        close(fd);
}

void functions_forget(void)
{
    while (files) {
        struct code_file *file = files;

        files = file->next;
        for (size_t i = 0; i < file->function_count; i++)
            free(file->functions[i].name);
        if (file->debug_fd >= 0)
            close(file->debug_fd);
        free(file->functions);
        free(file);
    }
}
