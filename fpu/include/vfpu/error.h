/* SPDX-License-Identifier: MIT */
/* libvfpu's errors. A function that can fail returns 0 or more on success, else one of these. */
#ifndef VFPU_ERROR_H
#define VFPU_ERROR_H

#include <vfpu/base.h>

VFPU_BEGIN_DECLS

/* A value never changes its meaning. Later releases add values. */
enum vfpu_error {
    VFPU_EINVAL = -1,       /* an argument is out of range, or a reserved field is not zero */
    VFPU_ESTATE = -2,       /* the call does not fit what the vCPU or context is doing */
    VFPU_EBACKEND = -3,     /* a back end's operation failed */
    VFPU_ESYSTEM = -4,      /* a system call failed: see errno */
    VFPU_ENOGATE = -5,      /* the policy traps, and the back end has no gate that does */
    VFPU_EUNSUPPORTED = -6, /* this processor or kernel lacks what was asked for */
    VFPU_EBUSY = -7,        /* this call interrupted another, or a borrow with no area */
    VFPU_EALIGN = -8,       /* a buffer is not aligned to 64 bytes */
    VFPU_ESIZE = -9,        /* a buffer is too small */
    VFPU_ENAME = -10,       /* no policy has this name */
    VFPU_ESETTING = -11,    /* no policy setting has this name */
    VFPU_EVALUE = -12,      /* a policy setting's value is malformed or out of range */
    VFPU_ELAYOUT = -13,     /* CPUID values describe no possible layout */
    VFPU_EFEATURE = -14,    /* the layout, or a compacted image, lacks a needed component */
    VFPU_EFORM = -15,       /* XCOMP_BV says that the image has another form */
    VFPU_EXCOMP = -16,      /* XCOMP_BV names a component outside the layout */
    VFPU_EXSTATE = -17,     /* XSTATE_BV names a component that the image cannot hold */
    VFPU_ERESERVED = -18,   /* reserved bytes of the XSAVE header are not zero */
    VFPU_EMXCSR = -19,      /* MXCSR has a bit that the layout's processor reserves */
    VFPU_ESUPERVISOR = -20, /* supervisor state is in use, which we cannot vouch for */
    VFPU_EMAGIC = -21,      /* not a snapshot */
    VFPU_EVERSION = -22,    /* a snapshot in a later format */
    VFPU_ECHECKSUM = -23,   /* a damaged snapshot */
    VFPU_ESNAPSHOT = -24,   /* a snapshot whose fields disagree */
    VFPU_EUNINIT = -25,     /* a struct or a save area has not been set up */
    VFPU_EENDED = -26,      /* the context has ended */
    VFPU_ESTALE = -27,      /* the save area was not read before it was written */
    VFPU_EOFFSET = -28,     /* the target processor puts a component at another offset */
    VFPU_EPROOF = -29,      /* the gate's proof took an exit that shows nothing either way */
};

/* A static sentence for `error`, with no capital or full stop. Never NULL. */
const char *vfpu_strerror(int error);

VFPU_END_DECLS

#endif
