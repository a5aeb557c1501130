/* Where things lie in stubs.S. The assembler reads this file too. */
#ifndef VCPU_STUBS_H
#define VCPU_STUBS_H

/* The first page is ring 0's. An exception's `hlt` is at the offset of its vector. */
#define STUB_CALL   0x40
#define STUB_RESUME 0x50

/* Ring 3 may run the second page, which has one `out` to this port. */
#define STUB_PORT_CALL     0x1000
#define STUB_PORT_CALL_END 0x1002
#define CALL_PORT          0xb7

#define STUBS_SIZE 0x2000

#endif
