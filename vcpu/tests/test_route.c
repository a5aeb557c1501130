/* The way back to ring 3 must not depend on a space that has ended. */
#include "vcpu/tests/unit.h"

#include <sys/mman.h>

#include "vcpu/probe/survey.h"

#define CODE_ADDRESS (8 * MIB)

static struct host host;
static struct vm vm;
static struct probe probe;
static struct failure failure;

static void make_space(struct paging *paging, uint8_t number)
{
    const uint8_t code[] = {0xb0, number, 0x0f, 0x05}; /* mov $number, %al; syscall */

    ck_assert(paging_create(paging, &vm, false));
    ck_assert(paging_attach(paging, CODE_ADDRESS, CODE_ADDRESS + PAGE));
    memcpy(paging_span(paging, CODE_ADDRESS, &(uint64_t){PAGE}), code, sizeof(code));
    ck_assert(paging_protect(paging, CODE_ADDRESS, CODE_ADDRESS + PAGE, PROT_READ | PROT_EXEC,
                             (struct code_list){0}));
}

/* Uses up arenas of page tables, so that those with no loans are wiped, and then used again. */
static void churn_tables(unsigned arenas)
{
    for (unsigned i = 0; i < arenas; i++) {
        uint64_t tables = tables_take(&vm, BLOCK - PAGE, PAGE);

        ck_assert_uint_ne(tables, 0);
        tables_give(&vm, tables);
    }
}

START_TEST(a_vcpu_outlives_the_space_that_it_last_ran)
{
    struct context *context = &probe.contexts[0];
    uint64_t arguments[CALL_ARGUMENTS];
    struct paging paging;
    struct event event;

    test_need_kvm();
    assert_ok(host_open(&host, FEATURES_HOST, &failure) && vm_create(&vm, &host, 0, &failure) &&
              probe_create(&probe, &vm, &failure) && survey_host(&probe, &host, &failure));
    for (uint8_t round = 1; round <= 30; round++) {
        churn_tables(1 + round % 3);
        make_space(&paging, round);
        context_set_paging(context, &paging);
        context_start(context, CODE_ADDRESS, 0);
        assert_ok(vcpu_switch(&probe.vcpu, context, &failure) &&
                  probe_resume(&probe, &event, &failure) && probe_ran(&event, &failure));
        ck_assert_uint_eq(context_call(context, arguments), round);
        paging_destroy(&paging);
    }
    /* Each root is let go when the next is kept. */
    ck_assert_uint_lt(vm.slots, 16);
    probe_destroy(&probe);
    vm_destroy(&vm);
    host_close(&host);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_vcpu_outlives_the_space_that_it_last_ran);
}
