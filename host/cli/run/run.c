/* pmucheck run: boots the firmware in QEMU and passes its report on. */
#include <errno.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/stick.h"
#include "host/cli/report/log.h"
#include "host/cli/run/guest.h"
#include "host/cli/run/kvm.h"
#include "host/cli/run/qemu.h"
#include "host/cli/run/state.h"
#include "host/cli/run/transcript.h"

/* The UART writes a byte at a time. Letting them gather saves two system calls for each. */
#define GATHER (2 * G_TIME_SPAN_MILLISECOND)
#define FAILURES_NAMED 5

struct run {
	const struct plan *plan;
	GBytes *efi; /* NULL on POWER */
	gint64 deadline;
	struct transcript *transcript; /* NULL for a rehearsal */

	/* Of the latest boot. */
	struct scan *scan;
	int stick;
	bool late;
	char *failure; /* QEMU's own */
};

static void forget_boot(struct run *run)
{
	g_clear_pointer(&run->scan, scan_free);
	g_clear_pointer(&run->failure, g_free);
	if (run->stick >= 0)
		close(run->stick);
	run->stick = -1;
}

/* Reads the console until the report's last line, the end of QEMU or the deadline. */
static void follow(struct run *run, struct guest *guest)
{
	char chunk[16384];

	run->scan->on_line = run->transcript ? transcript_line : NULL;
	run->scan->context = run->transcript;
	while (!run->scan->boots &&
	       guest_wait(guest, guest->console, run->deadline) == GUEST_READABLE) {
		ssize_t got = read(guest->console, chunk, sizeof(chunk));

		if (got <= 0)
			break;
		scan_feed(run->scan, chunk, (size_t)got);
		if (run->scan->now.ours && run->transcript)
			guest_let_talk(guest);
		if (!run->scan->boots && (size_t)got < sizeof(chunk))
			g_usleep(GATHER);
	}
}

/* The machine's command line, and on x86 its stick, which a saved state would fill. */
static GStrvBuilder *prepare_machine(struct run *run, bool resumes)
{
	const struct plan *plan = run->plan;
	GStrvBuilder *argv = g_strv_builder_new();

	qemu_add_machine(argv, plan);
	if (resumes) {
		run->stick = files_scratch(NULL, 0); /* QEMU gives it its size */
		g_strv_builder_add_many(argv, "-S", "-incoming", "defer", NULL);
	} else if (run->efi) {
		run->stick = state_new_stick(plan, run->efi);
		state_write_settings(run->stick, plan->settings);
	}
	if (run->efi)
		qemu_add_stick(argv, plan, run->stick);
	if (plan->engine == ENGINE_SIMULATOR)
		qemu_add_plugin(argv, plan->sim_arguments, run->efi);
	g_strv_builder_addv(argv, (const char **)plan->qemu_arguments);
	return argv;
}

/* Boots from `state`, or from power-on if that is -1. */
static void boot(struct run *run, int state)
{
	const struct plan *plan = run->plan;
	GStrvBuilder *argv;
	struct guest guest;
	struct qmp qmp;

	forget_boot(run);
	run->scan = scan_new();
	argv = prepare_machine(run, state >= 0);
	if (state < 0)
		guest_start(&guest, argv, plan->verbose);
	else
		qmp_start(&qmp, &guest, argv, plan->verbose, run->deadline);
	if (state < 0 || state_resume(&qmp, state, run->stick, plan->settings))
		follow(run, &guest);
	run->late = !run->scan->boots && g_get_monotonic_time() >= run->deadline;
	scan_end(run->scan);
	guest_stop(&guest);
	if (!run->scan->kept.closed)
		run->failure = guest_failure(&guest);
	if (run->transcript)
		guest_let_talk(&guest);
	if (state >= 0)
		qmp_clear(&qmp);
	guest_clear(&guest);
}

static void boot_quickly(struct run *run)
{
	/* A state that QEMU refuses is made anew, once. */
	for (int tries = 0; tries < 2 && !run->plan->cold; tries++) {
		int state = state_open(run->plan, run->efi, tries > 0, run->deadline);

		if (state < 0)
			break;
		boot(run, state);
		close(state);
		if (run->scan->boots || run->late)
			return;
	}
	boot(run, -1);
}

