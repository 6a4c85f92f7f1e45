/* pmucheck watch: the verdict of the next report on a serial port. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "host/cli/report/capture.h"
#include "host/cli/report/format.h"
#include "host/cli/report/tapline.h"

#define DEFAULT_TIMEOUT 1800 /* a large server takes minutes to reach its boot manager */
#define PAUSE_MS 1000 /* of silence, after which a last line that was cut is taken as it is */

struct watch {
	const char *device;
	int fd;
	const char *log_path;
	FILE *log;
	bool log_failed;
	bool finished; /* a report has reached its last line */
	struct capture *capture;
};

static speed_t find_speed(const char *baud)
{
	static const struct {
		guint64 baud;
		speed_t speed;
	} speeds[] = {
		{ 9600, B9600 },       { 19200, B19200 },     { 38400, B38400 },
		{ 57600, B57600 },     { 115200, B115200 },   { 230400, B230400 },
		{ 460800, B460800 },   { 921600, B921600 },   { 1000000, B1000000 },
		{ 1500000, B1500000 }, { 2000000, B2000000 }, { 3000000, B3000000 },
	};
	guint64 wanted = cli_number("--baud", baud, 1, G_MAXUINT32);

	for (size_t i = 0; i < G_N_ELEMENTS(speeds); i++) {
		if (speeds[i].baud == wanted)
			return speeds[i].speed;
	}
	cli_die(STATUS_USAGE, "--baud takes a standard rate from 9600 to 3000000, not %s", baud);
}

/*
 * Raw and without echo, which would type the report back at the firmware. What waits in a port is
 * from an earlier run, and is dropped.
 */
static void open_device(struct watch *w, speed_t speed)
{
	bool is_stdin = !strcmp(w->device, "-");
	struct termios mode;

	w->fd = is_stdin ? STDIN_FILENO : open(w->device, O_RDONLY | O_NOCTTY | O_NONBLOCK);
	if (w->fd < 0)
		cli_die(STATUS_USAGE, "cannot open %s: %s", w->device, g_strerror(errno));
	if (g_file_test(w->device, G_FILE_TEST_IS_DIR))
		cli_die(STATUS_USAGE, "cannot watch %s: %s", w->device, g_strerror(EISDIR));
	if (tcgetattr(w->fd, &mode))
		return;
	if (tcflush(w->fd, TCIFLUSH))
		cli_die(STATUS_USAGE, "cannot empty %s: %s", w->device, g_strerror(errno));
	if (is_stdin)
		return;
	cfmakeraw(&mode);
	mode.c_cflag = (mode.c_cflag | CLOCAL | CREAD) & ~(tcflag_t)(CRTSCTS | HUPCL);
	if (cfsetspeed(&mode, speed) || tcsetattr(w->fd, TCSANOW, &mode))
		cli_die(STATUS_USAGE, "cannot set up %s: %s", w->device, g_strerror(errno));
}

static void show_line(void *context, const char *line, size_t size)
{
	(void)context;
	if (!g_str_has_prefix(line, TAP_DETAIL) && !g_str_has_prefix(line, "# cpuid "))
		fwrite(line, 1, size, stderr);
}

/* A boot that is cut short is not the end: the next one reports the crash and runs the rest. */
static void note_boot(void *context, const struct boot *boot)
{
	struct watch *w = context;

	w->finished |= boot->closed;
}

static void log_failed(struct watch *w)
{
	cli_say("cannot write %s: %s", w->log_path, g_strerror(errno));
	w->log_failed = true;
}

static void take(struct watch *w, char *bytes, size_t size)
{
	if (w->log && !w->log_failed && (fwrite(bytes, 1, size, w->log) != size || fflush(w->log)))
		log_failed(w);
	/* By the line, so that nothing after the report's end is taken for another boot. */
	for (size_t at = 0, end; at < size && !w->finished; at = end) {
		const char *line_end = memchr(bytes + at, '\n', size - at);

		end = line_end ? (size_t)(line_end + 1 - bytes) : size;
		capture_feed(w->capture, bytes + at, end - at);
		if (w->capture->closed)
			capture_pause(w->capture, false);
	}
}

