/*
 * Usage: pipeline SAMPLES CPU OTHER_CPU [FILE]
 *
 * From latched registers to a client that reads, with the daemon and the client on one CPU. The
 * registers are a simulated Zen 4's. Their windows and instruction pointers are real: the timer
 * took them from a shell on the other CPU, so each sample is attributed through the real switch
 * log.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "bench.h"
#include "daemon/client.h"
#include "msr/host.h"
#include "sampler/poll/ring.h"
#include "sampler/poller.h"
#include "sim/sim.h"
#include "sim/timer.h"

#define STOCK      256U /* about what a drain finds at 16 kHz */
#define STOCK_RATE 2000U
#define BIG_READ   65536 /* more than the records ahead of the first sample */

struct feeder {
	struct provider provider;
	struct ring *ring;
	unsigned cpu;
	GArray *stock; /* struct snapshot */
	bool feeding;
};

static void keep_sample(const struct snapshot *snapshot, void *userdata)
{
	struct snapshot copy = { 0 };

	if (snapshot->kind != SNAPSHOT_READING || !snapshot->reading.valid ||
	    is_kernel_address(snapshot->reading.ibs.value[RAW_OP_RIP]))
		return;
	memcpy(&copy, snapshot, offsetof(struct snapshot, reading.ibs) + sizeof(copy.reading.ibs));
	g_array_append_val((GArray *)userdata, copy);
}

static GArray *take_samples(struct msr_backend *backend, unsigned cpu, struct cpu_info *ret_info)
{
	CLEANUP(provider_free) struct provider *provider = NULL;
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct snapshot));
	struct demand demand = { .cpus_named = true, .setting.rate = STOCK_RATE };
	struct reason why;

	cpuset_add(&demand.cpus, cpu);
	need(poller_provider_new(backend, NULL, &provider, &why), &why);
	need(provider->ops->start(provider, &demand, &why), &why);
	while (samples->len < 2 * STOCK) {
		g_usleep(10000);
		provider->ops->drain(provider, keep_sample, samples);
	}
	provider->ops->stop(provider, &demand);
	*ret_info = provider->info;
	/* The first may be from before the shell's exec. */
	return g_array_remove_range(samples, 0, samples->len - STOCK);
}

static pid_t start_shell(unsigned cpu)
{
	pid_t pid = fork();

	if (pid == 0) {
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		need(pin_to_cpu(cpu), NULL);
		execl("/bin/sh", "sh", "-c", "while :; do :; done", NULL);
		_exit(EXIT_FAILURE);
	}
	return pid;
}

static pid_t shell;

/* By now the hub has started the switch log. */
static int feeder_start(struct provider *provider, struct demand *demand, struct reason *why)
{
	struct feeder *feeder = CONTAINER_OF(provider, struct feeder, provider);
	struct msr_backend *sim;

	need(sim_open("zen4,cpus=1", &sim, why), why);
	feeder->stock = take_samples(timer_backend_new(), feeder->cpu, &provider->info);
	(void)kill(shell, SIGSTOP);

	g_autoptr(GArray) simulated = take_samples(sim, 0, &provider->info);
	for (unsigned i = 0; i < STOCK; i++) {
		struct snapshot *snapshot = &g_array_index(feeder->stock, struct snapshot, i);
		uint64_t ip = snapshot->reading.ibs.value[RAW_OP_RIP];

		snapshot->reading.ibs = g_array_index(simulated, struct snapshot, i).reading.ibs;
		ibs_registers_set(&snapshot->reading.ibs, RAW_OP_RIP, ip);
		snapshot->knowledge = TASK_UNKNOWN;
		snapshot->rate = demand->setting.rate;
	}
	demand->unit = "cycles";
	return 0;
}

static void feeder_drain(struct provider *provider, snapshot_sink sink, void *userdata)
{
	struct feeder *feeder = CONTAINER_OF(provider, struct feeder, provider);

	for (unsigned i = 0; feeder->feeding && i < STOCK; i++)
		(void)ring_push(feeder->ring, &g_array_index(feeder->stock, struct snapshot, i));
	feeder->feeding = false;
	ring_drain(feeder->ring, sink, userdata);
}

