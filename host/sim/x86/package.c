/* Builds the machine's CPUs from the options, and powers them on. */
#include "host/sim/coverage.h"
#include "host/sim/options.h"
#include "host/sim/x86/thread.h"

#define DEFAULT_CPU "alderlake-n"
#define MAX_CPUS 255 /* the emulator's APIC has 8-bit identifiers */
#define SLOWEST_RATIO 4
#define CR3_PWT_PCD 0x18

struct x86_package x86_package;

static GPtrArray *types;

/* Every core of one machine runs from the same crystal, at the same TSC rate. */
static void share_clocks(struct x86_identity *id, const struct x86_identity *first)
{
	uint64_t platform_info;

	x86_set_leaf(id, 0x15, 0, x86_leaf(first, 0x15, 0));
	x86_set_leaf(id, 0x16, 0, x86_leaf(first, 0x16, 0));
	x86_set_msr(id, 0xce,
		    x86_given_msr(first, 0xce, &platform_info) ? platform_info
							       : first->bus_ratio << 8);
	id->tsc_hz = first->tsc_hz;
	id->tsc_numerator = first->tsc_numerator;
	id->tsc_denominator = first->tsc_denominator;
	id->bus_ratio = first->bus_ratio;
}

static bool load_types(GError **error)
{
	types = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < MAX(sim_options.cpu_count, 1); i++) {
		GPtrArray *more = x86_load_identities(
			sim_options.cpu_count ? sim_options.cpus[i] : DEFAULT_CPU, error);

		if (!more)
			return false;
		g_ptr_array_extend_and_steal(types, more);
	}
	for (guint i = 1; i < types->len; i++)
		share_clocks(types->pdata[i], types->pdata[0]);
	return true;
}

static unsigned int choose_threads(unsigned int count)
{
	struct sim_core core;

	sim_core_init(&core, 0, count);
	if (sim_options.threads)
		return sim_options.threads;
	if (count % 2 || count / 2 < types->len || x86_is_atom(types->pdata[0]))
		return 1;
	if (x86_defect_needs_sibling())
		return 2;
	return 1 + (unsigned int)vary_habit(&core, "threads", 2);
}

bool x86_configure(unsigned int count, GError **error)
{
	if (count > MAX_CPUS) {
		g_set_error(error, SIM_ERROR, 0, "at most %d x86 CPUs can be simulated", MAX_CPUS);
		return false;
	}
	if (!load_types(error))
		return false;
	x86_package = (struct x86_package){
		.threads = g_new0(struct x86_thread, count),
		.count = count,
		.threads_per_core = choose_threads(count),
	};
	if (count % x86_package.threads_per_core) {
		g_set_error(error, SIM_ERROR, 0, "threads=2 needs an even number of CPUs");
		return false;
	}
	return true;
}

struct x86_cpu *x86_cpu_at(unsigned int index)
{
	return &x86_package.threads[index].cpu;
}

/* The cores are shared out evenly, in the order in which their types were given. */
static const struct x86_identity *type_of(unsigned int index)
{
	unsigned int cores = x86_package.count / x86_package.threads_per_core;

	return types->pdata[index / x86_package.threads_per_core * MIN(types->len, cores) / cores];
}

/* A guest that boots on the simulator chooses for itself; a platform has chosen already. */
static bool starts_in_x2apic_mode(const struct x86_thread *t)
{
	if (t->cpu.core.index)
		return x86_package.threads[0].x2apic && t->has.x2apic;
	if (sim_options.x2apic != SIM_AUTO)
		return sim_options.x2apic == SIM_ON && t->has.x2apic;
	return x86_package.platform_nmi && t->has.x2apic && vary_habit(&t->cpu.core, "x2apic", 2);
}

/* Boot firmware may leave a core at its lowest P-state, or in turbo. */
static unsigned int choose_core_ratio(const struct x86_cpu *cpu)
{
	const unsigned int base = cpu->id->bus_ratio;

	if (sim_options.core_mhz)
		return sim_options.core_mhz / 100;
	if (x86_defect_needs_turbo())
		return MIN(3 * base / 2, UINT8_MAX);
	switch (vary_habit(&cpu->core, "core speed", 4)) {
	case 1:
		return SLOWEST_RATIO + (unsigned int)vary_habit(&cpu->core, "slow ratio", 5);
	case 2:
		return MIN(base + (unsigned int)vary_habit(&cpu->core, "turbo ratio", 3 * base / 2),
			   UINT8_MAX);
	default:
		return base;
	}
}

void x86_power_on(struct x86_cpu *cpu, bool halted)
{
	struct x86_thread *t = x86_thread(cpu);
	unsigned int index = (unsigned int)(t - x86_package.threads);
	const struct x86_identity *id = type_of(index);

	*t = (struct x86_thread){
		.cpu = {
			.core.host = cpu->core.host,
			.id = id,
			.units = { &pt_unit, x86_is_amd(id) ? &amd_unit : &pmu_unit },
			.pt = cpu->pt,
			.pmu = cpu->pmu,
			.amd = cpu->amd,
			.sibling = x86_package.threads_per_core > 1 ? x86_cpu_at(index ^ 1) : NULL,
			.regs = cpu->regs,
			.step_ns = (X86_NS_PER_SECOND + id->tsc_hz - 1) / id->tsc_hz,
			.misc_enable = id->misc_enable,
		},
		.tsc_scale = (uint64_t)((((unsigned __int128)id->tsc_hz << 32) + X86_NS_PER_SECOND - 1) /
					X86_NS_PER_SECOND),
		.xcr0 = XSTATE_X87,
		.asleep = halted,
		.audited = t->audited,
	};
	sim_core_init(&cpu->core, index, x86_package.count);
	x86_update_time(t);
	x86_set_core_ratio(cpu, choose_core_ratio(cpu));
	t->left_at = machine_ns(&cpu->core);
	t->sleep.since = cpu->tsc;
	x86_find_features(t);
	if (!index) {
		x86_package.attended = 0;
		x86_package.platform_nmi = x86_nmi_handler(t);
	}
	x86_reset_extended_lvt(t);
	t->x2apic = starts_in_x2apic_mode(t);
	/* Firmware may map its page tables write-through and uncached. */
	if (x86_package.platform_nmi && !index && !vary_habit(&cpu->core, "plain CR3", 3) &&
	    cpu->core.vary) {
		machine_x86_add_to_cr3(cpu, CR3_PWT_PCD);
		SIM_MET(&cpu->core, "cr3-low-bits");
	}
	machine_x86_context(cpu, &cpu->step.after);
	cpu->step.before = cpu->step.after;
	for (unsigned int unit = 0; unit < X86_UNITS; unit++)
		if (cpu->units[unit]->reset)
			cpu->units[unit]->reset(cpu);
	if (sim_options.audit)
		x86_audit_start(t);
}

void x86_finish(struct x86_cpu *cpu)
{
	if (sim_options.audit)
		x86_audit_finish(x86_thread(cpu));
	for (unsigned int unit = 0; unit < X86_UNITS; unit++)
		if (cpu->units[unit]->finish)
			cpu->units[unit]->finish(cpu);
}
