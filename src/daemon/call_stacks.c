#include "call_stacks.h"

#include "base/log.h"
#include "task/lookup.h"
#include "task/owner.h"
#include "unwind/unwind.h"

/* For one file to open or to be read, and for one sample in all. */
#define FILE_PATIENCE_NS   NS_PER_S
#define SAMPLE_PATIENCE_NS (5 * NS_PER_S)

/* Each has up to 32 KiB of a stack. No process gets more places than are left. */
#define MOST_UNSUBMITTED 4096U

/*
 * Waking the helper and the client costs more than unwinding a few stacks. But a young process may
 * soon end and take its files along, so its stacks never wait.
 */
#define GATHER_NS        (500 * NS_PER_MS)
#define MOST_GATHERED    64U
#define YOUNG_PROCESS_NS (10 * NS_PER_S)

/* Counted references: the sample has one, and the list of the unsubmitted another. */
struct pending_stack {
	struct unwind_job *job;
	struct sampled_task task; /* with a reference to its process */
	uint64_t ip;
	uint64_t deadline;
};

static void clear_pending(void *pointer)
{
	struct pending_stack *pending = pointer;

	unwind_job_free(pending->job);
	process_unref(pending->task.process);
}

void pending_stack_free(struct pending_stack *pending)
{
	if (pending)
		g_rc_box_release_full(pending, clear_pending);
}

static void add_code(const struct segment *segment, void *process)
{
	const struct unwind_mapping mapping = {
		.start = segment->start,
		.end = segment->end,
		.offset = segment->offset,
		.path = segment->file->path,
		.inode = segment->file->inode,
	};

	unwind_process_map(process, &mapping);
}

static void update_code(struct unwind_process *process, const struct address_space *space)
{
	/* A fork's generation stays the same when the reading that it shares comes in. */
	uint64_t version = 1 + 2 * space->code_generation + (space->older && space->older->read);

	if (*unwind_process_version(process) == version)
		return;
	*unwind_process_version(process) = version;
	unwind_process_clear(process);
	space_foreach_code(space, add_code, process);
}

/* Asking for the owner reads /proc, which costs more than unwinding a stack. */
static struct unwind_process *process_of(struct unwinder *unwinder, const struct sampled_task *task)
{
	struct unwind_process *known = unwinder_find_process(unwinder, task->process->serial);

	if (known)
		return known;

	uid_t owner = process_owner(task->process, task->tid, task->time);

	return unwinder_process(unwinder, task->process->serial, task->process->pid,
				owner == NO_OWNER ? UNWIND_NO_OWNER : owner);
}

static void submit(struct call_stacks *stacks, const struct pending_stack *pending)
{
	struct unwind_process *process = process_of(stacks->unwinder, &pending->task);

	update_code(process, &pending->task.process->space);
	unwinder_submit(stacks->unwinder, process, pending->job);
}

static bool has_mappings(const struct pending_stack *pending)
{
	return process_request_maps(pending->task.process, pending->ip, pending->task.time);
}

static bool may_wait(const GPtrArray *unsubmitted, const struct process *process)
{
	unsigned own = 0;

	if (unsubmitted->len < MOST_UNSUBMITTED / 2)
		return true;
	for (unsigned i = 0; i < unsubmitted->len; i++)
		own += ((struct pending_stack *)unsubmitted->pdata[i])->task.process == process;
	return unsubmitted->len + own < MOST_UNSUBMITTED;
}

struct pending_stack *call_stacks_request(struct call_stacks *stacks,
					  const struct outgoing_sample *outgoing)
{
	struct pending_stack *pending = g_rc_box_new0(struct pending_stack);

	pending->job = unwind_job_new(&outgoing->sample, outgoing->user);
	if (!outgoing->task.process || !stacks->unwinder)
		return pending;

	pending->task = outgoing->task;
	pending->ip = outgoing->sample.ip.value;
	pending->deadline = monotonic_ns() + SAMPLE_PATIENCE_NS;
	(void)process_ref(pending->task.process);
	if (++stacks->gathered >= MOST_GATHERED ||
	    pending->task.time < pending->task.process->since + YOUNG_PROCESS_NS)
		stacks->due = 0;
	if (!has_mappings(pending) && may_wait(stacks->unsubmitted, pending->task.process))
		g_ptr_array_add(stacks->unsubmitted, g_rc_box_acquire(pending));
	else
		submit(stacks, pending);
	return pending;
}

bool pending_stack_result(const struct pending_stack *pending, struct sample *sample)
{
	unwind_job_result(pending->job, sample);
	return unwind_job_is_done(pending->job) || monotonic_ns() > pending->deadline;
}

void call_stacks_run(struct call_stacks *stacks, bool may_gather)
{
	if (!stacks->unwinder || (may_gather && monotonic_ns() < stacks->due))
		return;
	for (unsigned i = stacks->unsubmitted->len; i-- > 0;) {
		if (!has_mappings(stacks->unsubmitted->pdata[i]))
			continue;
		submit(stacks, stacks->unsubmitted->pdata[i]);
		g_ptr_array_remove_index_fast(stacks->unsubmitted, i);
	}
	unwinder_run(stacks->unwinder);
	stacks->gathered = 0;
	stacks->due = stacks->unsubmitted->len ? 0 : monotonic_ns() + GATHER_NS;

	if (!stacks->problem_logged && unwinder_problem(stacks->unwinder)) {
		log_warning("%s; stacks are truncated", unwinder_problem(stacks->unwinder));
		stacks->problem_logged = true;
	}
}

static int on_answers(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		      void *userdata)
{
	struct call_stacks *stacks = userdata;

	call_stacks_run(stacks, false);
	stacks->on_progress(stacks->userdata);
	return 0;
}

void call_stacks_enable(struct call_stacks *stacks, bool enabled)
{
	if (enabled && !stacks->unwinder) {
		stacks->unwinder = unwinder_new(FILE_PATIENCE_NS);
		stacks->unsubmitted =
			g_ptr_array_new_with_free_func((GDestroyNotify)pending_stack_free);
		stacks->problem_logged = false;
		/* Should this fail, the answers are still found after each drain. */
		(void)sd_event_add_io(stacks->event, &stacks->answers,
				      unwinder_fd(stacks->unwinder), EPOLLIN, on_answers, stacks);
	} else if (!enabled && stacks->unwinder) {
		stacks->answers = sd_event_source_disable_unref(stacks->answers);
		g_ptr_array_unref(stacks->unsubmitted);
		unwinder_free(g_steal_pointer(&stacks->unwinder));
	}
}
