#include "stream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "base/clock.h"

#include "freeze.h"
#include "perf/ring.h"
#include "records.h"

/*
 * A ring holds a second, to outlast a daemon that is kept from running. Where that is more than
 * perf takes, it holds a quarter: a dozen drains' worth, so the loop still needs no wake-up.
 */
#define PERF_RING_BYTES (512U * 1024U)
#define MIN_RING_PAGES  8U
#define MAX_RING_PAGES  1024U

/*
 * The kernel wakes the daemon for every half ring that it writes, which at a low rate with stacks
 * is most of the daemon's cost. Many CPUs share those wake-ups. A few get rings of half a second.
 */
#define STACK_RING_BYTES_IN_ALL (16U * 1024U * 1024U)

#define TYPICAL_SAMPLE_BYTES 128U
#define TYPICAL_STACK_BYTES  (UNWIND_STACK_BYTES + 512U) /* the record has room for all of it */

/* An ordinary user may lock 516 KiB for each CPU beyond RLIMIT_MEMLOCK; other rings need some. */
#define LOCKABLE_BYTES_OF_CPU (256U * 1024U)

#define FORMAT_LOST BIT64(4) /* PERF_FORMAT_LOST, from Linux 6.0 */

/* The values that each event of a sampling group has in the totals, with FORMAT_LOST. */
enum {
	VALUE_COUNTED,
	VALUE_LOST,
	VALUES_OF_EVENT,
};

struct stream {
	struct event_plan *plan;
	GArray *fds; /* int, as plan->events */

	/* Sampling only. The ring owns the descriptors. */
	struct perf_ring *ring;
	size_t ring_bytes;
	struct record_reader reader;
	bool precise, follows_threads;
	bool totals_have_losses;

	/* The totals of each group: as last read, as last passed on, and as last reviewed. */
	struct group_totals *latest, *delivered, *reviewed;
	uint64_t latest_time, delivered_time;
	bool frozen;
};

static size_t least_ring_pages(const struct event_plan *plan)
{
	return plan->setting.call_graph ? 4 * UNWIND_STACK_BYTES / (size_t)getpagesize()
					: MIN_RING_PAGES;
}

/* Without privilege, the first CPUs must not take the locked memory that the others need. */
static size_t most_ring_pages(bool is_privileged)
{
	struct rlimit locked;

	if (is_privileged || getrlimit(RLIMIT_MEMLOCK, &locked) < 0 ||
	    locked.rlim_cur == RLIM_INFINITY)
		return MAX_RING_PAGES;
	return MIN(MAX_RING_PAGES,
		   (locked.rlim_cur / (size_t)get_nprocs() + LOCKABLE_BYTES_OF_CPU) /
			   (size_t)getpagesize());
}

static size_t ring_pages_for(const struct event_plan *plan, bool is_privileged)
{
	uint64_t sample_bytes = TYPICAL_SAMPLE_BYTES +
				(plan->setting.call_graph ? TYPICAL_STACK_BYTES : 0) +
				source_of(plan->source)->perf->sample_bytes;
	uint64_t second = plan->samples_per_second * sample_bytes;
	uint64_t bytes = MAX(MIN(second, PERF_RING_BYTES), second / 4);
	size_t pages = least_ring_pages(plan), most = most_ring_pages(is_privileged);

	if (plan->setting.call_graph) {
		uint64_t share = STACK_RING_BYTES_IN_ALL / (unsigned)get_nprocs();

		bytes = MAX(bytes, MIN(second / 2, share));
	}
	while (2 * pages <= most && pages * (size_t)getpagesize() < bytes)
		pages *= 2;
	return pages;
}

static int open_members(struct stream *stream)
{
	const struct event_plan *plan = stream->plan;
	int r = 0;

	if (plan->group_size > 1)
		stream->reader.members =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (unsigned i = 1; r == 0 && i < plan->group_size; i++) {
		r = perf_ring_add_member(stream->ring, &plan->events[i], stream->reader.members);
		stream->precise = plan->events[i].precise_ip > 1;
	}
	return r;
}

/* Only a user who may sample the kernel may ask for physical addresses. */
static void leave_out_physical_addresses(struct event_plan *plan)
{
	for (unsigned i = 0; i < plan->group_size; i++)
		plan->events[i].sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
}

