/*
 * PVM intercepts a guest's CPUID by turning the processor's CPUID faulting on and off around every
 * KVM_RUN. In a cloud machine those two MSR writes exit too, and take a fifth of a switch. It needs
 * neither if the vCPU's thread has faulting on already.
 */
#ifndef VCPU_CPUID_FAULT_H
#define VCPU_CPUID_FAULT_H

#include <stdbool.h>

/*
 * For the calling thread, and any that it starts meanwhile. False if the processor cannot. Should
 * the thread itself run CPUID, faulting goes off, and the instruction works.
 */
bool cpuid_fault_begin(void);

/* Does nothing if faulting is off. */
void cpuid_fault_end(void);

#endif
