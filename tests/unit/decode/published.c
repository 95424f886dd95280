/* Register values from real CPUs, against the fields that their publishers printed beside them. */
#include "record.h"

#include <inttypes.h>

#include "base/text.h"

/* What a printed field must be in a record. Each format takes the printed value. */
static const char *const claims[][2] = {
	{ "MaxCnt", "period=%s" },
	{ "CompToRetCtr", "completion_to_retire=%s" },
	{ "TagToRetCtr", "tag_to_retire=%s" },
	{ "BrnFuse", "fused=%b" },
	{ "Microcode", "microcode=%b" },
	{ "DcL1TlbMiss", "mem.dtlb_l1_miss=%b" },
	{ "DcL2TlbMiss", "mem.dtlb_l2_miss=%b" },
	{ "DcMiss", "mem.l1_miss=%b" },
	{ "DcMisAcc", "mem.misaligned=%b" },
	{ "DcWcMemAcc", "mem.write_combining=%b" },
	{ "DcLockedOp", "mem.locked=%b" },
	{ "SwPf", "mem.prefetch=%b" },
	{ "OpMemWidth", "mem.width=%s" },
	{ "OpDcMissOpenMemReqs", "mem.open_requests=%s" },
	{ "TlbRefillLat", "mem.dtlb_refill_latency=%s" },
	{ "Lat", "latency=%s" },
	{ "Comp", "completed=%b" },
	{ "IcMiss", "icache_miss=%b" },
	{ "L1TlbPgSz", "page=%sK" },
	{ "L1TlbMiss", "itlb_l1_miss=%b" },
	{ "L2TlbMiss", "itlb_l2_miss=%b" },
	{ "IbsItlbRefillLat", "itlb_refill_latency=%s" },
};

struct published {
	const char *id;
	unsigned cpu;
	struct ibs_registers raw;
	json_t *printed;
};

/* The number that a printed field starts with, as in "3=DRAM" and "8 bytes"; or -1. */
static int64_t printed(const struct published *sample, const char *name)
{
	json_t *value = json_object_get(sample->printed, name);

	if (json_is_string(value))
		return g_ascii_strtoll(json_string_value(value), NULL, 10);
	return value ? json_integer_value(value) : -1;
}

static void check_claim(const char *line, const char *format, int64_t value)
{
	g_autoptr(GString) claim = g_string_new(format);
	g_autofree char *number = g_strdup_printf("%" PRId64, value);

	g_string_replace(claim, "%s", number, 0);
	g_string_replace(claim, "%b", value ? "true" : "false", 0);
	assert_fields(line, claim->str);
}

/* Fields that a record combines, or leaves out where they don't apply. */
static void check_memory(const struct published *sample, const char *line)
{
	bool is_load = printed(sample, "LdOp") == 1;

	assert_int_equal(printed(sample, "StOp"), !is_load);
	assert_fields(line, is_load ? "mem.op=load" : "mem.op=store");
	check_claim(line, "mem.l2_miss=%b", printed(sample, "L2Miss"));
	if (printed(sample, "BrnRet") == 0)
		assert_fields(line, "!branch");
	if (printed(sample, "DcL1TlbHit2M") == 1)
		assert_fields(line, "mem.page=2M");
	if (printed(sample, "DcL1TlbHit1G") == 1)
		assert_fields(line, "mem.page=1G");

	if (!is_load) {
		assert_fields(line, "!mem.level !mem.remote !mem.latency");
		return;
	}
	assert_int_equal(printed(sample, "DataSrc"), 2);
	assert_fields(line, "mem.level=peer-cache");
	check_claim(line, "mem.remote=%b", printed(sample, "RmtNode"));
	check_claim(line, "mem.hitm=%b", printed(sample, "CacheHitSt") == 0);
	check_claim(line, "mem.latency=%s", printed(sample, "DcMissLat"));
}

