/*
 * Runs the same events on every box of a die.
 *
 * Only controls and filters are ever written. The counters run free and are subtracted at their
 * width, because a box's reset bits and the global freeze would reach other tools' counts, and the
 * bit that freezes a Skylake box erases the events of a Sapphire Rapids one.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "registers.h"

/* The counter of box 0 that is borrowed to see the clock run: the one that perf takes last. */
#define TEST_COUNTER  (CHA_COUNTERS - 1)
#define CLOCK_TEST_NS (10 * NS_PER_US)

struct cha_state {
	const struct cha_layout *layout;
	unsigned box_count;
	uint32_t package, die;

	/* What we program; a filter that no event obeys is left alone. */
	bool uses_filter[CHA_FILTERS];
	uint64_t filters[CHA_FILTERS];
	uint64_t test_control_found;

	struct reason frozen; /* why the last check found it frozen */
	uint64_t read_ns;
	uint64_t counts[MAX_UNIT_BOXES][CHA_COUNTERS];
};

/* A control counts if any of these is set. */
static uint64_t counting_bits(const struct cha_layout *layout)
{
	return layout->enable ? layout->enable : UINT64_MAX;
}

/* Other units lie behind the last box, so the end can't be found by waiting for a fault. */
static int count_boxes(struct unit *unit, const struct cha_generation *generation,
		       struct reason *why)
{
	uint64_t value = 0;

	int r = unit_read(unit, generation->box_count_reg, &value);
	if (r < 0 && r != -EIO)
		return unit_explain(unit, r, why);

	/* The register reads 0 on the large Emerald Rapids die. */
	uint64_t count = value & generation->box_count_field;
	if (count == 0 || count > generation->most_boxes)
		count = msr_fact(unit->backend, unit->cpu, FACT_CHA_BOXES, 0);
	if (count == 0 || count > generation->most_boxes)
		return refuse(why, -EOPNOTSUPP,
			      "neither MSR 0x%x, sysfs nor PCI tells how many CHA boxes this %s "
			      "has; try: modprobe intel-uncore",
			      generation->box_count_reg, generation->name);
	return (int)count;
}

static int cha_probe(struct unit *unit, struct reason *why)
{
	struct cha_state *state = unit->state;
	const struct cha_generation *generation = cha_generation_of(unit->info, why);

	if (!generation)
		return -EOPNOTSUPP;
	if (unit->info->hypervisor)
		return refuse(why, -EOPNOTSUPP,
			      "this is a virtual machine, and the CHA counters belong to its host");

	int count = count_boxes(unit, generation, why);
	if (count < 0)
		return count;

	state->layout = generation->layout;
	state->box_count = (unsigned)count;
	state->package = (uint32_t)msr_fact(unit->backend, unit->cpu, FACT_PACKAGE, 0);
	state->die = (uint32_t)msr_fact(unit->backend, unit->cpu, FACT_DIE, 0);
	return 0;
}

static int cha_check(const struct cpu_info *info, struct setting *setting, struct reason *why)
{
	const struct cha_generation *generation = cha_generation_of(info, why);

	if (!generation)
		return -EOPNOTSUPP;

	const struct cha_layout *layout = generation->layout;
	for (unsigned i = 0; i < MAX_SETTING_EVENTS; i++) {
		const struct counter_event *event = &setting->events[i];

		if (event->control &&
		    (i >= CHA_COUNTERS ||
		     (event->control & ~cha_config_bits(layout)) != layout->enable ||
		     (event->filter & ~(layout->tid | layout->selectors))))
			return refuse(why, -EINVAL,
				      "%s has no CHA event 0x%" PRIx64 " with filter 0x%" PRIx64,
				      generation->name, event->control, event->filter);
	}
	return 0;
}

static void merge_filters(struct unit *unit)
{
	struct cha_state *state = unit->state;
	uint64_t value = 0;
	uint64_t mask = 0;

	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		value |= unit->setting.events[i].filter;
		mask |= unit->setting.events[i].filter_mask;
	}
	for (unsigned i = 0; i < CHA_FILTERS; i++) {
		state->filters[i] = (uint32_t)(value >> (32 * i));
		state->uses_filter[i] =
			i < state->layout->filter_count && (uint32_t)(mask >> (32 * i)) != 0;
	}
}

static uint64_t clockticks_control(const struct cha_layout *layout)
{
	return layout->clockticks | layout->enable;
}

