#include "coverage.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/log.h"
#include "base/text.h"

/* More than the protocol has reasons. The last one that fits stands for any further ones. */
#define MAX_REASONS 16U
#define THROTTLED   "throttled"

/* In less CPU time, one sample more or less at the default rate moves the coverage by over 5%. */
#define LITTLE_CPU_TIME_NS (20 * NS_PER_MS)

/* With less of the samples in short bursts, their uneven places move no share by 2 points. */
#define NOTABLE_BURSTS   0.1
#define NOTABLE_BURST_NS (20 * NS_PER_MS) /* less is a handful of samples */

/* The pauses, or the throttling, that had one reason. */
struct pause_sum {
	char reason[32];
	char message[256];
	struct cpuset paused_now, paused_ever;
	bool names_cpus;   /* an import's states don't, and all count as CPU 0's */
	uint64_t since_ns; /* when paused_now last changed */
	uint64_t total_ns; /* for which any CPU was paused */
};

struct coverage_counts {
	double cpu_time_ns, sampled_time_ns, burst_time_ns;
	uint64_t lost, overruns, withheld, squashed;
	char loss_reason[32]; /* of the latest */
};

struct source_coverage {
	struct coverage_counts counts;
	bool awaited; /* it has started, and no coverage record has come since */
	bool unknown; /* one of several joined recordings had none */
	struct cpuset left_out;
	size_t pause_count;
	struct pause_sum *pauses;
};

struct coverage {
	struct time_range range;
	uint64_t latest_ns;
	struct source_coverage sources[SOURCE_COUNT];
};

struct coverage *coverage_new(struct time_range range)
{
	struct coverage *coverage = g_new0(struct coverage, 1);

	coverage->range = range;
	return coverage;
}

struct coverage *coverage_continue(const struct coverage *other, uint64_t now_ns)
{
	struct coverage *coverage = g_memdup2(other, sizeof(*other));

	SOURCE_FOREACH(id) {
		struct source_coverage *source = &coverage->sources[id];

		source->counts = (struct coverage_counts){ 0 };
		source->pauses =
			g_memdup2(source->pauses, source->pause_count * sizeof(*source->pauses));
		for (size_t i = 0; i < source->pause_count; i++) {
			source->pauses[i].paused_ever = (struct cpuset){ 0 };
			source->pauses[i].since_ns = now_ns;
			source->pauses[i].total_ns = 0;
		}
	}
	return coverage;
}

void coverage_free(struct coverage *coverage)
{
	if (!coverage)
		return;
	SOURCE_FOREACH(source)
		g_free(coverage->sources[source].pauses);
	g_free(coverage);
}

