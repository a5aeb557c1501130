/* What execve() makes of a path: any #! lines, an ELF file, and that file's interpreter. */
#ifndef VMM_PROGRAM_H
#define VMM_PROGRAM_H

#include "vmm/load/elf.h"

#define SCRIPTS_MAX     5 /* that name one another, as on Linux */
#define SCRIPT_LINE_MAX 256

/* Returns a new host descriptor for reading, and the file's absolute path with no links; or -errno.
 */
typedef int program_opener(void *arg, const char *path, char real[PATH_MAX]);

struct program {
    char path[PATH_MAX]; /* as it was asked for */
    struct script {
        char line[SCRIPT_LINE_MAX];
        const char *interpreter, *argument; /* in `line`; the second may be NULL */
    } scripts[SCRIPTS_MAX];
    size_t script_count;
    char real[PATH_MAX]; /* of the ELF file */
    struct elf main, interpreter;
    bool blames_interpreter; /* after a failure: the file that was asked for is not at fault */
};

/*
 * Both return 0, or the -errno that execve() would. `program` starts as zeros. Release it with
 * program_close() in any case. The second does nothing for a static program.
 */
int program_open(struct program *program, const char *path, struct memory *memory,
                 program_opener *open, void *arg, struct failure *failure);
int program_open_interpreter(struct program *program, struct memory *memory, program_opener *open,
                             void *arg, struct failure *failure);
void program_close(struct program *program);

static inline bool program_is_dynamic(const struct program *program)
{
    return program->main.interpreter[0];
}

/* The path by which a file was opened: script `index` or, after the last script, the ELF file. */
static inline const char *program_file(const struct program *program, size_t index)
{
    return index ? program->scripts[index - 1].interpreter : program->path;
}

/* What the ELF file gets in place of `argv`. Free the list, and not its strings. NULL: no memory.
 */
const char **program_arguments(const struct program *program, char *const *argv);

#endif
