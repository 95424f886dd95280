#include "record/fields.h"

#include "field_lists.h"

const char *const source_names[SOURCE_COUNT] = { "ibs-op", "ibs-fetch", "lbr", "cha", "topdown" };
const char *const origin_names[ORIGIN_COUNT] = { NULL, "hardware", "simulated", "timer",
						 "replayed" };
const char *const attribution_names[ATTRIBUTION_COUNT] = { NULL, "estimated", "exact" };
const char *const mode_names[MODE_COUNT] = { NULL, "user", "kernel", "all" };
const char *const mem_op_names[MEM_OP_COUNT] = { NULL, "load", "store" };
const char *const mem_level_names[LEVEL_COUNT] = {
	NULL,   "l1",   "miss-buffer", "l2", "l3",       "peer-cache",
	"dram", "pmem", "cxl",         "io", "uncached",
};
const char *const page_size_names[PAGE_COUNT] = { NULL, "4K", "16K", "2M", "1G" };
const char *const branch_type_names[BRANCH_TYPE_COUNT] = {
	NULL, "cond", "jump", "indirect-jump", "call", "indirect-call", "return", "other",
};
const char *const ibs_register_names[RAW_COUNT] = {
	[RAW_OP_CTL] = "IBS_OP_CTL",
	[RAW_OP_RIP] = "IBS_OP_RIP",
	[RAW_OP_DATA] = "IBS_OP_DATA",
	[RAW_OP_DATA2] = "IBS_OP_DATA2",
	[RAW_OP_DATA3] = "IBS_OP_DATA3",
	[RAW_DC_LINADDR] = "IBS_DC_LINADDR",
	[RAW_DC_PHYSADDR] = "IBS_DC_PHYSADDR",
	[RAW_BRANCH_TARGET] = "BP_IBSTGT_RIP",
	[RAW_OP_DATA4] = "IBS_OP_DATA4",
	[RAW_FETCH_CTL] = "IBS_FETCH_CTL",
	[RAW_FETCH_LINADDR] = "IBS_FETCH_LINADDR",
	[RAW_FETCH_PHYSADDR] = "IBS_FETCH_PHYSADDR",
	[RAW_FETCH_EXTD_CTL] = "IC_IBS_EXTD_CTL",
};

#define FIELD(text, member, field_kind, list, list_length) \
	{                                                  \
		.key = ",\"" text "\":",                   \
		.name = (text),                            \
		.words = (list),                           \
		.offset = offsetof(struct sample, member), \
		.key_length = sizeof(text) + 3,            \
		.word_count = (list_length),               \
		.kind = (field_kind),                      \
	},
#define NUMBER(text, member)     FIELD(text, member, FIELD_NUMBER, NULL, 0)
#define ADDRESS(text, member)    FIELD(text, member, FIELD_ADDRESS, NULL, 0)
#define FLAG(text, member)       FIELD(text, member, FIELD_FLAG, NULL, 0)
#define WORD(text, member, list) FIELD(text, member, FIELD_WORD, list, G_N_ELEMENTS(list))

static const struct field common[] = { COMMON_FIELDS };
static const struct field op[] = { OP_FIELDS };
static const struct field fetch[] = { FETCH_FIELDS };
static const struct field mem[] = { MEM_FIELDS };
static const struct field branch[] = { BRANCH_FIELDS };

const struct field_table common_fields = { common, G_N_ELEMENTS(common) };
const struct field_table op_fields = { op, G_N_ELEMENTS(op) };
const struct field_table fetch_fields = { fetch, G_N_ELEMENTS(fetch) };
const struct field_table mem_fields = { mem, G_N_ELEMENTS(mem) };
const struct field_table branch_fields = { branch, G_N_ELEMENTS(branch) };
