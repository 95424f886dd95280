#include "perf_format.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cpu/info.h"

#define LABEL_PREFIX "ibsd/"
#define NO_ORIGIN    "unknown"

char *event_label_format(const struct event_label *label)
{
	g_autofree char *unit = g_strdup(label->unit);

	/* perf2bolt ends a name at a space. */
	g_strcanon(unit, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.:", '-');
	return g_strdup_printf(LABEL_PREFIX "%s,origin=%s,unit=%s/", source_names[label->source],
			       label->origin ? origin_names[label->origin] : NO_ORIGIN, unit);
}

bool event_label_parse(const char *name, struct event_label *ret)
{
	struct event_label label = {};
	char source[16];
	char origin[16];

	if (sscanf(name, LABEL_PREFIX "%15[^,],origin=%15[^,],unit=%63[^,/]", source, origin,
		   label.unit) != 3)
		return false;

	int source_index = parse_name(source, source_names, SOURCE_COUNT);
	if (source_index < 0 || source_counts((enum source_id)source_index))
		return false;

	int origin_index = parse_name(origin, origin_names, ORIGIN_COUNT);
	label.source = (enum source_id)source_index;
	label.origin = origin_index < 0 ? ORIGIN_ABSENT : (enum origin)origin_index;
	*ret = label;
	return true;
}

/*
 * A level is given twice: by a number, and by the older bits, which are all that old kernels set
 * and all that perf c2c counts. The first row that matches is taken.
 */
#define LVLNUM_UNCACHED 0x8U /* newer than our headers */
#define LVLNUM_L2_MISS  0x5U /* the same: the L2's miss handling buffer */

static const struct level_code {
	enum mem_level level;
	uint8_t number;
	uint16_t local_bits, remote_bits;
} level_codes[] = {
	{ LEVEL_L1, PERF_MEM_LVLNUM_L1, PERF_MEM_LVL_L1, 0 },
	{ LEVEL_MISS_BUFFER, PERF_MEM_LVLNUM_LFB, PERF_MEM_LVL_LFB, 0 },
	{ LEVEL_L2, PERF_MEM_LVLNUM_L2, PERF_MEM_LVL_L2, 0 },
	{ LEVEL_L3, PERF_MEM_LVLNUM_L3, PERF_MEM_LVL_L3, 0 },
	{ LEVEL_PEER_CACHE, PERF_MEM_LVLNUM_ANY_CACHE, PERF_MEM_LVL_L3, PERF_MEM_LVL_REM_CCE1 },
	{ LEVEL_DRAM, PERF_MEM_LVLNUM_RAM, PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVL_REM_RAM1 },
	{ LEVEL_PMEM, PERF_MEM_LVLNUM_PMEM, 0, 0 },
	{ LEVEL_CXL, PERF_MEM_LVLNUM_CXL, 0, 0 },
	{ LEVEL_IO, PERF_MEM_LVLNUM_IO, PERF_MEM_LVL_IO, 0 },
	{ LEVEL_UNCACHED, LVLNUM_UNCACHED, PERF_MEM_LVL_UNC, 0 },
	{ LEVEL_MISS_BUFFER, LVLNUM_L2_MISS, 0, 0 },
	{ LEVEL_PEER_CACHE, PERF_MEM_LVLNUM_L4, 0, PERF_MEM_LVL_REM_CCE2 },
	{ LEVEL_DRAM, PERF_MEM_LVLNUM_RAM, 0, PERF_MEM_LVL_REM_RAM2 },
};

#define LEVEL_CODES_END (level_codes + G_N_ELEMENTS(level_codes))
#define REMOTE_BITS                                                              \
	(PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 | PERF_MEM_LVL_REM_CCE1 | \
	 PERF_MEM_LVL_REM_CCE2)

static enum mem_level level_of(union perf_mem_data_src source)
{
	/* Intel names the level that a store or a load missed, and not the one that served it. */
	if ((source.mem_lvl & PERF_MEM_LVL_MISS) && !(source.mem_lvl & PERF_MEM_LVL_HIT))
		return LEVEL_ABSENT;

	for (const struct level_code *code = level_codes; code < LEVEL_CODES_END; code++)
		if (source.mem_lvl_num == code->number)
			return code->level;
	for (const struct level_code *code = level_codes; code < LEVEL_CODES_END; code++)
		if (source.mem_lvl & (code->local_bits | code->remote_bits))
			return code->level;
	return LEVEL_ABSENT;
}

static void take_level(union perf_mem_data_src source, struct sample_mem *mem)
{
	/* To Linux another core of the same node is "remote", at zero hops. */
	bool remote = (source.mem_remote || (source.mem_lvl & REMOTE_BITS)) &&
		      source.mem_hops != PERF_MEM_HOPS_0;

	mem->level = level_of(source);
	if (mem->level == LEVEL_L3 && remote)
		mem->level = LEVEL_PEER_CACHE;
	if (mem->level >= LEVEL_L3 && mem->level <= LEVEL_CXL)
		mem->remote = flag_of(remote);
	if (mem->level && mem->level < LEVEL_IO)
		mem->l1_miss = flag_of(mem->level != LEVEL_L1);
	else if (!mem->level && (source.mem_lvl & PERF_MEM_LVL_MISS))
		mem->l1_miss = FLAG_YES;
}

static void take_tlb(uint64_t tlb, struct sample_mem *mem)
{
	bool l1 = tlb & PERF_MEM_TLB_L1;
	bool l2 = tlb & PERF_MEM_TLB_L2;

	if (tlb & PERF_MEM_TLB_MISS) {
		mem->dtlb_l1_miss = FLAG_YES;
		if (l2 || !l1)
			mem->dtlb_l2_miss = FLAG_YES;
	} else if ((tlb & PERF_MEM_TLB_HIT) && (l1 || l2)) {
		/* Intel sets both levels for "one or the other". */
		if (l1 != l2)
			mem->dtlb_l1_miss = flag_of(l2);
		mem->dtlb_l2_miss = FLAG_NO;
	}
}

void mem_from_data_source(uint64_t data_source, struct sample_mem *mem)
{
	union perf_mem_data_src source = { .val = data_source };

	if (source.mem_op & (PERF_MEM_OP_LOAD | PERF_MEM_OP_PFETCH))
		mem->op = MEM_OP_LOAD;
	else if (source.mem_op & PERF_MEM_OP_STORE)
		mem->op = MEM_OP_STORE;
	else
		return;

	take_level(source, mem);
	take_tlb(source.mem_dtlb, mem);
	if (source.mem_snoop & ~PERF_MEM_SNOOP_NA)
		mem->hitm = flag_of(source.mem_snoop & PERF_MEM_SNOOP_HITM);
	if (source.mem_op & PERF_MEM_OP_PFETCH)
		mem->prefetch = FLAG_YES;
	if (source.mem_lock & PERF_MEM_LOCK_LOCKED)
		mem->locked = FLAG_YES;
}

static uint64_t level_bits(const struct sample_mem *mem)
{
	bool remote = mem->remote == FLAG_YES;

	for (const struct level_code *code = level_codes; code < LEVEL_CODES_END; code++) {
		uint64_t bits = remote ? code->remote_bits : code->local_bits;

		if (code->level == mem->level)
			return PERF_MEM_S(LVL, HIT) | bits << PERF_MEM_LVL_SHIFT |
			       (uint64_t)code->number << PERF_MEM_LVLNUM_SHIFT |
			       (remote ? PERF_MEM_S(REMOTE, REMOTE) : 0);
	}
	if (mem->l1_miss == FLAG_YES)
		return PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVLNUM, NA);
	return PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA);
}