static struct undo_step restoring(uint32_t reg, uint64_t ours, uint64_t found)
{
	return (struct undo_step){ .test_reg = reg,
				   .test_mask = UINT64_MAX,
				   .test_value = ours,
				   .reg = reg,
				   .mask = UINT64_MAX,
				   .value = found };
}

static int check_thawed(struct unit *unit, unsigned box, struct reason *why)
{
	const struct cha_state *state = unit->state;
	uint32_t reg = state->layout->box_base(box);
	uint64_t value;

	int r = unit_read(unit, reg, &value);
	if (r < 0)
		return unit_explain(unit, r, why);
	if (value & state->layout->frozen)
		return refuse(
			why, -EBUSY,
			"another tool has frozen CHA box %u of package %u (MSR 0x%x is 0x%" PRIx64
			"); if it has ended, run: wrmsr -p %u 0x%x 0",
			box, state->package, reg, value, unit->cpu, reg);
	return 0;
}

/* -EBUSY if the box is counting or frozen. */
static int check_free(struct unit *unit, unsigned box, uint64_t found[CHA_COUNTERS],
		      struct reason *why)
{
	const struct cha_state *state = unit->state;

	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		uint32_t reg = cha_control_reg(state->layout, box, i);

		int r = unit_read(unit, reg, &found[i]);
		if (r < 0)
			return unit_explain(unit, r, why);
		if (found[i] & counting_bits(state->layout))
			return refuse(
				why, -EBUSY,
				"another tool, such as perf, pcm or likwid, is using CHA box %u "
				"of package %u (MSR 0x%x is 0x%" PRIx64 ")",
				box, state->package, reg, found[i]);
	}
	return check_thawed(unit, box, why);
}

/* Every tool counts clockticks, so those are ours only while our first event stands too. */
static void plan_clock_test(struct unit *unit, uint64_t found, struct undo_plan *plan)
{
	struct cha_state *state = unit->state;
	struct undo_step step = restoring(cha_control_reg(state->layout, 0, TEST_COUNTER),
					  clockticks_control(state->layout), found);

	for (unsigned i = 0; i < TEST_COUNTER && !step.also_mask; i++)
		if (unit->setting.events[i].control) {
			step.also_reg = cha_control_reg(state->layout, 0, i);
			step.also_mask = UINT64_MAX;
			step.also_value = unit->setting.events[i].control;
		}
	state->test_control_found = found;
	undo_plan_add(plan, step);
}

/*
 * A later owner may need the very same filter: on Skylake, perf's miss latency does. It starts at
 * counter 0, so the filter stays if that one counts on after our events have gone.
 */
static int plan_filter(struct unit *unit, unsigned box, unsigned filter, struct undo_plan *plan)
{
	const struct cha_state *state = unit->state;
	uint32_t reg = cha_filter_reg(state->layout, box, filter);
	uint64_t found;

	int r = unit_read(unit, reg, &found);
	if (r < 0 || found == state->filters[filter])
		return r;

	struct undo_step step = restoring(reg, state->filters[filter], found);
	step.also_reg = cha_control_reg(state->layout, box, 0);
	step.also_mask = counting_bits(state->layout);
	undo_plan_add(plan, step);
	return 0;
}

/* The plan takes the events away before their filter. */
static int claim_box(struct unit *unit, unsigned box, struct undo_plan *plan, struct reason *why)
{
	const struct cha_state *state = unit->state;
	uint64_t found[CHA_COUNTERS] = { 0 };

	int r = check_free(unit, box, found, why);
	if (r < 0)
		return r;

	if (box == 0)
		plan_clock_test(unit, found[TEST_COUNTER], plan);
	for (unsigned i = 0; i < CHA_COUNTERS; i++)
		if (unit->setting.events[i].control)
			undo_plan_add(plan, restoring(cha_control_reg(state->layout, box, i),
						      unit->setting.events[i].control, found[i]));
	for (unsigned i = 0; r >= 0 && i < CHA_FILTERS; i++)
		if (state->uses_filter[i])
			r = plan_filter(unit, box, i, plan);
	return r < 0 ? unit_explain(unit, r, why) : 0;
}

static int cha_claim(struct unit *unit, struct undo_plan *plan, struct reason *why)
{
	const struct cha_state *state = unit->state;
	int r = 0;

	unit->busy_cause = NULL;
	merge_filters(unit);
	for (unsigned box = 0; r >= 0 && box < state->box_count; box++)
		r = claim_box(unit, box, plan, why);
	return r;
}