static uint64_t overlap_ns(struct time_range range, uint64_t from_ns, uint64_t to_ns)
{
	from_ns = MAX(from_ns, range.from_ns);
	to_ns = MIN(to_ns, range.to_ns);
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

static bool in_range(struct time_range range, uint64_t now_ns)
{
	return now_ns >= range.from_ns && now_ns < range.to_ns;
}

/* A negative number or one that is missing counts as 0. */
static double amount_at(const json_t *record, const char *key)
{
	return CLAMP(json_number_value(json_object_get(record, key)), 0, 0x1p63);
}

static void advance_pause(struct pause_sum *pause, struct time_range range, uint64_t now_ns)
{
	uint64_t elapsed_ns = overlap_ns(range, pause->since_ns, now_ns);

	if (cpuset_count(&pause->paused_now) > 0 && (elapsed_ns > 0 || in_range(range, now_ns))) {
		pause->total_ns += elapsed_ns;
		cpuset_unite(&pause->paused_ever, &pause->paused_now);
	}
	pause->since_ns = MAX(pause->since_ns, now_ns);
}

static struct pause_sum *pause_for(struct source_coverage *source, const char *reason,
				   uint64_t now_ns)
{
	for (size_t i = 0; i < source->pause_count; i++)
		if (strcmp(source->pauses[i].reason, reason) == 0 || i == MAX_REASONS - 1)
			return &source->pauses[i];
	source->pauses = g_renew(struct pause_sum, source->pauses, source->pause_count + 1);

	struct pause_sum *pause = &source->pauses[source->pause_count++];
	*pause = (struct pause_sum){ .since_ns = now_ns };
	(void)g_strlcpy(pause->reason, reason, sizeof(pause->reason));
	return pause;
}

/* A state holds until the next one of the same CPU. */
static void add_state(struct source_coverage *source, const json_t *record, struct time_range range,
		      uint64_t now_ns)
{
	const char *reason = json_text_at(record, "reason", "");
	unsigned cpu = (unsigned)MIN(json_count_at(record, "cpu"), MAX_CPUS - 1);

	for (size_t i = 0; i < source->pause_count; i++) {
		advance_pause(&source->pauses[i], range, now_ns);
		cpuset_remove(&source->pauses[i].paused_now, cpu);
	}
	if (strcmp(json_text_at(record, "state", ""), "paused") != 0 &&
	    strcmp(reason, THROTTLED) != 0)
		return;

	struct pause_sum *pause = pause_for(source, reason, now_ns);
	cpuset_add(&pause->paused_now, cpu);
	pause->names_cpus = json_object_get(record, "cpu");
	(void)g_strlcpy(pause->message, json_text_at(record, "message", ""),
			sizeof(pause->message));
}

static void end_stream(struct source_coverage *source, struct time_range range, uint64_t now_ns)
{
	for (size_t i = 0; i < source->pause_count; i++) {
		advance_pause(&source->pauses[i], range, now_ns);
		source->pauses[i].paused_now = (struct cpuset){ 0 };
	}
	source->unknown |= source->awaited;
	source->awaited = false;
}

static void add_start(struct source_coverage *source, const json_t *record, struct time_range range,
		      uint64_t now_ns)
{
	const json_t *left_out = json_object_get(record, "cpus_left_out");

	end_stream(source, range, now_ns); /* the one before may have been cut short */
	source->awaited = true;
	for (size_t i = 0; i < json_array_size(left_out); i++) {
		json_int_t cpu = json_integer_value(json_array_get(left_out, i));

		cpuset_add(&source->left_out, (unsigned)CLAMP(cpu, 0, MAX_CPUS - 1));
	}
}

static void add_end(struct source_coverage *source, const json_t *record, struct time_range range,
		    uint64_t now_ns)
{
	end_stream(source, range, now_ns);
	source->counts.overruns += (uint64_t)amount_at(record, "overruns");
	source->counts.withheld += (uint64_t)amount_at(record, "withheld");
	source->counts.squashed += (uint64_t)amount_at(record, "squashed");
}

/* An interval that lies partly in the range counts in proportion. */
static void add_interval(struct source_coverage *source, const json_t *record,
			 struct time_range range, uint64_t now_ns)
{
	uint64_t length_ns = MIN((uint64_t)amount_at(record, "interval_ns"), now_ns);
	double part = in_range(range, now_ns);

	if (length_ns > 0)
		part = (double)overlap_ns(range, now_ns - length_ns, now_ns) / (double)length_ns;
	source->counts.cpu_time_ns += part * amount_at(record, "cpu_time");
	source->counts.sampled_time_ns += part * amount_at(record, "sampled_time");
	source->counts.burst_time_ns += part * amount_at(record, "burst_time");
	source->awaited = false;
}

static void add_loss(struct source_coverage *source, const json_t *record)
{
	source->counts.lost += (uint64_t)amount_at(record, "count");
	(void)g_strlcpy(source->counts.loss_reason, json_text_at(record, "reason", ""),
			sizeof(source->counts.loss_reason));
}

void coverage_add_record(struct coverage *coverage, const char *type, const json_t *record,
			 uint64_t now_ns)
{
	const char *name = json_text_at(record, "source", NULL);
	int id = name ? parse_name(name, source_names, SOURCE_COUNT) : -1;

	if (id < 0)
		return;

	struct source_coverage *source = &coverage->sources[id];
	coverage->latest_ns = MAX(coverage->latest_ns, now_ns);
	if (strcmp(type, "start") == 0)
		add_start(source, record, coverage->range, now_ns);
	else if (strcmp(type, "state") == 0)
		add_state(source, record, coverage->range, now_ns);
	else if (strcmp(type, "coverage") == 0)
		add_interval(source, record, coverage->range, now_ns);
	else if (strcmp(type, "lost") == 0 && in_range(coverage->range, now_ns))
		add_loss(source, record);
	else if (strcmp(type, "end") == 0)
		add_end(source, record, coverage->range, now_ns);
}

/* The daemon writes "type" first, so a sample or a map is passed over without being parsed. */
void coverage_add_line(struct coverage *coverage, const char *line, size_t length)
{
	static const char *const types[] = { "start", "state", "coverage", "lost", "end" };
	size_t at = strlen("{\"type\":\"");

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		size_t size = strlen(types[i]);

		if (length <= at + size || line[at + size] != '"' ||
		    memcmp(line + at, types[i], size) != 0)
			continue;

		json_auto_t *record = json_loadb(line, length, 0, NULL);
		coverage_add_record(coverage, types[i], record, json_count_at(record, "time"));
	}
}

double coverage_share(const struct coverage *coverage, enum source_id source)
{
	const struct coverage_counts *counts = &coverage->sources[source].counts;

	if (coverage->sources[source].unknown || counts->cpu_time_ns == 0)
		return -1;
	return MIN(1, counts->sampled_time_ns / counts->cpu_time_ns);
}

double coverage_percent(double share)
{
	return 100 * (share < GOOD_COVERAGE ? MIN(share, GOOD_COVERAGE - 0.001) : share);
}

uint64_t coverage_lost(const struct coverage *coverage, enum source_id source)
{
	return coverage->sources[source].counts.lost;
}

G_GNUC_PRINTF(2, 3) static void add_note(json_t *notes, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *note = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	json_array_append_new(notes, json_text(note));
}