/* The ring tells of a loss only with the next sample, so the last loss needs FORMAT_LOST. */
static int open_ring(struct stream *stream, const GArray *threads)
{
	struct perf_event_attr attr = *stream->plan->events;
	size_t pages = ring_pages_for(stream->plan, !threads || stream->plan->cpu == ANY_CPU);
	int r;

	attr.read_format |= FORMAT_LOST;
	attr.sample_type |= PERF_SAMPLE_CGROUP;
	while ((r = perf_ring_open(&attr, stream->plan->cpu, threads, pages, &stream->ring)) < 0) {
		if (r == -EINVAL && attr.read_format & FORMAT_LOST)
			attr.read_format &= ~FORMAT_LOST;
		else if (r == -EINVAL &&
			 attr.sample_type & PERF_SAMPLE_CGROUP) /* before Linux 5.7 */
			attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
		else if (r == -ENOBUFS && pages > least_ring_pages(stream->plan))
			pages /= 2;
		else if ((r == -EOPNOTSUPP || r == -EINVAL) && stream->plan->may_skid &&
			 attr.precise_ip)
			attr.precise_ip--;
		else
			return r;
	}
	for (unsigned i = 0; i < stream->plan->group_size; i++)
		stream->plan->events[i].sample_type |= attr.sample_type & PERF_SAMPLE_CGROUP;
	stream->precise = attr.precise_ip > 1;
	stream->follows_threads = threads;

	int fd = perf_ring_fd(stream->ring);

	g_array_append_val(stream->fds, fd);
	stream->ring_bytes = pages * (size_t)getpagesize();
	stream->reader = (struct record_reader){ .plan = stream->plan, .weight_scale = 1 };
	stream->totals_have_losses = attr.read_format & FORMAT_LOST;
	return open_members(stream);
}

static int leader_of(const struct stream *stream, unsigned group)
{
	return g_array_index(stream->fds, int, group * stream->plan->group_size);
}

static int open_groups(struct stream *stream)
{
	const struct event_plan *plan = stream->plan;

	for (unsigned i = 0; i < plan->group_count * plan->group_size; i++) {
		int leader = i % plan->group_size ? leader_of(stream, i / plan->group_size) : -1;
		int fd = perf_open(&plan->events[i], -1, (int)plan->cpu, leader);

		if (fd < 0)
			return fd;
		g_array_append_val(stream->fds, fd);
	}
	return 0;
}

/* Describes the kernel's refusal, and turns it into one of the protocol's codes. */
static int explain(int error, const char *what, struct reason *why)
{
	if (error == -EINVAL || error == -ENOENT)
		error = -EOPNOTSUPP;
	return perf_explain(error == -EPERM ? -EACCES : error, what, why);
}

int stream_open(const struct perf_host *host, enum source_id source, unsigned cpu,
		const struct setting *setting, struct stream **ret, struct reason *why)
{
	CLEANUP(stream_free) struct stream *stream = g_new0(struct stream, 1);

	stream->fds = g_array_new(false, false, sizeof(int));

	int r = plan_new(host, source, cpu, setting, &stream->plan, why);

	if (r < 0)
		return r;
	if (host->threads && !perf_may_sample_kernel())
		leave_out_physical_addresses(stream->plan);
	r = source_counts(source) ? open_groups(stream) : open_ring(stream, host->threads);
	if (r < 0)
		return explain(r, source_of(source)->perf->event_name, why);

	stream->latest = g_new0(struct group_totals, stream->plan->group_count);
	stream->delivered = g_new0(struct group_totals, stream->plan->group_count);
	stream->reviewed = g_new0(struct group_totals, stream->plan->group_count);
	*ret = g_steal_pointer(&stream);
	return 0;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	for (unsigned i = stream->fds->len; i > 0 && !stream->ring; i--)
		(void)close(g_array_index(stream->fds, int, i - 1));
	perf_ring_free(stream->ring);
	g_clear_pointer(&stream->reader.members, g_hash_table_unref);
	g_array_unref(stream->fds);
	plan_free(stream->plan);
	g_free(stream->latest);
	g_free(stream->delivered);
	g_free(stream->reviewed);
	g_free(stream);
}

bool stream_serves(const struct stream *stream, const struct setting *setting)
{
	const struct setting *has = &stream->plan->setting;

	if (stream->ring && (has->rate < setting->rate || has->call_graph < setting->call_graph))
		return false;
	return setting_programs_alike(has, setting);
}

const struct setting *stream_setting(const struct stream *stream)
{
	return &stream->plan->setting;
}

static void command_leaders(const struct stream *stream, unsigned long request)
{
	for (unsigned group = 0; group < stream->plan->group_count; group++)
		(void)ioctl(leader_of(stream, group), request, 0);
}

void stream_start(struct stream *stream, int wake_fd)
{
	/* Edge-triggered, as the event of a thread that has exited stays readable. */
	struct epoll_event half_full = { .events = EPOLLIN | EPOLLET };

	if (stream->ring && stream->plan->setting.call_graph)
		(void)epoll_ctl(wake_fd, EPOLL_CTL_ADD, perf_ring_fd(stream->ring), &half_full);
	stream->latest_time = stream->delivered_time = monotonic_ns();
	command_leaders(stream, PERF_EVENT_IOC_ENABLE);
}

void stream_flush(struct stream *stream)
{
	for (unsigned group = 0; group < stream->plan->group_count; group++) {
		struct group_totals totals = { 0 };

		/*
		 * After a failure enabled_ns stands still, which stream_review() takes for an
		 * offline CPU.
		 */
		if (read(leader_of(stream, group), &totals, sizeof(totals)) > 0)
			stream->latest[group] = totals;
	}
	stream->latest_time = monotonic_ns();
}

