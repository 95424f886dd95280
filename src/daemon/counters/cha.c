/*
 * CHA totals. Other clients come and go, and each time the events may move to other counters, so
 * they are picked out of every reading by what they are.
 */
#include <string.h>

#include "selection.h"
#include "totals.h"

struct die {
	uint32_t package, number;
	uint32_t box_count;
	uint64_t elapsed_ns;
	uint64_t counts[CHA_MAX_BOXES][CHA_COUNTERS]; /* in the order of selection.placed */
};

struct cha_counters {
	struct counters counters;
	struct selection selection;
	bool per_box;
	bool wants_all; /* also a die that comes online later */
	GArray *dies;   /* struct die, in order of package and number */
};

/* The index of @event in @events, or CHA_COUNTERS. */
static unsigned counter_of(const struct cha_event events[CHA_COUNTERS],
			   const struct cha_event *event)
{
	unsigned i = 0;

	while (i < CHA_COUNTERS && !cha_event_equal(&events[i], event))
		i++;
	return i;
}

static struct die *die_at(const struct cha_counters *self, unsigned index)
{
	return &g_array_index(self->dies, struct die, index);
}

static struct die *find_die(struct cha_counters *self, uint32_t package, uint32_t number, bool add)
{
	unsigned i = 0;

	for (; i < self->dies->len; i++) {
		struct die *die = die_at(self, i);

		if (die->package == package && die->number == number)
			return die;
		if (die->package > package || (die->package == package && die->number > number))
			break;
	}
	if (!add)
		return NULL;

	struct die die = { .package = package, .number = number };
	g_array_insert_val(self->dies, i, die);
	return die_at(self, i);
}

static void cha_add(struct counters *counters, const struct snapshot *snapshot)
{
	struct cha_counters *self = CONTAINER_OF(counters, struct cha_counters, counters);
	const struct cha_reading *reading = &snapshot->reading.cha;
	const struct cha_event *ours = self->selection.placed;
	unsigned from[CHA_COUNTERS];

	/* One that lacks any of our events was counted before we came. */
	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		from[i] = counter_of(reading->events, &ours[i]);
		if (ours[i].control && from[i] == CHA_COUNTERS)
			return;
	}

	struct die *die = find_die(self, reading->package, reading->die, self->wants_all);
	if (!die)
		return;

	die->box_count = reading->box_count;
	die->elapsed_ns += reading->elapsed_ns;
	for (unsigned box = 0; box < reading->box_count; box++)
		for (unsigned i = 0; i < CHA_COUNTERS; i++)
			if (ours[i].control)
				die->counts[box][i] += reading->counts[box][from[i]];
}

/* The sums of some boxes. */
struct tally {
	struct cha_count counts[CHA_COUNTERS];
	unsigned boxes;
	__uint128_t box_ns;
};

static void tally_box(struct tally *tally, const struct die *die, unsigned box)
{
	tally->boxes++;
	tally->box_ns += die->elapsed_ns;
	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		tally->counts[i].sum += die->counts[box][i];
		tally->counts[i].busiest = MAX(tally->counts[i].busiest, die->counts[box][i]);
	}
}

static json_t *metrics_of(const json_t *names, const struct cha_totals *totals)
{
	json_t *metrics = json_object();
	size_t index;
	json_t *name;

	json_array_foreach(names, index, name) {
		const struct cha_metric *metric = cha_metric_find(json_string_value(name));
		double value;

		if (cha_metric_value(metric, totals, &value))
			json_object_set_new(metrics, metric->name, json_real(value));
	}
	return metrics;
}