/* Writes @reg, unless the control @tested is now counting something other than @ours. */
static int write_unless_taken(struct unit *unit, uint32_t tested, uint64_t ours, uint32_t reg,
			      uint64_t value)
{
	const struct cha_state *state = unit->state;
	uint64_t found;

	int r = unit_read(unit, tested, &found);
	if (r < 0)
		return r;
	if (found != ours && (found & counting_bits(state->layout)))
		return -EBUSY;
	return unit_write(unit, reg, value);
}

/*
 * The other boxes and the journal have taken milliseconds since the claim, so it looks again. perf
 * takes the first counter first, so that one is tested before a filter is written.
 */
static int program_box(struct unit *unit, unsigned box, struct reason *why)
{
	const struct cha_state *state = unit->state;
	const struct cha_layout *layout = state->layout;
	uint64_t found[CHA_COUNTERS];

	int r = check_free(unit, box, found, why);
	if (r < 0)
		return r;

	for (unsigned i = 0; r >= 0 && i < CHA_FILTERS; i++)
		if (state->uses_filter[i])
			r = write_unless_taken(unit, cha_control_reg(layout, box, 0), 0,
					       cha_filter_reg(layout, box, i), state->filters[i]);
	for (unsigned i = 0; r >= 0 && i < CHA_COUNTERS; i++) {
		uint32_t reg = cha_control_reg(layout, box, i);

		if (unit->setting.events[i].control)
			r = write_unless_taken(unit, reg, 0, reg, unit->setting.events[i].control);
	}
	return r < 0 ? unit_explain(unit, r, why) : 0;
}

/* -EBUSY: the box has another owner. -ENODATA: it has none, but has lost what we programmed. */
static int check_box(struct unit *unit, unsigned box)
{
	struct cha_state *state = unit->state;
	uint64_t value;

	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		uint64_t ours = unit->setting.events[i].control;

		int r = unit_read(unit, cha_control_reg(state->layout, box, i), &value);
		if (r < 0)
			return r;
		if (value != ours && (value & counting_bits(state->layout)))
			return -EBUSY;
		if (value != ours && ours)
			return -ENODATA;
	}

	for (unsigned i = 0; i < CHA_FILTERS; i++) {
		if (!state->uses_filter[i])
			continue;
		int r = unit_read(unit, cha_filter_reg(state->layout, box, i), &value);
		if (r < 0)
			return r;
		if (value != state->filters[i])
			return -EBUSY;
	}

	int r = check_thawed(unit, box, &state->frozen);
	unit->busy_cause = r == -EBUSY ? state->frozen.text : NULL;
	return r;
}

/* A counter that has no event keeps its last value. */
static int read_counters(struct unit *unit, unsigned box, uint64_t ret[CHA_COUNTERS])
{
	const struct cha_state *state = unit->state;
	int r = 0;

	for (unsigned i = 0; r >= 0 && i < CHA_COUNTERS; i++) {
		ret[i] = state->counts[box][i];
		if (unit->setting.events[i].control)
			r = unit_read(unit, cha_counter_reg(state->layout, box, i), &ret[i]);
	}
	return r;
}

/*
 * Reads every counter and then every control, so the counts lie between two checks of ownership:
 * this sweep's and the last one's.
 */
static int sweep(struct unit *unit, struct counter_reading *ret)
{
	struct cha_state *state = unit->state;
	uint64_t now = msr_now_ns(unit->backend, unit->cpu);

	ret->event_count = CHA_COUNTERS;
	for (unsigned box = 0; box < state->box_count; box++) {
		uint64_t counts[CHA_COUNTERS], *deltas = BOX_COUNTS(ret, box);

		int r = read_counters(unit, box, counts);
		if (r < 0)
			return r;
		for (unsigned i = 0; i < CHA_COUNTERS; i++)
			deltas[i] = (counts[i] - state->counts[box][i]) & CHA_COUNTER_BITS;
		memcpy(state->counts[box], counts, sizeof(counts));
	}
	ret->elapsed_ns = now - state->read_ns;
	state->read_ns = now;

	for (unsigned box = 0; box < state->box_count; box++) {
		int r = check_box(unit, box);
		if (r < 0)
			return r;
	}
	return 0;
}

/*
 * The global freeze can't be read on every generation, so count clockticks for a moment. -EBUSY if
 * none come.
 */
