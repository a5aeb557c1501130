#include "tools/compare/prices.h"

#include "tools/launch/supervise.h"
#include "vcpu/probe/costs.h"

#define MEASURED "measured on this host"

bool prices_load(struct prices *prices)
{
    return !prices->options.source || costs_load(prices->options.source, &prices->at[PRICE_MAIN]);
}

static bool measure_host(struct prices *prices, struct machine *machine, struct failure *failure)
{
    struct vfpu_policy weighing;
    struct costs kernel;

    (void)vfpu_policy_parse(&weighing, "auto", NULL);
    if (!machine_price(machine, &weighing, failure) ||
        !machine_price_kernel(machine, &kernel, failure))
        return false;

    /* With no gate there is no trap to time, and none to pay for. */
    struct unit_costs host = {machine_config(machine)->needs_gate ? weighing.trap_cost : 0,
                              weighing.save_cost, weighing.restore_cost};

    prices->at[PRICE_MAIN] =
        (struct cost_profile){"this host", host, "ns", MEASURED, "this host's", 1};
    if (kernel.trap > 0 && kernel.save > 0 && kernel.restore > 0) {
        prices->at[PRICE_KERNEL].costs =
            (struct unit_costs){kernel.trap, kernel.save, kernel.restore};
        prices->at[PRICE_KERNEL].source = MEASURED;
    }
    return true;
}

int prices_settle(struct prices *prices, struct machine *machine, bool emulated)
{
    struct cost_profile *chosen = &prices->at[PRICE_MAIN];
    struct failure failure;

    if (prices->at[PRICE_KERNEL].name)
        return 0;
    prices->at[PRICE_KERNEL] = costs_in_ns(&cost_profiles[0]);
    if (prices->options.source)
        *chosen = costs_in_ns(chosen);
    else if (emulated || cost_options_complete(&prices->options))
        *chosen = prices->at[PRICE_KERNEL];
    else if (!measure_host(prices, machine, &failure))
        return report_failure(&failure);
    if (!costs_override(&prices->options, chosen))
        return STATUS_FAILED;
    /* Unlike replay's, these options have a unit. */
    chosen->unit = "ns";
    chosen->ns_per_unit = 1;
    return 0;
}
