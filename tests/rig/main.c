/* msrfs DIR CPU[,OPTION...]: takes a line of JSON at a time, until standard input ends. */
#include <errno.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "msrfs.h"

DEFINE_CLEANUP(struct fuse *, fuse_destroy);

static void clear_trap(void *trap)
{
	g_free(((struct trap *)trap)->options);
}

/* A test waits for each answer, so stdio never holds a second command that poll() would miss. */
static bool serve_command(struct rig *rig)
{
	g_autofree char *line = NULL;
	size_t capacity = 0;

	if (getline(&line, &capacity, stdin) < 0)
		return false;

	json_auto_t *command = json_loads(line, 0, NULL);
	g_autoptr(GString) answer = g_string_new(NULL);
	json_append_line(answer, control_answer(rig, command));
	return fputs(answer->str, stdout) >= 0 && fflush(stdout) == 0;
}

static bool serve_file(struct fuse_session *session, struct fuse_buf *request)
{
	int r = fuse_session_receive_buf(session, request);

	if (r > 0)
		fuse_session_process_buf(session, request);
	return r > 0 || r == -EAGAIN || r == -EINTR;
}

static void serve(struct rig *rig, struct fuse_session *session)
{
	struct pollfd waiting[] = { { .fd = fuse_session_fd(session), .events = POLLIN },
				    { .fd = STDIN_FILENO, .events = POLLIN } };
	struct fuse_buf request = { 0 };

	/* The request of a process that is killed may be withdrawn between poll() and read(). */
	(void)fcntl(waiting[0].fd, F_SETFL, O_NONBLOCK);
	while (poll(waiting, G_N_ELEMENTS(waiting), -1) > 0 &&
	       (!waiting[0].revents || serve_file(session, &request)) &&
	       (!waiting[1].revents || serve_command(rig)))
		;
	/* Closing a file doesn't wait for us, and libfuse would leak its handle. */
	while (poll(waiting, 1, 0) > 0 && serve_file(session, &request))
		;
	free(request.mem);
}

static int mount_and_serve(struct rig *rig, const char *dir)
{
	struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);

	fuse_opt_add_arg(&arguments, "msrfs");
	fuse_opt_add_arg(&arguments, "-oauto_unmount,default_permissions");
	/* Other users then meet the files' mode, as they do in /dev/cpu. */
	if (geteuid() == 0)
		fuse_opt_add_arg(&arguments, "-oallow_other");

	CLEANUP(fuse_destroy)
	struct fuse *fuse = fuse_new(&arguments, &tree_operations, sizeof(tree_operations), rig);
	fuse_opt_free_args(&arguments);
	if (!fuse || fuse_mount(fuse, dir) < 0)
		return EXIT_FAILURE;

	serve(rig, fuse_get_session(fuse));
	/* auto_unmount is for a crash. After this it says "not mounted", which is harmless. */
	fuse_unmount(fuse);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	CLEANUP(msr_backend_free) struct msr_backend *sim = NULL;
	struct reason why = { "usage: msrfs DIR CPU[,OPTION...]" };

	g_set_prgname("msrfs");
	if (argc != 3 || sim_open(argv[2], &sim, &why) < 0) {
		log_line("%s", why.text);
		return 2;
	}

	g_autoptr(GArray) traps = g_array_new(FALSE, FALSE, sizeof(struct trap));
	struct rig rig = { .sim = sim, .traps = traps };
	g_array_set_clear_func(traps, clear_trap);

	int status = mount_and_serve(&rig, argv[1]);
	if (rig.log)
		g_array_unref(rig.log);
	return status;
}