static uint64_t snoop_bits(const struct sample_mem *mem)
{
	bool peer = mem->level == LEVEL_PEER_CACHE;

	if (mem->hitm == FLAG_YES)
		return PERF_MEM_S(SNOOP, HITM);
	if (mem->hitm == FLAG_NO)
		return peer ? PERF_MEM_S(SNOOP, HIT) : PERF_MEM_S(SNOOP, NONE);
	return peer ? PERF_MEM_S(SNOOPX, PEER) : PERF_MEM_S(SNOOP, NA);
}

static uint64_t tlb_bits(const struct sample_mem *mem)
{
	if (mem->dtlb_l1_miss == FLAG_NO)
		return PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, HIT);
	if (mem->dtlb_l2_miss == FLAG_YES)
		return PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, MISS);
	if (mem->dtlb_l2_miss == FLAG_NO)
		return PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, HIT) |
		       (mem->dtlb_l1_miss ? 0 : PERF_MEM_S(TLB, L1));
	return mem->dtlb_l1_miss ? PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, MISS)
				 : PERF_MEM_S(TLB, NA);
}

uint64_t mem_to_data_source(const struct sample_mem *mem)
{
	static const uint64_t ops[MEM_OP_COUNT] = {
		[MEM_OP_ABSENT] = PERF_MEM_S(OP, NA),
		[MEM_OP_LOAD] = PERF_MEM_S(OP, LOAD),
		[MEM_OP_STORE] = PERF_MEM_S(OP, STORE),
	};

	return ops[mem->op] | (mem->prefetch == FLAG_YES ? PERF_MEM_S(OP, PFETCH) : 0) |
	       level_bits(mem) | snoop_bits(mem) | tlb_bits(mem) | PERF_MEM_S(BLK, NA) |
	       (mem->locked == FLAG_YES ? PERF_MEM_S(LOCK, LOCKED) : PERF_MEM_S(LOCK, NA));
}