static int feeder_probe(struct provider *provider UNUSED, enum source_id source, struct reason *why)
{
	return source == SOURCE_IBS_OP ? 0 : refuse(why, -EOPNOTSUPP, "not in this benchmark");
}

static void feeder_stop(struct provider *provider UNUSED, const struct demand *demand UNUSED)
{
}

static int feeder_tend(struct provider *provider UNUSED, struct reason *why UNUSED)
{
	return 0;
}

static const struct provider_ops feeder_ops = {
	.probe = feeder_probe,
	.start = feeder_start,
	.flush = feeder_stop,
	.stop = feeder_stop,
	.drain = feeder_drain,
	.tend = feeder_tend,
};

/* Finds every line's end, as any client must, and fails unless all came attributed. */
static int read_lines(int fd, uint64_t count, const char *path)
{
	static char text[256 * 1024];
	FILE *copy = path ? fopen(path, "we") : NULL;
	uint64_t lines = 0;

	dprintf(fd, "{\"method\":\"subscribe\",\"parameters\":{\"count\":%lu}}\n", count);
	(void)shutdown(fd, SHUT_WR);
	for (ssize_t size; (size = read(fd, text, sizeof(text))) > 0;) {
		for (const char *at = text; (at = memchr(at, '\n', (size_t)(text + size - at)));
		     at++)
			lines++;
		if (size > BIG_READ &&
		    !memmem(text, (size_t)size, "\"attribution\"", strlen("\"attribution\"")))
			need(-EIO,
			     &(struct reason){ "the switch log overflowed; is the machine idle?" });
		if (copy)
			(void)fwrite(text, 1, (size_t)size, copy);
	}
	return lines < count || (copy && fclose(copy) != 0);
}

static json_t *serve(struct server *server, struct feeder *feeder)
{
	sd_event *event = server->hub.event;

	while (LIST_EMPTY(&server->hub.subscriptions) && !LIST_EMPTY(&server->clients))
		need(sd_event_run(event, UINT64_MAX), NULL);

	uint64_t began = monotonic_ns(), used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	while (!LIST_EMPTY(&server->clients)) {
		feeder->feeding = !LIST_FIRST(&server->clients)->socket_full &&
				  !LIST_EMPTY(&server->hub.subscriptions);
		if (feeder->feeding)
			(void)eventfd_write(feeder->provider.wake_fd, 1);
		need(sd_event_run(event, UINT64_MAX), NULL);
	}
	return json_pack("{so so}", "wall_ns", json_count(monotonic_ns() - began), "daemon_ns",
			 json_count(clock_ns(CLOCK_THREAD_CPUTIME_ID) - used));
}

int main(int argc, char **argv)
{
	struct feeder feeder = { .ring = ring_new() };
	struct providers providers = { { &feeder.provider }, 1, 1 };
	struct server server;
	struct reason why;
	sd_event *event;
	int pair[2], status;

	need(argc < 4 ? -EINVAL : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), NULL);
	feeder.cpu = (unsigned)strtoul(argv[3], NULL, 10);
	shell = start_shell(feeder.cpu);
	need(pin_to_cpu((unsigned)strtoul(argv[2], NULL, 10)), NULL);

	pid_t reader = fork();
	(void)close(pair[reader != 0]);
	if (reader == 0)
		_exit(read_lines(pair[1], strtoull(argv[1], NULL, 10), argv[4]));

	feeder.provider = (struct provider){ &feeder_ops,      "bench",
					     ORIGIN_SIMULATED, eventfd(0, EFD_NONBLOCK),
					     msr_host_new(""), { 0 } };
	need(sd_event_new(&event), NULL);
	need(server_init(&server, event, "bench", &providers, NULL, &why), &why);
	server_admit(&server, pair[0]);

	json_t *result = serve(&server, &feeder);
	(void)kill(shell, SIGKILL);
	(void)waitpid(reader, &status, 0);
	return status != 0 || print_result(result);
}
