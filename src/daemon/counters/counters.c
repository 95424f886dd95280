#include "totals.h"

int counters_new(struct request *request, const struct provider *provider,
		 const struct cha_catalog *catalog, struct counters **ret, struct reason *why)
{
	if (request->source == SOURCE_CHA) {
		int r = cha_counters_new(request, provider->machine, catalog, ret, why);
		if (r < 0)
			return r;
	} else {
		*ret = topdown_counters_new(request);
	}
	(*ret)->source = request->source;
	(*ret)->origin = provider->origin;
	return 0;
}

void counters_free(struct counters *counters)
{
	if (counters)
		counters->destroy(counters);
}

void counters_add(struct counters *counters, const struct snapshot *snapshot)
{
	counters->add(counters, snapshot);
}

json_t *counters_append_record(const struct counters *counters, json_t *records, const char *place,
			       unsigned number, uint64_t time)
{
	json_t *record = json_pack("{ss ss sI so}", "type", source_names[counters->source],
				   "origin", origin_names[counters->origin], place,
				   (json_int_t)number, "time", json_count(time));

	json_array_append_new(records, record);
	return record;
}

json_t *counters_end_interval(struct counters *counters, uint64_t time)
{
	json_t *records = json_array();

	counters->end_interval(counters, time, records);

	/* Lets a client add up the interval without waiting for the next. */
	if (json_array_size(records))
		json_object_set_new(json_array_get(records, json_array_size(records) - 1), "last",
				    json_true());
	return records;
}