void stream_stop(struct stream *stream)
{
	command_leaders(stream, PERF_EVENT_IOC_DISABLE);
	stream_flush(stream);
}

static void copy_latest(const struct stream *stream, struct group_totals *ret)
{
	memcpy(ret, stream->latest, stream->plan->group_count * sizeof(*ret));
}

static uint64_t total_lost(const struct stream *stream)
{
	uint64_t lost = 0;

	for (unsigned i = 0; stream->totals_have_losses && i < stream->plan->group_size; i++)
		lost += stream->latest->values[i * VALUES_OF_EVENT + VALUE_LOST];
	return lost;
}

static void drain_ring(struct stream *stream, snapshot_sink sink, void *userdata)
{
	const struct perf_event_header *record;
	size_t taken = 0;

	/* Stop after the ring's size, or a fast writer could keep us here for ever. */
	for (; taken <= stream->ring_bytes && (record = perf_ring_next(stream->ring));
	     taken += record->size)
		records_take(&stream->reader, record, sink, userdata);
	stream->reader.ring_has_filled |= taken > stream->ring_bytes / 2;

	if (stream->delivered_time == stream->latest_time)
		return;
	records_take_totals(&stream->reader, stream->latest->values[VALUE_COUNTED],
			    total_lost(stream), stream->latest_time, sink, userdata);
	stream->delivered_time = stream->latest_time;
}

static bool all_groups_ran(const struct event_plan *plan, const struct group_totals *before,
			   const struct group_totals *after)
{
	for (unsigned group = 0; group < plan->group_count; group++)
		if (after[group].running_ns <= before[group].running_ns)
			return false;
	return true;
}

/* Whether any count has grown since the last flush. */
static bool is_counting(const struct stream *stream)
{
	for (unsigned group = 0; group < stream->plan->group_count; group++) {
		struct group_totals now = { 0 };

		if (read(leader_of(stream, group), &now, sizeof(now)) > 0 &&
		    memcmp(now.values, stream->latest[group].values, sizeof(now.values)) != 0)
			return true;
	}
	return false;
}

/* If a group never ran, its counts are unknown and not zero: that time joins the next reading. */
static void drain_counts(struct stream *stream, snapshot_sink sink, void *userdata)
{
	const struct event_plan *plan = stream->plan;

	if (!all_groups_ran(plan, stream->delivered, stream->latest))
		return;

	struct snapshot snapshot = {
		.kind = SNAPSHOT_READING,
		.source = plan->source,
		.cpu = plan->cpu,
		.armed = stream->delivered_time,
		.time = stream->latest_time,
		.rate = plan->setting.rate,
	};

	snapshot.reading.valid =
		plan_read_counts(plan, source_of(plan->source)->perf, stream->delivered,
				 stream->latest, &snapshot.reading.counters);
	copy_latest(stream, stream->delivered);
	stream->delivered_time = stream->latest_time;

	/* The readings in which a freeze begins and ends are short of an unknown part. */
	bool was_frozen = stream->frozen;
	stream->frozen = plan->clock.size && !is_counting(stream) && uncore_is_frozen(plan);
	if (!stream->frozen && !was_frozen)
		sink(&snapshot, userdata);
}

void stream_drain(struct stream *stream, snapshot_sink sink, void *userdata)
{
	if (stream->ring)
		drain_ring(stream, sink, userdata);
	else
		drain_counts(stream, sink, userdata);
}

bool stream_has_ended(const struct stream *stream)
{
	struct pollfd hung_up = { .fd = leader_of(stream, 0) };

	return poll(&hung_up, 1, 0) > 0;
}

enum unit_condition stream_review(struct stream *stream)
{
	stream_flush(stream);

	uint64_t enabled = stream->latest->enabled_ns - stream->reviewed->enabled_ns;
	uint64_t running = stream->latest->running_ns - stream->reviewed->running_ns;
	bool all_ran = all_groups_ran(stream->plan, stream->reviewed, stream->latest);
	bool throttled = stream->reader.throttled;

	copy_latest(stream, stream->reviewed);
	stream->reader.throttled = false;

	/* A task's event has time only while the task runs. */
	if (stream->follows_threads && !running)
		return CONDITION_RUNNING;
	/* The kernel detaches the events of a CPU that goes offline, and never puts them back. */
	if (!enabled)
		return CONDITION_OFFLINE;
	if (!all_ran || stream->frozen)
		return CONDITION_OTHER_OWNER;
	/* A task's event is also enabled while the task is on other CPUs, which have their own. */
	if (!stream->follows_threads)
		stream->reader.weight_scale = (double)enabled / (double)running;
	return throttled ? CONDITION_THROTTLED : CONDITION_RUNNING;
}

const char *stream_why_useless(const struct stream *stream)
{
	return records_why_useless(&stream->reader);
}

const char *stream_why_frozen(const struct stream *stream)
{
	return stream->frozen ? stream->plan->frozen.text : NULL;
}

bool stream_is_throttled(const struct stream *stream)
{
	return stream->reader.throttled;
}

bool stream_is_precise(const struct stream *stream)
{
	return stream->precise;
}
