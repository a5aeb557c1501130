/* SPDX-License-Identifier: MIT */
#include "freestanding.h"

#include <vfpu/error.h>

#include "count_of.h"

static const char *const messages[] = {
    [0] = "success",
    [-VFPU_EINVAL] = "an argument is out of range",
    [-VFPU_ESTATE] = "the call does not fit what the vCPU or context is doing",
    [-VFPU_EBACKEND] = "a back end operation failed",
    [-VFPU_ESYSTEM] = "a system call failed",
    [-VFPU_ENOGATE] = "the policy needs a gate that traps, and there is none",
    [-VFPU_EUNSUPPORTED] = "this processor or kernel does not support it",
    [-VFPU_EBUSY] = "the call interrupted another on this vCPU, or a borrow with no area",
    [-VFPU_EALIGN] = "the buffer is not aligned to 64 bytes",
    [-VFPU_ESIZE] = "the buffer is too small",
    [-VFPU_ENAME] = "unknown policy",
    [-VFPU_ESETTING] = "unknown policy setting",
    [-VFPU_EVALUE] = "bad value for a policy setting",
    [-VFPU_ELAYOUT] = "the components of the layout overlap or have impossible sizes",
    [-VFPU_EFEATURE] = "a needed state component is missing",
    [-VFPU_EFORM] = "XCOMP_BV does not fit the image's form",
    [-VFPU_EXCOMP] = "XCOMP_BV names a component outside the layout",
    [-VFPU_EXSTATE] = "XSTATE_BV names a component that the image cannot hold",
    [-VFPU_ERESERVED] = "reserved bytes of the XSAVE header are not zero",
    [-VFPU_EMXCSR] = "MXCSR has a reserved bit set",
    [-VFPU_ESUPERVISOR] = "the image holds supervisor state, which cannot be checked",
    [-VFPU_EMAGIC] = "not a snapshot",
    [-VFPU_EVERSION] = "the snapshot's format is unknown to this release",
    [-VFPU_ECHECKSUM] = "the snapshot is damaged: its checksum is wrong",
    [-VFPU_ESNAPSHOT] = "the snapshot's fields disagree",
    [-VFPU_EUNINIT] = "a vCPU, back end, context, layout or save area has not been set up",
    [-VFPU_EENDED] = "the context has ended",
    [-VFPU_ESTALE] = "the save area is out of date: read the context before you write it",
    [-VFPU_EPROOF] = "the VM that tries the gate took an unexpected exit",
    [-VFPU_EOFFSET] = "the target processor puts a state component at another offset",
};

const char *vfpu_strerror(int error)
{
    const int count = (int)COUNT_OF(messages);

    if (error > 0)
        return messages[0];
    if (error <= -count || !messages[-error])
        return "unknown error";
    return messages[-error];
}