/* A descriptor that becomes readable when the user or a scheduler ends the wait. */
static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Returns how many bytes came, or -1 at the end of the input. */
static ssize_t read_some(struct watch *w)
{
	char chunk[4096];
	ssize_t got = read(w->fd, chunk, sizeof(chunk));

	if (got > 0)
		take(w, chunk, (size_t)got);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	return got ? got : -1;
}

static void follow(struct watch *w, int signals, guint64 seconds)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)seconds * G_TIME_SPAN_SECOND;
	bool quiet = true;

	while (!w->finished) {
		gint64 left = deadline - g_get_monotonic_time();
		struct pollfd ready[] = { { w->fd, POLLIN, 0 }, { signals, POLLIN, 0 } };

		if (left <= 0) {
			cli_say("no verdict within %" G_GUINT64_FORMAT " s (see --timeout)",
				seconds);
			return;
		}
		poll(ready, G_N_ELEMENTS(ready), (int)MIN(left / 1000 + 1, PAUSE_MS));
		if (ready[0].revents && read_some(w) < 0)
			return;
		if (ready[1].revents) {
			cli_say("interrupted");
			return;
		}
		if (!ready[0].revents && !quiet)
			capture_pause(w->capture, true);
		quiet = !ready[0].revents;
	}
}

static enum exit_status conclude(struct watch *w, enum format format)
{
	enum exit_status status;
	struct log *log;

	if (!w->finished)
		capture_end(w->capture);
	log = log_from_scan(w->device, w->capture->result);
	status = format_write(format, &log, 1);
	log_free(log);
	capture_free(w->capture);
	if (w->log && fclose(w->log) && !w->log_failed)
		log_failed(w);
	return w->log_failed && status != STATUS_FAIL ? STATUS_INCOMPLETE : status;
}

int watch_main(int argc, char **argv)
{
	g_autofree char *format_name = NULL, *baud = NULL, *timeout = NULL, *log_path = NULL;
	const GOptionEntry options[] = {
		FORMAT_OPTION(&format_name),
		{ "baud", 'b', 0, G_OPTION_ARG_STRING, &baud, "The port's speed (115200)", "RATE" },
		{ "timeout", 0, 0, G_OPTION_ARG_STRING, &timeout,
		  "Give up after this long (" G_STRINGIFY(DEFAULT_TIMEOUT) ")", "SECONDS" },
		{ "log", 0, 0, G_OPTION_ARG_FILENAME, &log_path,
		  "Append all that arrives to this file", "FILE" },
		{ 0 },
	};
	struct watch w = { 0 };
	enum format format;
	guint64 seconds;
	int signals;

	cli_options(
		&argc, &argv, options, "DEVICE",
		"Follows a serial port, a pipe or - until a report ends, and gives its verdict.\n"
		"Results are shown on standard error as they arrive.");
	format = format_find(format_name);
	seconds = timeout ? cli_number("--timeout", timeout, 1, G_MAXUINT32) : DEFAULT_TIMEOUT;
	if (argc != 2)
		cli_die(STATUS_USAGE, "watch needs one device, such as /dev/ttyUSB0");
	w.device = argv[1];
	w.log_path = log_path;
	w.log = log_path ? fopen(log_path, "ae") : NULL;
	if (log_path && !w.log)
		cli_die(STATUS_USAGE, "cannot write %s: %s", log_path, g_strerror(errno));
	signals = catch_signals();
	open_device(&w, find_speed(baud ? baud : "115200"));

	w.capture = capture_new();
	w.capture->live->on_line = show_line;
	w.capture->result->on_boot = note_boot;
	w.capture->result->context = &w;
	follow(&w, signals, seconds);
	return (int)conclude(&w, format);
}