static void fill_record(json_t *record, const struct selection *selection,
			const struct tally *tally)
{
	struct cha_count counts[MAX_SELECTED];
	struct cha_totals totals = { counts, selection->count, tally->boxes,
				     (uint64_t)(tally->box_ns / tally->boxes) };
	json_t *events = json_object();

	for (size_t i = 0; i < selection->count; i++) {
		counts[i] = tally->counts[counter_of(selection->placed, &selection->events[i])];
		counts[i].event = selection->counts[i].event;
		json_object_set_new(events, counts[i].event, json_count(counts[i].sum));
	}
	json_object_set_new(record, "interval_ns", json_count(totals.interval_ns));
	json_object_set_new(record, "events", events);
	json_object_set_new(record, "metrics", metrics_of(selection->metric_names, &totals));
}

static void append_boxes(const struct cha_counters *self, const struct die *die, uint64_t time,
			 json_t *records)
{
	for (unsigned box = 0; box < die->box_count; box++) {
		json_t *record = counters_append_record(&self->counters, records, "package",
							die->package, time);
		struct tally tally = { 0 };

		tally_box(&tally, die, box);
		json_object_set_new(record, "die", json_integer(die->number));
		json_object_set_new(record, "box", json_integer(box));
		fill_record(record, &self->selection, &tally);
	}
}

/* The package whose dies begin at @first. Returns where the next begins. */
static unsigned append_package(const struct cha_counters *self, unsigned first, uint64_t time,
			       json_t *records)
{
	uint32_t package = die_at(self, first)->package;
	struct tally tally = { 0 };
	unsigned end = first;

	for (; end < self->dies->len && die_at(self, end)->package == package; end++)
		for (unsigned box = 0; box < die_at(self, end)->box_count; box++)
			tally_box(&tally, die_at(self, end), box);
	if (!tally.box_ns)
		return end;

	json_t *record = counters_append_record(&self->counters, records, "package", package, time);
	json_object_set_new(record, "boxes", json_integer(tally.boxes));
	fill_record(record, &self->selection, &tally);

	for (unsigned i = first; self->per_box && i < end; i++)
		append_boxes(self, die_at(self, i), time, records);
	return end;
}

static void cha_end_interval(struct counters *counters, uint64_t time, json_t *records)
{
	struct cha_counters *self = CONTAINER_OF(counters, struct cha_counters, counters);

	for (unsigned i = 0; i < self->dies->len;)
		i = append_package(self, i, time, records);

	for (unsigned i = 0; i < self->dies->len; i++) {
		struct die *die = die_at(self, i);

		die->box_count = 0;
		die->elapsed_ns = 0;
		memset(die->counts, 0, sizeof(die->counts));
	}
}

static void cha_destroy(struct counters *counters)
{
	struct cha_counters *self = CONTAINER_OF(counters, struct cha_counters, counters);

	selection_clear(&self->selection);
	g_array_unref(self->dies);
	g_free(self);
}

int cha_counters_new(struct request *request, struct msr_backend *machine,
		     const struct cha_catalog *catalog, struct counters **ret, struct reason *why)
{
	struct cha_counters *self = g_new0(struct cha_counters, 1);
	CLEANUP(counters_free) struct counters *counters = &self->counters;

	*counters = (struct counters){ .add = cha_add,
				       .end_interval = cha_end_interval,
				       .destroy = cha_destroy };
	self->per_box = request->per_box;
	self->wants_all = !request->cpus_named;
	self->dies = g_array_new(FALSE, FALSE, sizeof(struct die));

	int r = selection_init(&self->selection, catalog, request->events, request->metrics, why);
	if (r < 0)
		return r;

	if (request->cpus_named)
		CPUSET_FOREACH(cpu, &request->cpus)
			(void)find_die(self, (uint32_t)msr_fact(machine, cpu, FACT_PACKAGE, 0),
				       (uint32_t)msr_fact(machine, cpu, FACT_DIE, 0), true);

	memcpy(request->setting.events, self->selection.placed, sizeof(self->selection.placed));
	request->events = self->selection.event_names;
	request->metrics = self->selection.metric_names;
	*ret = g_steal_pointer(&counters);
	return 0;
}
