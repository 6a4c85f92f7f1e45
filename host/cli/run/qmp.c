#include "host/cli/run/qmp.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum message {
	MESSAGE_FAILURE,
	MESSAGE_RETURN,
	MESSAGE_OTHER,
};

void qmp_start(struct qmp *q, struct guest *guest, GStrvBuilder *argv, bool verbose,
	       gint64 deadline)
{
	g_autofree char *device = NULL;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || fcntl(ends[0], F_SETFD, FD_CLOEXEC))
		cli_die(STATUS_INCOMPLETE, "cannot make a socket for QEMU: %s", g_strerror(errno));
	device = g_strdup_printf("socket,id=qmp,fd=%d", ends[1]);
	g_strv_builder_add_many(argv, "-chardev", device, "-mon", "chardev=qmp,mode=control", NULL);
	guest_start(guest, argv, verbose);
	close(ends[1]);
	*q = (struct qmp){ guest, ends[0], deadline, g_string_new(NULL),
			   g_ptr_array_new_with_free_func(g_free) };
}

void qmp_clear(struct qmp *q)
{
	close(q->socket);
	g_string_free(q->input, TRUE);
	g_ptr_array_unref(q->events);
}

static json_t *read_message(struct qmp *q)
{
	const char *end;
	json_t *message;

	while (!(end = strchr(q->input->str, '\n'))) {
		char chunk[1024];
		ssize_t got;

		if (guest_wait(q->guest, q->socket, q->deadline) != GUEST_READABLE)
			return NULL;
		got = read(q->socket, chunk, sizeof(chunk));
		if (got <= 0)
			return NULL;
		g_string_append_len(q->input, chunk, got);
	}
	message = json_loadb(q->input->str, (size_t)(end - q->input->str), 0, NULL);
	g_string_erase(q->input, 0, end + 1 - q->input->str);
	return message;
}

static enum message receive(struct qmp *q)
{
	json_auto_t *message = read_message(q);
	const char *event = json_string_value(json_object_get(message, "event"));

	if (!g_strcmp0(event, "MIGRATION"))
		event = json_string_value(
			json_object_get(json_object_get(message, "data"), "status"));
	if (!message || json_object_get(message, "error") || !g_strcmp0(event, "failed"))
		return MESSAGE_FAILURE;
	if (event)
		g_ptr_array_add(q->events, g_strdup(event));
	return json_object_get(message, "return") ? MESSAGE_RETURN : MESSAGE_OTHER;
}

bool qmp_send(struct qmp *q, const char *command, const char *arguments, int fd)
{
	g_autofree char *text =
		g_strdup_printf("{\"execute\": \"%s\", \"arguments\": %s}\n", command, arguments);
	union {
		char space[CMSG_SPACE(sizeof(fd))];
		struct cmsghdr header;
	} rights = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
				 .cmsg_level = SOL_SOCKET,
				 .cmsg_type = SCM_RIGHTS } };
	struct iovec data = { text, strlen(text) };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
		packet.msg_control = &rights;
		packet.msg_controllen = sizeof(rights);
	}
	return sendmsg(q->socket, &packet, MSG_NOSIGNAL) == (ssize_t)data.iov_len;
}

bool qmp_execute(struct qmp *q, const char *command, const char *arguments, int fd)
{
	enum message reply;

	if (!qmp_send(q, command, arguments, fd))
		return false;
	do
		reply = receive(q);
	while (reply == MESSAGE_OTHER);
	return reply == MESSAGE_RETURN;
}

bool qmp_await(struct qmp *q, const char *event)
{
	while (!g_ptr_array_find_with_equal_func(q->events, event, g_str_equal, NULL)) {
		if (receive(q) == MESSAGE_FAILURE)
			return false;
	}
	return true;
}
