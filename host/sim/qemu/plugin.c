/* The plugin's entry points: loading, starting and ending the simulator. */
#include <inttypes.h>

#include "host/sim/options.h"
#include "host/sim/qemu/clock.h"

#define EXPORTED __attribute__((visibility("default")))
#define RUN_STATE_PAUSED 4

struct plugin_info {
	const char *target;
	int oldest_version, version;
	bool system_emulation;
	int cpus, max_cpus;
};

EXPORTED int qemu_plugin_version;
EXPORTED int qemu_plugin_install(uint64_t id, const struct plugin_info *info, int argc,
				 char **argv);

static const struct vcpu_target *target;
static bool started;

/* No one version suits both releases, and QEMU reads it only after loading the plugin. */
__attribute__((constructor)) static void choose_version(void)
{
	qemu_find_version();
	qemu_plugin_version = qemu.major < 9 ? 1 : 2;
}

static void start(void)
{
	started = true;
	clock_read(vcpu_running);
	for (unsigned int i = 0; i < vcpu_count; i++)
		vcpu_set_mode(&vcpus[i], VCPU_FREE);
	target->start();
}

static void reach_start(QEMU_UNRELIABLE_INDEX, void *data)
{
	struct machine_cpu *m = vcpu_running;

	(void)data;
	vcpu_unwind(m, __builtin_return_address(0));
	if (sim_options.pause) {
		bool acquired = qemu_acquire();

		sim_options.pause = false;
		qemu.stop(RUN_STATE_PAUSED);
		qemu_release(acquired);
		/* If this CPU went idle first, QEMU would sometimes skip to its next timer. */
		while (qemu.is_running())
			g_usleep(100);
	} else {
		clock_enter(m);
		start();
	}
	vcpu_leave(m);
}

static void translate(uint64_t id, void *block)
{
	uint8_t buffer[SIM_MAX_START_BYTES];
	size_t size = sim_options.start_size;
	const uint8_t *code;

	(void)id;
	if (started) {
		target->translate(vcpu_running, block);
		return;
	}
	code = vcpu_code(vcpu_running, qemu.block_insn(block, 0), buffer, &size);
	if (size == sim_options.start_size && !memcmp(code, sim_options.start_at, size))
		vcpu_intercept(block, 0, false, reach_start, NULL);
}

static void enter(void *state)
{
	enum clock_entry entry;

	/* QEMU takes its CPUs in order, so the search is short. */
	for (unsigned int i = 0; vcpu_running->state != state; i++) {
		if (i == vcpu_count)
			qemu_refuse("CPUs cannot be added while the simulator runs");
		vcpu_running = &vcpus[(size_t)(vcpu_running - vcpus + 1) % vcpu_count];
	}
	if (vcpu_original.enter)
		vcpu_original.enter(state);
	if (!started && !sim_options.start_size)
		start();
	if (!started)
		return;
	entry = clock_enter(vcpu_running);
	vcpu_running->waits = entry == CLOCK_WAITS;
	if (entry == CLOCK_WAITS)
		vcpu_turn_away(vcpu_running);
	else if (entry == CLOCK_BEGINS)
		target->enter(vcpu_running);
}

static void leave(void *state)
{
	struct machine_cpu *m = vcpu_running;

	if (started && !m->waits)
		target->exit(m);
	/* Last of all, since QEMU's main thread skips to the next timer once it sees all CPUs
	 * halted. */
	if (m->halting)
		*m->halted = 1;
	m->halting = m->waits = false;
	if (vcpu_original.exit)
		vcpu_original.exit(state);
}

static void exception(void *state)
{
	if (started)
		target->exception(vcpu_running);
	else
		vcpu_original.exception(state);
}

static bool interrupt(void *state, int request)
{
	return started ? target->interrupt(vcpu_running, request)
		       : vcpu_original.interrupt(state, request);
}

static void reset(void *data)
{
	(void)data;
	started = false;
	clock_reset();
	for (unsigned int i = 0; i < vcpu_count; i++) {
		vcpu_set_mode(&vcpus[i], VCPU_DORMANT);
		qemu.timer_cancel(vcpus[i].alarm);
	}
}

static void attach(void *notifier, void *data)
{
	static const struct vcpu_operations hooks = { enter, leave, NULL, exception, interrupt };

	(void)notifier;
	(void)data;
	for (struct machine_cpu *m = vcpus; m < vcpus + vcpu_count; m++) {
		m->state = qemu.get_cpu((int)(m - vcpus));
		if (!m->state)
			qemu_refuse("QEMU's CPUs must be numbered without gaps");
		vcpu_probe(m);
		target->attach(m);
	}
	vcpu_wrap_operations(&hooks);
	clock_init();
	qemu.on_reset(reset, NULL);
}

static void finish(uint64_t id, void *data)
{
	(void)id;
	(void)data;
	for (struct machine_cpu *m = vcpus; m < vcpus + vcpu_count && m->core; m++) {
		target->finish(m);
		if (sim_options.stats)
			sim_say(m->core, "%" PRIu64 " instructions, %" PRIu64 " observed",
				m->instructions + m->observed, m->observed);
	}
	if (sim_options.has_defect && !sim_options.defect.named)
		blind_finish();
}

static bool configure(const struct plugin_info *info, int argc, char **argv, GError **error)
{
	target = !strcmp(info->target, "x86_64")  ? &x86_target
		 : !strcmp(info->target, "ppc64") ? &ppc_target
						  : NULL;
	if (!target || !info->system_emulation || info->cpus > SIM_MAX_CPUS) {
		g_set_error(error, SIM_ERROR, 0,
			    "needs qemu-system-x86_64 or qemu-system-ppc64, with at most %d CPUs",
			    SIM_MAX_CPUS);
		return false;
	}
	vcpu_count = (unsigned int)info->cpus;
	for (int i = 0; i < argc; i++)
		if (!sim_options_add(&sim_options, g_strdup(argv[i]), error))
			return false;
	if (sim_options.pause && !sim_options.start_size) {
		g_set_error(error, SIM_ERROR, 0, "pause=on needs start-at");
		return false;
	}
	if (sim_options.harsh && !sim_options.vary) {
		g_set_error(error, SIM_ERROR, 0, "harsh=on needs vary");
		return false;
	}
	if (sim_options.has_defect && sim_options.defect.cpu >= info->cpus) {
		g_set_error(error, SIM_ERROR, 0, "the defect is on CPU %d, but the last is %d",
			    sim_options.defect.cpu, info->cpus - 1);
		return false;
	}
	return qemu_bind(target->arch, error) && target->configure(error);
}

int qemu_plugin_install(uint64_t id, const struct plugin_info *info, int argc, char **argv)
{
	static struct {
		void (*notify)(void *notifier, void *data);
		void *links[2];
	} notifier = { .notify = attach };
	g_autoptr(GError) error = NULL;

	if (!configure(info, argc, argv, &error))
		qemu_refuse(error->message);
	if (sim_options.has_defect && !sim_options.defect.named)
		blind_start(sim_options.defect.seed, sim_options.census);
	qemu.on_translate(id, translate);
	qemu.on_machine_ready(&notifier);
	qemu.on_exit(id, finish, NULL);
	return 0;
}