static int check_clock_runs(struct unit *unit)
{
	struct cha_state *state = unit->state;
	const struct cha_layout *layout = state->layout;
	uint32_t control = cha_control_reg(layout, 0, TEST_COUNTER);
	uint32_t counter = cha_counter_reg(layout, 0, TEST_COUNTER);
	uint64_t ours = unit->setting.events[TEST_COUNTER].control;
	uint64_t before, after;

	int r = unit_read(unit, counter, &before);
	if (r >= 0)
		r = write_unless_taken(unit, control, ours, control, clockticks_control(layout));
	if (r < 0)
		return r;

	msr_delay(unit->backend, unit->cpu, CLOCK_TEST_NS);
	r = write_unless_taken(unit, control, clockticks_control(layout), control,
			       ours ? ours : state->test_control_found);
	if (r >= 0)
		r = unit_read(unit, counter, &after);
	if (r < 0)
		return r;

	/* The ticks are no part of the next reading. */
	state->counts[0][TEST_COUNTER] += after - before;
	if (after != before)
		return 0;

	unit->busy_cause = state->frozen.text;
	return cha_explain_freeze(cha_generation_of(unit->info, NULL), state->package, unit->cpu,
				  &state->frozen);
}

/*
 * A freeze may have begun at any time since the last sweep, and would make the counts too low. So
 * box 0 is also read a moment before the sweep. Mostly that shows it running, without a write.
 */
static int sweep_unless_frozen(struct unit *unit, struct counter_reading *ret)
{
	const struct cha_state *state = unit->state;
	uint64_t just_before[CHA_COUNTERS];

	int r = read_counters(unit, 0, just_before);
	if (r < 0)
		return r;

	msr_delay(unit->backend, unit->cpu, CLOCK_TEST_NS);
	r = sweep(unit, ret);
	if (r < 0 || memcmp(just_before, state->counts[0], sizeof(just_before)) != 0)
		return r;
	return check_clock_runs(unit);
}

static int cha_start(struct unit *unit, struct reason *why)
{
	const struct cha_state *state = unit->state;
	struct counter_reading baseline;

	for (unsigned box = 0; box < state->box_count; box++) {
		int r = program_box(unit, box, why);
		if (r < 0)
			return r;
	}

	int r = sweep(unit, &baseline);
	if (r == -ENODATA)
		return refuse(why, -EOPNOTSUPP,
			      "the CHA controls of package %u don't keep what is written to them; "
			      "firmware may have locked the uncore",
			      state->package);
	if (r < 0)
		return unit_explain(unit, r, why);

	r = check_clock_runs(unit);
	return r < 0 ? unit_explain(unit, r, why) : 0;
}

static int cha_read(struct unit *unit, bool last UNUSED, struct reading *ret)
{
	const struct cha_state *state = unit->state;

	int r = sweep_unless_frozen(unit, &ret->counters);
	if (r < 0)
		return r == -ENODATA ? -EBUSY : r;

	ret->counters.package = state->package;
	ret->counters.domain = state->die;
	ret->counters.box_count = state->box_count;
	for (unsigned i = 0; i < CHA_COUNTERS; i++)
		ret->counters.events[i] = unit->setting.events[i];
	ret->valid = true;
	return 0;
}

static void describe_reading(const struct unit *unit UNUSED, const struct reading *reading,
			     GString *note)
{
	const struct counter_reading *cha = &reading->counters;
	uint64_t sums[CHA_COUNTERS] = { 0 };

	g_string_append_printf(note,
			       " elapsed=%" PRIu64 " package=%" PRIu32 " die=%" PRIu32
			       " boxes=%" PRIu32 " events=",
			       cha->elapsed_ns, cha->package, cha->domain, cha->box_count);
	for (unsigned i = 0; i < CHA_COUNTERS; i++) {
		g_string_append_printf(note, "%s0x%" PRIx64 ":0x%" PRIx64, i ? "," : "",
				       cha->events[i].control, cha->events[i].filter);
		for (unsigned box = 0; cha->events[i].control && box < cha->box_count; box++)
			sums[i] += BOX_COUNTS(cha, box)[i];
	}
	note_append_list(note, "counts", sums, CHA_COUNTERS);
}

const struct unit_driver cha_driver = {
	.name = "cha",
	.state_size = sizeof(struct cha_state),
	.risk = RISK_WRITE,

	.writable = cha_writable,
	.probe = cha_probe,
	.check = cha_check,
	.reading_size = counter_reading_size,
	.describe = describe_reading,
	.claim = cha_claim,
	.start = cha_start,
	.read = cha_read,
};
