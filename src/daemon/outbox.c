#include "outbox.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#define CHUNK_SIZE       (32U * 1024U)
#define CHUNKS_PER_WRITE 16U

struct chunk {
	size_t start, end;
	char text[CHUNK_SIZE];
};

static size_t beyond_share(size_t kept)
{
	return kept > OUTBOX_SHARE ? kept - OUTBOX_SHARE : 0;
}

static void set_kept(struct outbox *outbox, size_t kept)
{
	*outbox->pool_used += beyond_share(kept) - beyond_share(outbox->kept);
	outbox->kept = kept;
}

void outbox_clear(struct outbox *outbox)
{
	g_queue_clear_full(&outbox->chunks, g_free);
	set_kept(outbox, 0);
	outbox->lent = NULL;
	outbox->lent_size = 0;
}

static struct chunk *open_chunk(struct outbox *outbox)
{
	struct chunk *chunk = g_queue_peek_tail(&outbox->chunks);

	if (chunk && chunk->end < CHUNK_SIZE)
		return chunk;
	chunk = g_new(struct chunk, 1);
	chunk->start = chunk->end = 0;
	g_queue_push_tail(&outbox->chunks, chunk);
	return chunk;
}

static void keep(struct outbox *outbox, const char *text, size_t size)
{
	set_kept(outbox, outbox->kept + size);
	while (size > 0) {
		struct chunk *chunk = open_chunk(outbox);
		size_t part = MIN(size, CHUNK_SIZE - chunk->end);

		memcpy(chunk->text + chunk->end, text, part);
		chunk->end += part;
		text += part;
		size -= part;
	}
}

void outbox_keep_lent(struct outbox *outbox)
{
	keep(outbox, outbox->lent, outbox->lent_size);
	outbox->lent = NULL;
	outbox->lent_size = 0;
}

void outbox_copy(struct outbox *outbox, const char *text, size_t size)
{
	outbox_keep_lent(outbox);
	keep(outbox, text, size);
}

void outbox_put(struct outbox *outbox, json_t *record)
{
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, record);
	outbox_copy(outbox, line->str, line->len);
}

static void forget(struct outbox *outbox, size_t size)
{
	struct chunk *chunk;

	while (size > 0 && (chunk = g_queue_peek_head(&outbox->chunks))) {
		size_t part = MIN(size, chunk->end - chunk->start);

		chunk->start += part;
		size -= part;
		set_kept(outbox, outbox->kept - part);
		if (chunk->start == chunk->end)
			g_free(g_queue_pop_head(&outbox->chunks));
	}
	if (size > 0) {
		outbox->lent += size;
		outbox->lent_size -= size;
	}
}

/* Returns 1 if the socket took all that it was offered. */
static int send_some(struct outbox *outbox, int fd)
{
	struct iovec parts[CHUNKS_PER_WRITE + 1];
	struct msghdr message = { .msg_iov = parts };
	const GList *link = outbox->chunks.head;
	size_t offered = 0;

	for (; link && message.msg_iovlen < CHUNKS_PER_WRITE; link = link->next) {
		struct chunk *chunk = link->data;

		parts[message.msg_iovlen++] =
			(struct iovec){ chunk->text + chunk->start, chunk->end - chunk->start };
	}
	if (!link)
		parts[message.msg_iovlen++] =
			(struct iovec){ (void *)outbox->lent, outbox->lent_size };
	for (size_t i = 0; i < message.msg_iovlen; i++)
		offered += parts[i].iov_len;

	ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0)
		return errno == EAGAIN ? 0 : -errno;
	forget(outbox, (size_t)sent);
	return (size_t)sent == offered;
}

int outbox_send(struct outbox *outbox, int fd)
{
	int r = 1;

	while (r > 0 && !outbox_is_empty(outbox))
		r = send_some(outbox, fd);
	outbox_keep_lent(outbox);
	return MIN(r, 0);
}

/* An error shows again in the outbox_send() that follows. */
void outbox_send_file(struct outbox *outbox, int fd, int file)
{
	ssize_t sent = sendfile(fd, file, &(off_t){ 0 }, outbox->lent_size);

	forget(outbox, (size_t)MAX(sent, 0));
}
