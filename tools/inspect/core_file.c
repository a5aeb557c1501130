/* The threads of a Linux x86-64 core file. Nothing here depends on the host that reads it. */
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/cli.h"
#include "tools/inspect/feature_names.h"
#include "tools/inspect/processors.h"
#include "tools/inspect/states.h"

#ifndef NT_X86_XSAVE_LAYOUT
#define NT_X86_XSAVE_LAYOUT 0x205 /* since Linux 6.12 */
#endif

#define PRSTATUS_PID_OFFSET 32
#define XCR0_OFFSET         464 /* Linux puts it in the bytes that FXSAVE leaves to software */
#define NOTE_SEGMENTS_MAX   1024
#define CPUID_ALIGNED       2

struct note {
    const uint8_t *bytes; /* NULL if there is no such note */
    size_t size;
};

struct dumped_thread {
    int64_t id;
    struct note fxsave, xsave;
};

struct core {
    const char *name;
    struct dumped_thread *threads;
    size_t count, capacity;
    struct note layout;
};

/* An entry of NT_X86_XSAVE_LAYOUT. */
struct layout_entry {
    uint32_t component, size, offset, flags;
};

static bool damaged(const struct core *core, const char *how)
{
    cli_error("%s is a damaged core file: %s", core->name, how);
    return false;
}

/* For a failure that may be libelf's own, such as lack of memory. */
static bool unreadable(const struct core *core, const char *what)
{
    cli_error("cannot read the %s of %s: %s", what, core->name, elf_errmsg(-1));
    return false;
}

static bool add_thread(struct core *core, struct note status)
{
    uint32_t id;

    if (status.size < PRSTATUS_PID_OFFSET + sizeof(id))
        return damaged(core, "a thread's status note is too short");
    if (core->count == core->capacity) {
        size_t capacity = 2 * core->capacity + 1;
        struct dumped_thread *threads = reallocarray(core->threads, capacity, sizeof(*threads));

        if (!threads) {
            cli_error("out of memory");
            return false;
        }
        core->threads = threads;
        core->capacity = capacity;
    }
    memcpy(&id, status.bytes + PRSTATUS_PID_OFFSET, sizeof(id));
    core->threads[core->count++] = (struct dumped_thread){.id = id};
    return true;
}

static bool has_owner(const GElf_Nhdr *header, const uint8_t *name, const char *owner)
{
    return header->n_namesz == strlen(owner) + 1 && memcmp(name, owner, header->n_namesz) == 0;
}

/* A thread's notes follow its NT_PRSTATUS. */
static bool take_note(struct core *core, const GElf_Nhdr *header, const uint8_t *name,
                      struct note note)
{
    bool by_core = has_owner(header, name, "CORE"), by_linux = has_owner(header, name, "LINUX");
    bool is_xsave = by_linux && header->n_type == NT_X86_XSTATE;

    if (by_core && header->n_type == NT_PRSTATUS)
        return add_thread(core, note);
    if (by_linux && header->n_type == NT_X86_XSAVE_LAYOUT)
        core->layout = note;
    if (!is_xsave && !(by_core && header->n_type == NT_FPREGSET))
        return true;
    if (core->count == 0)
        return damaged(core, "it has FPU state that belongs to no thread");

    struct dumped_thread *thread = &core->threads[core->count - 1];
    struct note *place = is_xsave ? &thread->xsave : &thread->fxsave;

    if (place->bytes)
        return damaged(core, "a thread has two FPU states");
    if (is_xsave ? note.size < XSAVE_HEADER_END : note.size != FXSAVE_SIZE)
        return damaged(core, "a thread's FPU state has an impossible size");
    *place = note;
    return true;
}

static bool read_segment(struct core *core, Elf *elf, const GElf_Phdr *segment)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);

    if (!data)
        return unreadable(core, "notes");
    for (size_t at = 0; at < data->d_size;) {
        const uint8_t *bytes = data->d_buf;
        GElf_Nhdr header;
        size_t name, description;

        at = gelf_getnote(data, at, &header, &name, &description);
        if (at == 0)
            return damaged(core, "a note runs past the end of its segment");
        if (!take_note(core, &header, bytes + name,
                       (struct note){bytes + description, header.n_descsz}))
            return false;
    }
    return true;
}

