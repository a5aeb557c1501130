#include "vcpu/tests/truth.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "guest-tests/mixer/truth.h"
#include "vcpu/gate/evidence.h"

struct program {
    Elf *elf;
    struct evidence *evidence;
    const struct truth *truths;
    size_t count;
    uint64_t offset; /* of the page that was examined last */
    int result;
    struct code_page page;
};

static void find_truths(struct program *program)
{
    GElf_Shdr header;
    size_t names;

    ck_assert(elf_getshdrstrndx(program->elf, &names) == 0);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
        ck_assert(gelf_getshdr(section, &header));
        if (strcmp(elf_strptr(program->elf, names, header.sh_name), TRUTH_SECTION) == 0) {
            program->truths = elf_getdata(section, NULL)->d_buf;
            program->count = header.sh_size / sizeof(struct truth);
        }
    }
    ck_assert(program->count);
}

static uint64_t offset_of(const struct program *program, uint64_t address)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(program->elf, i, &header); i++)
        if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz)
            return address - header.p_vaddr + header.p_offset;
    ck_abort_msg("%#lx is not loaded", address);
    return 0;
}

enum state {
    CLOSED,
    UNPATCHED,
    PATCHED
};

static enum state state_at(struct program *program, uint64_t address)
{
    uint64_t offset = offset_of(program, address), at = offset % PAGE;

    if (program->offset != offset - at) {
        program->offset = offset - at;
        program->result = evidence_examine(program->evidence, program->offset, &program->page);
        ck_assert_int_ge(program->result, 0);
    }
    if (!program->result)
        return CLOSED;
    return program->page.sites[at / 64] >> at % 64 & 1 ? PATCHED : UNPATCHED;
}

static bool is_site(const struct program *program, uint64_t address)
{
    for (size_t i = 0; i < program->count; i++)
        if (program->truths[i].kind != TRUTH_PIECE && program->truths[i].start == address)
            return true;
    return false;
}

struct coverage truth_check(const char *path)
{
    int fd = open(path, O_RDONLY);
    struct program program = {.evidence = evidence_create(fd), .offset = 1};
    struct coverage coverage = {0};

    elf_version(EV_CURRENT);
    ck_assert((program.elf = elf_begin(fd, ELF_C_READ, NULL)));
    find_truths(&program);
    for (const struct truth *truth = program.truths; truth < program.truths + program.count;
         truth++) {
        if (truth->kind == TRUTH_SITE) {
            enum state state = state_at(&program, truth->start);

            ck_assert_msg(state != UNPATCHED, "%s: missed %#lx", path, truth->start);
            coverage.sites++;
            coverage.patched += state == PATCHED;
        }
        if (truth->kind == TRUTH_PIECE)
            coverage.closed += state_at(&program, truth->start) == CLOSED;
        for (uint64_t at = truth->start; truth->kind == TRUTH_PIECE && at < truth->end; at++)
            if (state_at(&program, at) == PATCHED && !is_site(&program, at))
                ck_abort_msg("%s: patched %#lx", path, at);
    }
    evidence_destroy(program.evidence);
    elf_end(program.elf);
    close(fd);
    return coverage;
}