static char *name_cpus(const struct cpuset *cpus)
{
	g_autofree char *list = cpuset_format(cpus);

	return g_strdup_printf("CPU%s %s", cpuset_count(cpus) == 1 ? "" : "s", list);
}

static void note_pause(json_t *notes, struct pause_sum pause, struct time_range range,
		       uint64_t now_ns)
{
	advance_pause(&pause, range, now_ns);
	if (cpuset_count(&pause.paused_ever) == 0)
		return;

	g_autofree char *cpus = pause.names_cpus ? name_cpus(&pause.paused_ever) : NULL;
	bool throttled = strcmp(pause.reason, THROTTLED) == 0;
	const char *cause = *pause.message ? pause.message : pause.reason;

	add_note(notes, "Sampling was %s for %.2f s%s%s%s%s.", throttled ? THROTTLED : "paused",
		 (double)pause.total_ns / (double)NS_PER_S, cpus ? " on " : "", cpus ? cpus : "",
		 *cause ? ": " : "", cause);
}

static const char *plural(uint64_t count, const char *one, const char *several)
{
	return count == 1 ? one : several;
}

static void note_counts(json_t *notes, const struct coverage_counts *counts, const char *source)
{
	if (counts->lost)
		add_note(notes, "%" PRIu64 " %s %s lost while recording%s%s.", counts->lost, source,
			 plural(counts->lost, "sample was", "samples were"),
			 *counts->loss_reason ? ": " : "", counts->loss_reason);
	if (counts->overruns)
		add_note(notes,
			 "%" PRIu64
			 " %s too late (overruns), so a part of the time could not be sampled.",
			 counts->overruns, plural(counts->overruns, "poll came", "polls came"));
	if (counts->withheld)
		add_note(notes,
			 "%" PRIu64 " %s withheld: only root and the group ibsd-admin may see all.",
			 counts->withheld, plural(counts->withheld, "sample was", "samples were"));
	if (counts->squashed)
		add_note(notes,
			 "%" PRIu64
			 " tagged %s squashed before retiring and gave no sample, so the time "
			 "on mispredicted paths is missing.",
			 counts->squashed, plural(counts->squashed, "op was", "ops were"));
}

static void note_low_coverage(json_t *notes, double share, double cpu_time_ns)
{
	if (cpu_time_ns < (double)LITTLE_CPU_TIME_NS)
		add_note(notes,
			 "There was only %.1f ms of CPU time to sample, and coverage is %.1f%% of "
			 "it. Give the program more work, or record for longer.",
			 cpu_time_ns / (double)NS_PER_MS, coverage_percent(share));
	else
		add_note(notes,
			 "Coverage is only %.1f%% of the %.2f s of CPU time that was asked for, so "
			 "shares may be skewed.",
			 coverage_percent(share), cpu_time_ns / (double)NS_PER_S);
}

static void note_bursts(json_t *notes, const struct coverage_counts *counts)
{
	double all_ns = MAX(counts->sampled_time_ns, counts->burst_time_ns);

	if (counts->burst_time_ns >= MAX(NOTABLE_BURSTS * all_ns, (double)NOTABLE_BURST_NS))
		add_note(notes,
			 "%.0f%% of the samples are of threads that run for only microseconds at a "
			 "time. A timer hits such runs unevenly, so shares within those threads "
			 "can be wrong by 20 points. Where the CPU has a PMU, use --source cycles.",
			 100 * counts->burst_time_ns / all_ns);
}

json_t *coverage_notes(const struct coverage *coverage, enum source_id source, uint64_t now_ns)
{
	const struct source_coverage *sums = &coverage->sources[source];
	double share = coverage_share(coverage, source);
	json_t *notes = json_array();

	if (share >= 0 && share < GOOD_COVERAGE)
		note_low_coverage(notes, share, sums->counts.cpu_time_ns);
	for (size_t i = 0; i < sums->pause_count; i++)
		note_pause(notes, sums->pauses[i], coverage->range,
			   MAX(now_ns, coverage->latest_ns));
	if (cpuset_count(&sums->left_out) > 0) {
		g_autofree char *cpus = name_cpus(&sums->left_out);

		add_note(notes, "Sampling left out %s.", cpus);
	}
	note_counts(notes, &sums->counts, source_names[source]);
	note_bursts(notes, &sums->counts);
	return notes;
}

/* Lines on standard error follow the program's name, so they are written as clauses. */
static char *clause_of(const char *sentence)
{
	char *text = text_printable(sentence);

	text[0] = g_ascii_tolower(text[0]);
	text[strlen(text) - 1] = '\0';
	return text;
}

void coverage_log(const struct coverage *coverage, enum source_id source, uint64_t now_ns)
{
	json_auto_t *notes = coverage_notes(coverage, source, now_ns);
	double share = coverage_share(coverage, source);

	if (share >= GOOD_COVERAGE)
		log_line("coverage is %.1f%% of the CPU time that was asked for",
			 coverage_percent(share));
	for (size_t i = 0; i < json_array_size(notes); i++) {
		g_autofree char *clause = clause_of(json_string_value(json_array_get(notes, i)));

		log_warning("%s", clause);
	}
}
