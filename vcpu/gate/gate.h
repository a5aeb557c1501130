/* A gate makes a context trap at its first FPU instruction. probe/proof.h chooses one. */
#ifndef VCPU_GATE_H
#define VCPU_GATE_H

enum gate_kind {
    GATE_AUTO,
    GATE_TS,
    GATE_PATCH,
    GATE_NONE,
};

extern const char *const gate_names[]; /* indexed by kind */

/* Which instructions trap in the closed view. */
enum patches {
    PATCHES_NONE,  /* the gate needs no closed view */
    PATCHES_LEAKS, /* those that this host lets pass CR0.TS: see leaks.h */
    PATCHES_ALL,
};

struct gate {
    enum gate_kind kind; /* never GATE_AUTO */
    enum patches patches;
    const char *unguarded; /* why every guest must be pinned, as "it ..." goes on; or NULL */
};

#endif
