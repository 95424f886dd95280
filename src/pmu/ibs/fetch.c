/* The fetch unit: it follows one instruction fetch until it completes or aborts. */
#include <errno.h>

#include "latch.h"

#define LONGEST_LATENCY 1920U

static uint64_t fetch_config(const struct setting *setting, uint64_t period)
{
	return field_put(IBS_FETCH_CTL_MAX_CNT, period >> IBS_PERIOD_SHIFT) | IBS_FETCH_CTL_RANDOM |
	       (setting->l3_miss ? IBS_FETCH_CTL_L3_MISS_ONLY : 0);
}

static uint64_t fetch_filter(const struct setting *setting)
{
	return field_put(IBS_FETCH_CTL2_LATENCY, setting->min_latency / IBS_LATENCY_STEP);
}

/* Families 16h to 18h reload the count only as En rises, and 17h clears Val only for a zero. */
static int fetch_prepare(struct unit *unit)
{
	if (unit->info->ibs_quirks & IBS_QUIRK_FETCH_EDGE)
		return unit_write(unit, MSR_IBS_FETCH_CTL, 0);
	return 0;
}

static int fetch_collect(struct unit *unit, struct reading *ret)
{
	uint64_t control = ret->ibs.value[RAW_FETCH_CTL];
	bool all = unit->setting.raw;
	bool has_phys = control & IBS_FETCH_CTL_PHYS_VALID;
	bool completed = control & IBS_FETCH_CTL_COMPLETED;
	int r = latch_collect(0, unit, true, MSR_IBS_FETCH_LINADDR, RAW_FETCH_LINADDR, ret);

	if (r == 0 && (unit->info->ibs_quirks & IBS_QUIRK_ZERO_FETCH) &&
	    ret->ibs.value[RAW_FETCH_LINADDR] == 0) {
		ret->valid = false;
		return 0;
	}
	r = latch_collect(r, unit, all || has_phys, MSR_IBS_FETCH_PHYSADDR, RAW_FETCH_PHYSADDR,
			  ret);
	return latch_collect(r, unit,
			     (all || completed) && (unit->info->ibs_caps & IBS_CAP_FETCH_EXTD),
			     MSR_IBS_FETCH_EXTD_CTL, RAW_FETCH_EXTD_CTL, ret);
}

const struct latch_kind fetch_kind = {
	.source = SOURCE_IBS_FETCH,
	.cap = IBS_CAP_FETCH,
	.control = MSR_IBS_FETCH_CTL,
	.control2 = MSR_IBS_FETCH_CTL2,
	.enable = IBS_FETCH_CTL_ENABLE,
	.valid = IBS_FETCH_CTL_VALID,
	.config_bits = IBS_FETCH_CTL_MAX_CNT | IBS_FETCH_CTL_RANDOM | IBS_FETCH_CTL_L3_MISS_ONLY,
	.shortest = 0x10,
	.count_bits = IBS_FETCH_CTL_CNT,
	.count_shift = IBS_PERIOD_SHIFT,
	.config = fetch_config,
	.filter = fetch_filter,
	.prepare = fetch_prepare,
	.collect = fetch_collect,
};

static uint64_t fetch_writable(uint32_t reg)
{
	return reg == MSR_IBS_FETCH_CTL || reg == MSR_IBS_FETCH_CTL2 ? UINT64_MAX : 0;
}

static int fetch_probe(struct unit *unit, struct reason *why)
{
	return latch_probe(unit, &fetch_kind, why);
}

static int fetch_check(const struct cpu_info *info, struct setting *setting, struct reason *why)
{
	const uint32_t latency_caps = IBS_CAP_FETCH_LATENCY | IBS_CAP_CTL2;

	if (setting->min_latency) {
		if ((info->ibs_caps & latency_caps) != latency_caps)
			return refuse(
				why, -EOPNOTSUPP,
				"the fetch-latency filter needs an IBS with the CTL2 registers");
		if (setting->min_latency < IBS_LATENCY_STEP ||
		    setting->min_latency > LONGEST_LATENCY)
			return refuse(why, -EINVAL,
				      "the least fetch latency must be from %u to %u cycles",
				      IBS_LATENCY_STEP, LONGEST_LATENCY);
	}
	return latch_check(info, &fetch_kind, setting, why);
}

const struct unit_driver ibs_fetch_driver = {
	.name = "ibs-fetch",
	.state_size = sizeof(struct latch),
	.risk = RISK_INTERRUPT,
	.guard = &ibs_interrupt_driver,
	.writable = fetch_writable,
	.probe = fetch_probe,
	.check = fetch_check,
	.claim = latch_claim,
	.start = latch_start,
	.arm = latch_arm,
	.read = latch_read,
};
