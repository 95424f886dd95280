#include "record/fields.h"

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

#define FIELD(text, member, field_kind, list, list_length)                                 \
	{                                                                                  \
		.key = ",\"" text "\":", .name = (text), .words = (list),                  \
		.offset = offsetof(struct sample, member), .key_length = sizeof(text) + 3, \
		.word_count = (list_length), .kind = (field_kind),                         \
	}
#define NUMBER(text, member)     FIELD(text, member, FIELD_NUMBER, NULL, 0)
#define ADDRESS(text, member)    FIELD(text, member, FIELD_ADDRESS, NULL, 0)
#define FLAG(text, member)       FIELD(text, member, FIELD_FLAG, NULL, 0)
#define WORD(text, member, list) FIELD(text, member, FIELD_WORD, list, G_N_ELEMENTS(list))

static const struct field common[] = {
	WORD("origin", origin, origin_names),
	NUMBER("cpu", cpu),
	NUMBER("time", time),
	NUMBER("pid", pid),
	NUMBER("tid", tid),
	WORD("attribution", attribution, attribution_names),
	ADDRESS("ip", ip),
	WORD("mode", mode, mode_names),
	NUMBER("period", period),
};

static const struct field op[] = {
	NUMBER("tag_to_retire", tag_to_retire),
	NUMBER("completion_to_retire", completion_to_retire),
	FLAG("microcode", microcode),
	FLAG("fused", fused),
};

static const struct field fetch[] = {
	ADDRESS("phys", fetch.phys),
	NUMBER("latency", fetch.latency),
	FLAG("completed", fetch.completed),
	FLAG("icache_miss", fetch.icache_miss),
	FLAG("op_cache_miss", fetch.op_cache_miss),
	FLAG("l2_miss", fetch.l2_miss),
	FLAG("l3_miss", fetch.l3_miss),
	WORD("page", fetch.page, page_size_names),
	FLAG("itlb_l1_miss", fetch.itlb_l1_miss),
	FLAG("itlb_l2_miss", fetch.itlb_l2_miss),
	NUMBER("itlb_refill_latency", fetch.itlb_refill_latency),
};

static const struct field mem[] = {
	WORD("op", mem.op, mem_op_names),
	ADDRESS("addr", mem.addr),
	ADDRESS("phys", mem.phys),
	NUMBER("width", mem.width),
	WORD("level", mem.level, mem_level_names),
	FLAG("remote", mem.remote),
	FLAG("remote_socket", mem.remote_socket),
	FLAG("hitm", mem.hitm),
	NUMBER("latency", mem.latency),
	FLAG("l1_miss", mem.l1_miss),
	FLAG("l2_miss", mem.l2_miss),
	NUMBER("open_requests", mem.open_requests),
	WORD("page", mem.page, page_size_names),
	FLAG("dtlb_l1_miss", mem.dtlb_l1_miss),
	FLAG("dtlb_l2_miss", mem.dtlb_l2_miss),
	NUMBER("dtlb_refill_latency", mem.dtlb_refill_latency),
	FLAG("locked", mem.locked),
	FLAG("misaligned", mem.misaligned),
	FLAG("write_combining", mem.write_combining),
	FLAG("prefetch", mem.prefetch),
	FLAG("streaming", mem.streaming),
	FLAG("resync", mem.resync),
	FLAG("load_forwarded", mem.load_forwarded),
	FLAG("forward_cancelled", mem.forward_cancelled),
	FLAG("bank_conflict", mem.bank_conflict),
};

static const struct field branch[] = {
	FLAG("taken", branch.taken),      FLAG("mispredicted", branch.mispredicted),
	FLAG("return", branch.is_return), FLAG("resync", branch.resync),
	ADDRESS("target", branch.target),
};

const struct field_table common_fields = { common, G_N_ELEMENTS(common) };
const struct field_table op_fields = { op, G_N_ELEMENTS(op) };
const struct field_table fetch_fields = { fetch, G_N_ELEMENTS(fetch) };
const struct field_table mem_fields = { mem, G_N_ELEMENTS(mem) };
const struct field_table branch_fields = { branch, G_N_ELEMENTS(branch) };
