#include "host/cli/run/guest.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/cli/run/kvm.h"

#define HELD_MAX 4096
#define PATIENCE (3 * G_TIME_SPAN_SECOND) /* between SIGTERM and SIGKILL */
#define POLL_MAX_MS 60000

static void die_with_parent(void *parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != *(pid_t *)parent)
		_exit(1);
}

static void show_command(char **argv)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (; *argv; argv++) {
		bool plain = **argv && !strpbrk(*argv, " \t\n'\"\\$`*?[]{}()<>|&;#~!");
		g_autofree char *word = plain ? g_strdup(*argv) : g_shell_quote(*argv);

		g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
	}
	cli_say("%s", line->str);
}

void guest_start(struct guest *g, GStrvBuilder *builder, bool verbose)
{
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	g_autoptr(GError) error = NULL;
	pid_t self = getpid();

	g_strv_builder_unref(builder);
	*g = (struct guest){ .complaints = g_string_new(NULL) };
	if (verbose)
		show_command(argv);
	if (!g_spawn_async_with_pipes(NULL, argv, NULL,
				      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
					      G_SPAWN_CLOEXEC_PIPES,
				      die_with_parent, &self, &g->pid, NULL, &g->console,
				      &g->errors, &error))
		cli_die(STATUS_USAGE, "%s", error->message);
}

/* Removes the first line of the complaints and returns it, or NULL if no line is whole. */
static char *next_complaint(struct guest *g)
{
	size_t length = strcspn(g->complaints->str, "\n");
	char *line;

	if (length == g->complaints->len && length < HELD_MAX)
		return NULL;
	line = g_strndup(g->complaints->str, length);
	g_string_erase(g->complaints, 0, (gssize)MIN(length + 1, g->complaints->len));
	return line;
}

/* What QEMU says of our own SIGTERM, a stopped machine, our memory layout and our files. */
static bool is_routine(const char *line)
{
	return strstr(line, ": terminating on signal 15 from pid") ||
	       strstr(line, "icount sleep disabled and no active timers") ||
	       strstr(line, "max-ram-below-4g is not a multiple of 1G") ||
	       strstr(line, "fd: migration to a file is deprecated") ||
	       strstr(line, "spapr: kernel_addr changed");
}

void guest_let_talk(struct guest *g)
{
	g->talks = true;
	for (char *line; (line = next_complaint(g)); g_free(line)) {
		g_autofree char *shown = cli_printable(g_strdelimit(line, "\t", ' '));

		if (!is_routine(line))
			fprintf(stderr, "%s\n", shown);
	}
}

/* Reads once, into `to` if that is given, and closes the descriptor at its end. */
static void drain(int *fd, GString *to)
{
	char chunk[HELD_MAX];
	ssize_t got = read(*fd, chunk, sizeof(chunk));

	if (got <= 0) {
		close(*fd);
		*fd = -1;
	} else if (to) {
		g_string_append_len(to, chunk, got);
	}
}

enum guest_event guest_wait(struct guest *g, int fd, gint64 deadline)
{
	for (;;) {
		gint64 left = deadline - g_get_monotonic_time();
		struct pollfd fds[] = {
			{ .fd = fd, .events = POLLIN },
			{ .fd = g->errors, .events = POLLIN },
			{ .fd = fd == g->console ? -1 : g->console, .events = POLLIN },
		};

		if (fd < 0 && g->errors < 0 && g->console < 0)
			return GUEST_ENDED;
		if (left <= 0)
			return GUEST_LATE;
		if (poll(fds, G_N_ELEMENTS(fds), (int)MIN(left / 1000 + 1, POLL_MAX_MS)) <= 0)
			continue;
		if (fds[1].revents)
			drain(&g->errors, g->complaints);
		g->stuck |= strstr(g->complaints->str, KVM_GAVE_UP) ||
			    strstr(g->complaints->str, KVM_NO_ENTRY);
		if (g->stuck && fd >= 0)
			return GUEST_ENDED;
		if (g->talks || g->complaints->len > HELD_MAX)
			guest_let_talk(g);
		if (fds[2].revents)
			drain(&g->console, NULL);
		if (fds[0].revents)
			return fds[0].revents & POLLIN ? GUEST_READABLE : GUEST_ENDED;
	}
}

void guest_stop(struct guest *g)
{
	bool late;

	kill(g->pid, SIGTERM);
	late = guest_wait(g, -1, g_get_monotonic_time() + PATIENCE) == GUEST_LATE;
	if (late)
		kill(g->pid, SIGKILL);
	waitpid(g->pid, &g->wait_status, 0);
	if (late || (WIFSIGNALED(g->wait_status) && WTERMSIG(g->wait_status) == SIGTERM))
		g->wait_status = 0;
}

char *guest_failure(struct guest *g)
{
	g_autofree char *said = NULL;

	if (g->stuck)
		return g_strdup(KVM_GAVE_UP);
	if (!g->wait_status)
		return NULL;
	said = g_strdelimit(g_strstrip(g_strdup(g->complaints->str)), "\n", ' ');
	g_string_truncate(g->complaints, 0);
	if (WIFSIGNALED(g->wait_status))
		return g_strdup_printf("QEMU died (%s)%s%s", strsignal(WTERMSIG(g->wait_status)),
				       *said ? ": " : "", said);
	return g_strdup_printf("QEMU failed with status %d%s%s", WEXITSTATUS(g->wait_status),
			       *said ? ": " : "", said);
}

void guest_clear(struct guest *g)
{
	if (g->console >= 0)
		close(g->console);
	if (g->errors >= 0)
		close(g->errors);
	g_string_free(g->complaints, TRUE);
}