static void check_address(const struct published *sample, const char *line, const char *field,
			  enum ibs_register which, bool valid)
{
	g_autofree char *claim =
		valid && ibs_registers_has(&sample->raw, which)
			? g_strdup_printf("%s=0x%" PRIx64, field, sample->raw.value[which])
			: g_strconcat("!", field, NULL);

	assert_fields(line, claim);
}

static void check_addresses(const struct published *sample, const char *line)
{
	/* Real junk: a physical address that belongs to an earlier fetch. */
	bool is_stale = g_str_equal(sample->id, "lkml-2011-fetch-9");
	bool accesses_memory = sample->raw.value[RAW_OP_DATA3] != 0;

	if (ibs_registers_has(&sample->raw, RAW_FETCH_CTL)) {
		check_address(sample, line, "ip", RAW_FETCH_LINADDR, true);
		check_address(sample, line, "phys", RAW_FETCH_PHYSADDR, !is_stale);
		return;
	}
	check_address(sample, line, "ip", RAW_OP_RIP, true);
	check_address(sample, line, "mem.addr", RAW_DC_LINADDR, accesses_memory);
	check_address(sample, line, "mem.phys", RAW_DC_PHYSADDR, accesses_memory);
}

static void check_sample(const struct published *sample)
{
	g_autofree char *line = decode_to_line(sample->cpu, &sample->raw);

	for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
		if (printed(sample, claims[i][0]) >= 0)
			check_claim(line, claims[i][1], printed(sample, claims[i][0]));
	if (printed(sample, "LdOp") >= 0)
		check_memory(sample, line);
	else if (printed(sample, "L2Miss") >= 0)
		check_claim(line, "l2_miss=%b", printed(sample, "L2Miss"));
	/* These are stores, and their latency is junk. */
	if (g_str_has_prefix(sample->id, "lkml-2011-op"))
		assert_fields(line, "period=100000 !mem.latency");
	check_addresses(sample, line);
}

static void check_leftovers(const struct published *sample)
{
	struct cpu_info info = amd_cpu(sample->cpu);

	assert_null(decode_to_line(sample->cpu, &sample->raw));
	if (printed(sample, "max_cnt") >= 0)
		assert_int_equal(ibs_fetch_period(sample->raw.value[RAW_FETCH_CTL]),
				 16 * printed(sample, "max_cnt"));
	if (printed(sample, "MaxCntLo") >= 0)
		assert_int_equal(ibs_op_period(&info, sample->raw.value[RAW_OP_CTL]),
				 16 * printed(sample, "MaxCntLo"));
}

/* Where the source names no CPU, one that was current at its date. */
static unsigned cpu_of(const char *id)
{
	if (g_str_has_prefix(id, "lkml-2011") || g_str_has_prefix(id, "phenom2"))
		return K10;
	return g_str_has_prefix(id, "lkml-2021") || g_str_has_prefix(id, "amd-") ? ZEN2 : ZEN4;
}

static struct published published_of(json_t *object)
{
	struct published sample = { .id = json_string_value(json_object_get(object, "id")),
				    .printed = json_object_get(object, "printed") };
	const char *name;
	json_t *text;

	sample.cpu = cpu_of(sample.id);
	json_object_foreach(json_object_get(object, "regs"), name, text) {
		int which = parse_name(name, ibs_register_names, RAW_COUNT);
		uint64_t value;

		assert_true(which >= 0);
		assert_int_equal(parse_u64(json_string_value(text), &value), 0);
		ibs_registers_set(&sample.raw, (enum ibs_register)which, value);
	}
	return sample;
}

TEST(every_published_sample_reads_as_its_source_printed)
{
	g_autofree char *path = data_path("ibs/published-samples.jsonl");
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));

	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", 0);
	assert_true(g_strv_length(lines) >= 24);

	for (char **line = lines; *line; line++) {
		json_t *object = json_loads(*line, 0, NULL);
		struct published sample = published_of(object);

		if (g_str_has_suffix(sample.id, "not-valid"))
			check_leftovers(&sample);
		else
			check_sample(&sample);
		json_decref(object);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_published_sample_reads_as_its_source_printed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