static bool read_notes(struct core *core, Elf *elf, size_t file_size)
{
    GElf_Ehdr header;
    size_t count, segments = 0, unread = file_size;

    if (!elf || !gelf_getehdr(elf, &header))
        return unreadable(core, "ELF header");
    if (header.e_type != ET_CORE) {
        cli_error("%s is an ELF file, but not a core file", core->name);
        return false;
    }
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB) {
        cli_error("%s is not the core file of an x86-64 program", core->name);
        return false;
    }
    if (elf_getphdrnum(elf, &count))
        return unreadable(core, "segment table");
    /* libelf counts only the entries that fit in the file. */
    if (count < header.e_phnum)
        return damaged(core, "its segment table is cut short");
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;

        if (!gelf_getphdr(elf, (int)i, &segment))
            return unreadable(core, "segment table");
        if (segment.p_type != PT_NOTE || segment.p_filesz == 0)
            continue;
        if (segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset)
            return damaged(core, "its notes are cut short");
        if (segment.p_filesz > unread || ++segments > NOTE_SEGMENTS_MAX)
            return damaged(core, "it has too many segments of notes");
        unread -= segment.p_filesz;
        if (!read_segment(core, elf, &segment))
            return false;
    }
    return true;
}

static bool layout_from_note(const struct core *core, uint32_t mxcsr_mask,
                             struct vfpu_layout *layout)
{
    struct vfpu_cpuid leaf[VFPU_COMPONENTS] = {0};
    uint64_t features = VFPU_FEATURES_LEGACY;
    struct layout_entry entry;

    if (core->layout.size % sizeof(entry))
        return damaged(core, "its XSAVE layout note ends within an entry");
    for (size_t at = 0; at < core->layout.size; at += sizeof(entry)) {
        memcpy(&entry, core->layout.bytes + at, sizeof(entry));
        if (entry.component >= VFPU_COMPONENTS || features & FEATURE(entry.component))
            return damaged(core, "its XSAVE layout note has a bad component number");
        features |= FEATURE(entry.component);
        /* The note does not say what is aligned when compacted. So far, only AMX is. */
        leaf[entry.component] = (struct vfpu_cpuid){
            entry.size, entry.offset,
            FEATURE(entry.component) & VFPU_FEATURES_AMX ? CPUID_ALIGNED : 0, 0};
    }
    leaf[0] = (struct vfpu_cpuid){.eax = (uint32_t)features, .edx = (uint32_t)(features >> 32)};

    int error = vfpu_layout_init(layout, leaf, COUNT_OF(leaf), mxcsr_mask);

    return !error || damaged(core, vfpu_strerror(error));
}

static bool find_layout(const struct core *core, struct note xsave, struct vfpu_layout *layout)
{
    uint32_t mxcsr_mask = image_mxcsr_mask(xsave.bytes);
    uint64_t xcr0 = image_word(xsave.bytes, XCR0_OFFSET);

    if (core->layout.bytes)
        return layout_from_note(core, mxcsr_mask, layout);
    if (processor_guess(xcr0, xsave.size, mxcsr_mask, layout))
        return true;
    cli_error("%s has no layout note, and we know no processor with XCR0 %#" PRIx64 " and %zu "
              "bytes of state: name it with --layout",
              core->name, xcr0, xsave.size);
    return false;
}

static bool add_state(struct states *states, const struct core *core,
                      const struct dumped_thread *thread, const char *named_layout)
{
    struct note note = thread->xsave.bytes ? thread->xsave : thread->fxsave;
    struct vfpu_layout layout;

    if (!note.bytes) {
        cli_error("%s has no FPU state for thread %" PRId64, core->name, thread->id);
        return true;
    }
    if (named_layout || !thread->xsave.bytes)
        return states_add_raw(states, thread->id, named_layout, note.bytes, note.size);
    return find_layout(core, note, &layout) &&
           states_add(states, thread->id, &layout, note.bytes, note.size);
}

bool states_add_core(struct states *states, const struct contents *file, const char *layout)
{
    struct core core = {.name = file->name};

    elf_version(EV_CURRENT);

    Elf *elf = elf_memory((char *)file->bytes, file->size);
    bool done = read_notes(&core, elf, file->size);

    if (done && core.count == 0)
        cli_error("%s has no threads in the form that Linux writes", core.name);
    for (size_t i = 0; done && i < core.count; i++)
        done = add_state(states, &core, &core.threads[i], layout);
    free(core.threads);
    elf_end(elf);
    return done && states->count > 0;
}
