#include "record.h"

#include <string.h>

static void add_bytes(struct record *record, const void *bytes, size_t size)
{
	memcpy(record->body + record->header.size - sizeof(record->header), bytes, size);
	record->header.size += size;
}

struct record record_of(uint32_t type)
{
	return (struct record){ .header = { .type = type,
					    .size = sizeof(struct perf_event_header) } };
}

struct record record_sample(uint64_t ip)
{
	struct record record = record_of(PERF_RECORD_SAMPLE);

	record_add(&record, WORDS(ip, (uint64_t)RECORD_TID << 32 | RECORD_PID, RECORD_TIME, 3,
				  RECORD_PERIOD));
	return record;
}

void record_add(struct record *record, const uint64_t *words, size_t count)
{
	add_bytes(record, words, count * sizeof(*words));
}

void record_add_raw(struct record *record, uint32_t caps, const uint64_t *registers, size_t count)
{
	uint32_t head[] = { (uint32_t)(4 + 8 * count), caps };

	add_bytes(record, head, sizeof(head));
	record_add(record, registers, count);
}

void record_keep(const struct snapshot *snapshot, void *userdata)
{
	struct kept *kept = userdata;

	kept->count++;
	kept->last = *snapshot;
	kept->counted += snapshot->reading.counted;
	kept->lost += snapshot->lost;
	for (size_t i = 0; i < snapshot->stack_depth; i++)
		kept->stack[i] = snapshot->stack[i];
}

struct kept record_read(const struct record *record, enum source_id source, struct setting setting)
{
	struct event_plan plan = { .source = source, .cpu = 3, .setting = setting };
	struct record_reader reader = { .plan = &plan, .weight_scale = 1 };
	/* An exact fit, so that a sanitizer sees any read past the end. */
	g_autofree struct perf_event_header *copy = g_memdup2(record, record->header.size);
	struct kept kept = { 0 };

	records_take(&reader, copy, record_keep, &kept);
	return kept;
}