/* The blind defect aims by a census of a harmless run. Returns a folder to remove, or NULL. */
static char *take_census(struct run *run, struct plan *plan)
{
	char *folder = plan->census ? NULL : g_dir_make_tmp("pmucheck-XXXXXX", NULL);

	if (folder)
		plan->census = g_build_filename(folder, "census", NULL);
	if (!plan->census)
		cli_die(STATUS_USAGE, "cannot make a folder in %s", g_get_tmp_dir());
	g_ptr_array_add(plan->sim_arguments, g_strconcat("census=", plan->census, NULL));
	if (access(plan->census, F_OK)) {
		boot_quickly(run);
		if (run->scan->kept.closed && access(plan->census, F_OK))
			cli_die(STATUS_USAGE, "the simulator could not write %s", plan->census);
	}
	return folder;
}

/* Why there is no whole and intact report, as a new string, or NULL. */
static char *describe_trouble(const struct run *run, const struct log *log)
{
	const struct point *last = log->point_count ? &log->points[log->point_count - 1] : NULL;
	g_autofree char *when = NULL;

	if (run->scan->kept.closed)
		return log->intact ? NULL : g_strdup(log->problem);
	if (last)
		when = g_strconcat(last->verdict == POINT_UNFINISHED ? "during " : "after ",
				   last->id, NULL);
	else
		when = g_strdup(log->boots ? "before the first check" : "before the report began");
	if (run->late)
		return g_strdup_printf("the guest hung %s: no verdict within %" G_GUINT64_FORMAT
				       " s (see --timeout)",
				       when, run->plan->timeout);
	if (run->failure)
		return g_strdup_printf("%s, %s", when, run->failure);
	return g_strdup_printf("the guest reset or powered off %s", when);
}

static const char *const engine_names[] = {
	[ENGINE_SIMULATOR] = "simulated",
	[ENGINE_PLAIN_QEMU] = "plain QEMU",
	[ENGINE_KVM] = "KVM",
};

static void summarise(const struct plan *plan, const struct log *log)
{
	g_autofree char *counts = log_describe_counts(log);
	g_autoptr(GString) more = g_string_new(NULL);
	size_t named = 0;

	if (log->outcome == OUTCOME_SKIP)
		g_string_append(more, "; nothing was exercised");
	for (size_t i = 0; i < log->point_count && named <= FAILURES_NAMED; i++) {
		if (log->points[i].verdict != POINT_FAIL)
			continue;
		g_string_append(more, named ? ", " : ": ");
		g_string_append(more, named++ < FAILURES_NAMED ? log->points[i].id : "...");
	}
	cli_say("%s (%s%s): %s%s", outcome_name(log->outcome), engine_names[plan->engine],
		plan->description->str, counts, more->str);
	if (plan->engine == ENGINE_KVM && log->outcome == OUTCOME_SKIP)
		cli_say("%s", kvm_advice_on_pmu());
}

static enum exit_status conclude(struct run *run)
{
	struct log *log = log_from_scan("run", run->scan);
	g_autofree char *trouble = describe_trouble(run, log);
	enum exit_status status = outcome_status(log->outcome);
	bool kept = transcript_close(run->transcript, trouble, run->stick);
	const char *advice = run->failure ? kvm_advice_on_failure(run->failure) : NULL;

	if (advice)
		cli_say("%s (%s)", advice, trouble);
	else if (trouble || log->problem)
		cli_say("%s", trouble ? trouble : log->problem);
	else
		summarise(run->plan, log);
	/* QEMU refused its arguments, or KVM cannot run OVMF. */
	if (!log->boots && run->failure &&
	    (advice || g_str_has_prefix(run->failure, "QEMU failed")))
		status = STATUS_USAGE;
	if (!kept && (status == STATUS_PASS || status == STATUS_SKIP))
		status = STATUS_INCOMPLETE;
	log_free(log);
	return status;
}

int run_main(int argc, char **argv)
{
	struct plan *plan = plan_new(argc, argv);
	struct run run = { .plan = plan, .stick = -1 };
	g_autofree char *census_folder = NULL;
	struct transcript transcript;
	enum exit_status status;

	if (plan->arch == SIM_X86) {
		g_autofree char *path = files_companion("pmucheck.efi");

		run.efi = files_read(path, STICK_EFI_MAX);
		qemu_ovmf();
	}
	transcript_open(&transcript, plan);
	run.deadline = g_get_monotonic_time() + (gint64)plan->timeout * G_TIME_SPAN_SECOND;
	if (plan->blind)
		census_folder = take_census(&run, plan);
	run.transcript = &transcript;
	boot_quickly(&run);
	if (census_folder) {
		unlink(plan->census);
		rmdir(census_folder);
	}

	status = conclude(&run);
	forget_boot(&run);
	g_clear_pointer(&run.efi, g_bytes_unref);
	plan_free(plan);
	return (int)status;
}
