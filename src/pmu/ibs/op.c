/* The op unit: it follows one micro-op from dispatch to retirement. */
#include <errno.h>

#include "latch.h"

#define LONGEST_LATENCY 2048U

static uint64_t op_config(const struct setting *setting, uint64_t period)
{
	uint64_t config = field_put(IBS_OP_CTL_MAX_CNT, period >> IBS_PERIOD_SHIFT) |
			  (period & IBS_OP_CTL_MAX_CNT_EXT);

	if (setting->count_ops)
		config |= IBS_OP_CTL_COUNT_OPS;
	if (setting->l3_miss)
		config |= IBS_OP_CTL_L3_MISS_ONLY;
	if (setting->min_latency)
		config |=
			IBS_OP_CTL_LATENCY_ENABLE |
			field_put(IBS_OP_CTL_LATENCY, setting->min_latency / IBS_LATENCY_STEP - 1);
	return config;
}

static uint64_t op_filter(const struct setting *setting UNUSED)
{
	return 0;
}

static int op_prepare(struct unit *unit)
{
	if (unit->info->ibs_quirks & IBS_QUIRK_STICKY_DATA3)
		return unit_write(unit, MSR_IBS_OP_DATA3, 0);
	return 0;
}

/* Each register is a system call, so those that DATA and DATA3 mark invalid are left alone. */
static int collect_details(struct unit *unit, struct reading *ret)
{
	uint32_t caps = unit->info->ibs_caps;
	uint64_t data = ret->ibs.value[RAW_OP_DATA], data3 = ret->ibs.value[RAW_OP_DATA3];
	bool all = unit->setting.raw;
	bool load = data3 & IBS_OP_DATA3_LOAD, store = data3 & IBS_OP_DATA3_STORE;
	bool has_ip = !((caps & IBS_CAP_RIP_INVALID) && (data & IBS_OP_DATA_RIP_INVALID));
	bool has_source = (load && (data3 & IBS_OP_DATA3_L1_MISS)) ||
			  ((load || store) && (data3 & IBS_OP_DATA3_UNCACHED)) ||
			  (store && (caps & IBS_CAP_STREAM_SOCKET));
	bool has_addr = (load || store) && (data3 & IBS_OP_DATA3_ADDR_VALID);
	bool has_phys = (load || store) && (data3 & IBS_OP_DATA3_PHYS_VALID);
	bool has_target = data & IBS_OP_DATA_BRANCH;
	int r = 0;

	r = latch_collect(r, unit, all || has_ip, MSR_IBS_OP_RIP, RAW_OP_RIP, ret);
	r = latch_collect(r, unit, all || has_source, MSR_IBS_OP_DATA2, RAW_OP_DATA2, ret);
	r = latch_collect(r, unit, all || has_addr, MSR_IBS_DC_LINADDR, RAW_DC_LINADDR, ret);
	r = latch_collect(r, unit, all || has_phys, MSR_IBS_DC_PHYSADDR, RAW_DC_PHYSADDR, ret);
	r = latch_collect(r, unit, (all || has_target) && (caps & IBS_CAP_BRANCH_TARGET),
			  MSR_IBS_BRANCH_TARGET, RAW_BRANCH_TARGET, ret);
	return latch_collect(r, unit, (all || load) && (caps & IBS_CAP_OP_DATA4), MSR_IBS_OP_DATA4,
			     RAW_OP_DATA4, ret);
}

static int op_collect(struct unit *unit, struct reading *ret)
{
	if (unit->backend->is_timer)
		return latch_collect(0, unit, true, MSR_IBS_OP_RIP, RAW_OP_RIP, ret);

	int r = latch_collect(0, unit, true, MSR_IBS_OP_DATA, RAW_OP_DATA, ret);
	r = latch_collect(r, unit, true, MSR_IBS_OP_DATA3, RAW_OP_DATA3, ret);
	return r < 0 ? r : collect_details(unit, ret);
}

const struct latch_kind op_kind = {
	.source = SOURCE_IBS_OP,
	.cap = IBS_CAP_OP,
	.control = MSR_IBS_OP_CTL,
	.control2 = MSR_IBS_OP_CTL2,
	.enable = IBS_OP_CTL_ENABLE,
	.valid = IBS_OP_CTL_VALID,
	.config_bits = IBS_OP_CTL_MAX_CNT | IBS_OP_CTL_MAX_CNT_EXT | IBS_OP_CTL_COUNT_OPS |
		       IBS_OP_CTL_L3_MISS_ONLY | IBS_OP_CTL_LATENCY | IBS_OP_CTL_LATENCY_ENABLE,
	.shortest = 0x90,
	.count_bits = IBS_OP_CTL_CUR_CNT,
	.config = op_config,
	.filter = op_filter,
	.prepare = op_prepare,
	.collect = op_collect,
};

static uint64_t op_writable(uint32_t reg)
{
	return reg == MSR_IBS_OP_CTL || reg == MSR_IBS_OP_CTL2 || reg == MSR_IBS_OP_DATA3
		       ? UINT64_MAX
		       : 0;
}

static int op_probe(struct unit *unit, struct reason *why)
{
	return latch_probe(unit, &op_kind, why);
}

static int op_check(const struct cpu_info *info, struct setting *setting, struct reason *why)
{
	if (setting->count_ops && !(info->ibs_caps & IBS_CAP_COUNT_OPS))
		return refuse(why, -EOPNOTSUPP, "this IBS can count only cycles, not ops");
	if (setting->min_latency) {
		if (!(info->ibs_caps & IBS_CAP_LOAD_LATENCY))
			return refuse(why, -EOPNOTSUPP,
				      "the load-latency filter needs the IBS of Zen 5 or later");
		if (setting->min_latency < IBS_LATENCY_STEP ||
		    setting->min_latency > LONGEST_LATENCY)
			return refuse(why, -EINVAL,
				      "the least load latency must be from %u to %u cycles",
				      IBS_LATENCY_STEP, LONGEST_LATENCY);
		setting->l3_miss |= (info->ibs_quirks & IBS_QUIRK_LATENCY_NEEDS_L3) != 0;
	}
	return latch_check(info, &op_kind, setting, why);
}

const struct unit_driver ibs_op_driver = {
	.name = "ibs-op",
	.state_size = sizeof(struct latch),
	.risk = RISK_INTERRUPT,
	.guard = &ibs_interrupt_driver,
	.writable = op_writable,
	.probe = op_probe,
	.check = op_check,
	.claim = latch_claim,
	.start = latch_start,
	.arm = latch_arm,
	.read = latch_read,
};
