#include "perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control;
	size_t mapped_size;
	const uint8_t *data;
	size_t size;
	uint64_t head;   /* as last seen */
	uint64_t tail;   /* past the record that the caller holds */
	uint8_t *joined; /* room for a record that wraps */
};

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
	attr->size = sizeof(*attr);

	long fd = syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

static int explain_denial(int error, const char *what, struct reason *why)
{
	g_autofree char *paranoid = read_text("/proc/sys/kernel/perf_event_paranoid");

	return refuse(why, error,
		      "the kernel denies %s (kernel.perf_event_paranoid is %s): run as root; in a "
		      "container, add CAP_PERFMON and let seccomp pass perf_event_open; where the "
		      "setting is above 2, root too needs CAP_SYS_ADMIN or "
		      "\"sysctl kernel.perf_event_paranoid=2\"",
		      what, paranoid ? paranoid : "unknown");
}

static const char *cause_of(int error)
{
	switch (error) {
	case -ENOSYS:
		return "the kernel has no perf events, or a sandbox hides them";
	case -ENOENT:
	case -EOPNOTSUPP:
		return "this kernel or CPU lacks it";
	case -ENODEV:
		return "the CPU is offline";
	case -EBUSY:
		return "another program has the unit to itself";
	case -EMFILE:
		return "too many open files; raise \"ulimit -n\" or LimitNOFILE=";
	case -ENOBUFS:
		return "its buffer passes the limit on locked memory; raise \"ulimit -l\" or "
		       "kernel.perf_event_mlock_kb";
	default:
		return strerror(-error);
	}
}

int perf_explain(int error, const char *what, struct reason *why)
{
	if (error == -EACCES || error == -EPERM)
		return explain_denial(error, what, why);
	return refuse(why, error, "can't open %s: %s", what, cause_of(error));
}

int perf_ring_open(struct perf_event_attr *attr, unsigned cpu, size_t pages, struct perf_ring **ret)
{
	size_t page_size = (size_t)getpagesize();
	size_t mapped_size = (1 + pages) * page_size;
	int fd = perf_open(attr, -1, (int)cpu, -1);

	if (fd < 0)
		return fd;

	uint8_t *mapped = mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED) {
		/* Here EPERM means the limit on locked memory, whose cure is another. */
		int error = errno == EPERM ? -ENOBUFS : -errno;

		(void)close(fd);
		return error;
	}

	*ret = g_new(struct perf_ring, 1);
	**ret = (struct perf_ring){
		.fd = fd,
		.control = (void *)mapped,
		.mapped_size = mapped_size,
		.data = mapped + page_size,
		.size = pages * page_size,
	};
	/* Made now, since pollers must not allocate. It is touched only when a record wraps. */
	(*ret)->joined = g_malloc(MIN((*ret)->size, UINT16_MAX));
	return 0;
}

void perf_ring_free(struct perf_ring *ring)
{
	if (!ring)
		return;
	(void)munmap(ring->control, ring->mapped_size);
	(void)close(ring->fd);
	g_free(ring->joined);
	g_free(ring);
}

int perf_ring_fd(const struct perf_ring *ring)
{
	return ring->fd;
}

const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
	/* Only now is the caller done with the record before, so that the kernel may reuse it. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (ring->tail == ring->head)
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	if (ring->tail == ring->head)
		return NULL;

	/* Records are multiples of eight bytes long, so a header never wraps. */
	size_t offset = ring->tail & (ring->size - 1);
	size_t room = ring->size - offset;
	const struct perf_event_header *header = (const void *)(ring->data + offset);

	ring->tail += header->size;
	if (header->size <= room)
		return header;
	memcpy(ring->joined, header, room);
	memcpy(ring->joined + room, ring->data, header->size - room);
	return (const void *)ring->joined;
}