const uint64_t page_bytes[PAGE_COUNT] = {
	[PAGE_4K] = BIT64(12),
	[PAGE_16K] = BIT64(14),
	[PAGE_2M] = BIT64(21),
	[PAGE_1G] = BIT64(30),
};

static const uint8_t branch_codes[BRANCH_TYPE_COUNT] = {
	[BRANCH_TYPE_COND] = PERF_BR_COND,
	[BRANCH_TYPE_JUMP] = PERF_BR_UNCOND,
	[BRANCH_TYPE_INDIRECT_JUMP] = PERF_BR_IND,
	[BRANCH_TYPE_CALL] = PERF_BR_CALL,
	[BRANCH_TYPE_INDIRECT_CALL] = PERF_BR_IND_CALL,
	[BRANCH_TYPE_RETURN] = PERF_BR_RET,
};

struct perf_branch_entry branch_to_perf(const struct branch *branch)
{
	return (struct perf_branch_entry){
		.from = branch->from,
		.to = branch->to,
		.mispred = branch->mispredicted == FLAG_YES,
		.predicted = branch->mispredicted == FLAG_NO,
		.cycles = branch->has_cycles ? branch->cycles : 0,
		.type = branch_codes[branch->type] & 0xfU,
	};
}

bool branch_from_perf(const struct perf_branch_entry *entry, struct branch *ret)
{
	const uint8_t *code = memchr(branch_codes, entry->type, sizeof(branch_codes));

	if (entry->spec == PERF_BR_SPEC_WRONG_PATH)
		return false;

	*ret = (struct branch){
		.from = entry->from,
		.to = entry->to,
		.cycles = entry->cycles,
		.has_cycles = entry->cycles != 0,
		.type = code ? (enum branch_type)(code - branch_codes) : BRANCH_TYPE_OTHER,
	};
	if (entry->mispred || entry->predicted)
		ret->mispredicted = flag_of(entry->mispred);
	return true;
}

/* The nearest that each has to the other's filters. */
static const struct {
	const char *name;
	uint64_t option;
} branch_filters[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY },           { "cond", PERF_SAMPLE_BRANCH_COND },
	{ "call", PERF_SAMPLE_BRANCH_ANY_CALL },     { "return", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "indirect", PERF_SAMPLE_BRANCH_IND_CALL }, { "jump", PERF_SAMPLE_BRANCH_IND_JUMP },
};

json_t *branch_filters_from_perf(uint64_t options)
{
	json_t *names = json_array();

	if (options & PERF_SAMPLE_BRANCH_CALL)
		options |= PERF_SAMPLE_BRANCH_ANY_CALL;
	for (size_t i = 0; i < G_N_ELEMENTS(branch_filters); i++)
		if (options & branch_filters[i].option)
			json_array_append_new(names, json_string(branch_filters[i].name));
	return names;
}

uint64_t branch_filters_to_perf(const json_t *names)
{
	uint64_t options = 0;

	for (size_t at = 0; at < json_array_size(names); at++)
		for (size_t i = 0; i < G_N_ELEMENTS(branch_filters); i++)
			if (!g_strcmp0(json_string_value(json_array_get(names, at)),
				       branch_filters[i].name))
				options |= branch_filters[i].option;
	return options ? options : PERF_SAMPLE_BRANCH_ANY;
}

size_t ibs_raw_layout(enum source_id source, uint32_t caps, enum ibs_register ret[RAW_COUNT])
{
	bool op = source == SOURCE_IBS_OP;
	size_t count = 0;

	for (enum ibs_register which = op ? RAW_OP_CTL : RAW_FETCH_CTL;
	     which <= (op ? RAW_DC_PHYSADDR : RAW_FETCH_PHYSADDR); which++)
		ret[count++] = which;
	if (op && (caps & IBS_CAP_BRANCH_TARGET))
		ret[count++] = RAW_BRANCH_TARGET;
	if (op && (caps & IBS_CAP_OP_DATA4))
		ret[count++] = RAW_OP_DATA4;
	if (!op && (caps & IBS_CAP_FETCH_EXTD))
		ret[count++] = RAW_FETCH_EXTD_CTL;
	return count;
}
