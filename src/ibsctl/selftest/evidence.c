#include "evidence.h"

#include <string.h>

/* No workload runs further than this without a taken branch. */
#define LONGEST_RUN 4096U

static void note(struct ratio *ratio, bool hit)
{
	ratio->cases++;
	ratio->hits += hit;
}

static bool holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* ROLE_COUNT if it is in none of them. */
static enum role_id role_at(const struct cast *cast, uint64_t address)
{
	enum role_id role = 0;

	while (role < ROLE_COUNT && !holds(cast->roles[role].code, address))
		role++;
	return role;
}

static bool is_in_code(const struct cast *cast, uint64_t address)
{
	return role_at(cast, address) < ROLE_COUNT || holds(cast->other_code, address);
}

static bool is_of_process(const struct cast *cast, const struct sample *sample)
{
	for (enum role_id role = 0; role < ROLE_COUNT; role++)
		if (sample->pid.present && sample->pid.value == cast->roles[role].pid)
			return true;
	return false;
}

/* A loop's last instruction returns, and so touches the stack; the share that must hit allows it.
 */
static void add_memory(struct evidence *evidence, enum role_id role, const struct sample_mem *mem)
{
	if (role != ROLE_BRANCH && mem->addr.present)
		note(&evidence->address, holds(evidence->cast.roles[role].data, mem->addr.value));
	if (!mem->level)
		return;
	if (role == ROLE_SHARE)
		note(&evidence->peer_cache,
		     mem->level == LEVEL_L3 || mem->level == LEVEL_PEER_CACHE);
	if (role != ROLE_CHASE)
		return;

	bool from_memory = mem->level == LEVEL_DRAM || mem->level == LEVEL_CXL;
	note(&evidence->dram, from_memory);
	if (from_memory && mem->latency.present) {
		evidence->dram_cycles += mem->latency.value;
		evidence->dram_latencies++;
	}
}

static void add_prediction(struct evidence *evidence, enum role_id role, enum flag mispredicted)
{
	if (role < ROLE_COUNT && mispredicted)
		note(&evidence->mispredicts[role], mispredicted == FLAG_YES);
}

static void add_branches(struct evidence *evidence, const struct sample *sample)
{
	const struct cast *cast = &evidence->cast;

	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct branch *branch = &sample->branches[i];

		add_prediction(evidence, role_at(cast, branch->from), branch->mispredicted);
		if (i > 0 && is_in_code(cast, branch->to) && is_in_code(cast, branch[-1].from))
			note(&evidence->order, branch[-1].from - branch->to < LONGEST_RUN);
	}
}

static void add_in_role(struct evidence *evidence, enum role_id role, const struct sample *sample)
{
	bool right = sample->pid.value == evidence->cast.roles[role].pid;

	evidence->weights[role] += (double)sample->weight.value;
	if (sample->pid.present)
		note(&evidence->task, right);
	if (sample->attribution == ATTRIBUTION_EXACT)
		note(&evidence->exact_task, right);
	if (sample->fetch.icache_miss)
		note(&evidence->icache_hits, sample->fetch.icache_miss == FLAG_NO);
	add_memory(evidence, role, &sample->mem);
	add_prediction(evidence, role, sample->branch.mispredicted);
}

void evidence_add_sample(struct evidence *evidence, const struct sample *sample)
{
	uint32_t wanted = evidence->wanted_registers;

	evidence->samples++;
	if (wanted)
		note(&evidence->registers,
		     sample->raw && (sample->raw->present & wanted) == wanted);
	if (!sample->ip.present || is_kernel_address(sample->ip.value))
		return;

	enum role_id role = role_at(&evidence->cast, sample->ip.value);
	bool in_code = is_in_code(&evidence->cast, sample->ip.value);
	bool of_process = is_of_process(&evidence->cast, sample);

	evidence->in_code += in_code;
	evidence->of_process += of_process;
	if (of_process && sample->attribution == ATTRIBUTION_EXACT)
		note(&evidence->ip, in_code);
	if (role < ROLE_COUNT)
		add_in_role(evidence, role, sample);
	add_branches(evidence, sample);
}

void evidence_add_record(struct evidence *evidence, const char *type, const json_t *record)
{
	json_t *miss_ns = json_object_get(json_object_get(record, "metrics"), "llc-miss-latency");

	if (strcmp(type, "end") == 0) {
		evidence->own_samples = json_count_at(record, "self");
	} else if (strcmp(type, "cha") == 0 && json_is_number(miss_ns)) {
		evidence->intervals++;
		evidence->miss_ns += json_number_value(miss_ns);
	} else if (strcmp(type, "topdown") == 0 && json_count_at(record, "slots")) {
		evidence->intervals++;
		for (unsigned part = 0; part < TOPDOWN_LEVEL1_PARTS; part++)
			evidence->parts[part] += json_number_value(
				json_object_get(record, topdown_families[part].name));
	}
}
