/*
 * Finding the CPUs and giving them work. Between checks the others go back to the firmware, so
 * that they take nothing from a core or a host, and none is left in our code when we leave.
 */
#include "arch/ppc/firmware.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/mmu.h"
#include "arch/ppc/processor.h"
#include "lib/platform.h"

#define THREADS_MAX 8
#define UNREACHED_NAMED 3

/* By index. start.S reads these two. */
u32 cpu_ids[MAX_CPUS];
void *cpu_stacks[MAX_CPUS];
void secondary_start(void);

static struct slot {
	struct processor *processor; /* NULL unless prepared */
	u32 thread;
	bool started, retired;
	void (*volatile work)(u32 index); /* cleared by the CPU when it is done */
} slots[MAX_CPUS];
static u32 count;

/* The threads that the tree lists but that we cannot use, and the first few by name. */
static u32 unreached;
static char unreached_names[120];

static void add_unreached(u32 id, const char *cause)
{
	static struct text names;

	if (!unreached++)
		names = (struct text)TEXT(unreached_names);
	if (unreached <= UNREACHED_NAMED)
		text_add(&names, "%sthread 0x%x %s", unreached > 1 ? ", " : "", id, cause);
}

/* Returns whether the core can be used. One that is disabled is not meant to be. */
static bool add_threads(node cpu)
{
	u32 ids[THREADS_MAX];
	size_t size = firmware->property(cpu, "ibm,ppc-interrupt-server#s", ids, sizeof(ids));
	char status[16];
	bool works =
		!tree_string(cpu, "status", status, sizeof(status))[0] || !strncmp(status, "ok", 2);

	if (!tree_string_is(cpu, "device_type", "cpu") || !strcmp(status, "disabled") ||
	    !strcmp(status, "reserved"))
		return false;
	if (!size)
		size = firmware->property(cpu, "reg", ids, sizeof(ids[0]));
	for (u32 thread = 0; thread < size / sizeof(ids[0]); thread++) {
		if (!works) {
			add_unreached(ids[thread], "is marked as failed");
		} else if (count == MAX_CPUS) {
			add_unreached(ids[thread], "is past the limit");
		} else {
			cpu_ids[count] = ids[thread];
			slots[count++].thread = thread;
		}
	}
	return works;
}

/* The boot CPU is the only one that runs. Where firmware cannot say, it is the first. */
static void put_boot_cpu_first(void)
{
	u32 boot = 0;

	while (boot < count && firmware->cpu_state(cpu_ids[boot]) != CPU_RUNNING)
		boot++;
	if (boot == count)
		return;

	u32 id = cpu_ids[boot];
	struct slot slot = slots[boot];

	memmove(cpu_ids + 1, cpu_ids, boot * sizeof(id));
	memmove(slots + 1, slots, boot * sizeof(slot));
	cpu_ids[0] = id;
	slots[0] = slot;
}

void processors_find(void)
{
	node first_node = 0;

	for (node cpu = firmware->child(firmware->find("/cpus")); cpu;
	     cpu = firmware->sibling(cpu)) {
		if (add_threads(cpu) && !first_node)
			first_node = cpu;
	}
	put_boot_cpu_first();
	count = MAX(count, 1);
	clock_start(first_node);
	mmu_start(first_node);
}

u32 platform_cpu_count(void)
{
	return count;
}

bool platform_cpu_prepare(struct cpu *cpu)
{
	struct processor *p = platform_alloc(sizeof(*p));

	if (!p)
		return false;
	memset(p, 0, offsetof(struct processor, trap_stack));
	p->id = cpu_ids[cpu->index];
	p->mapped = mmu_map_data(p->data);
	cpu->thread = slots[cpu->index].thread;
	cpu->arch = slots[cpu->index].processor = p;
	cpu_stacks[cpu->index] = p->stack + sizeof(p->stack);
	return true;
}

void platform_cpu_retire(u32 index)
{
	slots[index].retired = true;
}

static void work_here(u32 index, void (*work)(u32 index))
{
	u64 scratch = mfspr(SPR_SPRG1), pointer = mfspr(SPR_SPRG2);

	trap_attach(slots[index].processor);
	work(index);
	mtspr(SPR_SPRG1, scratch);
	mtspr(SPR_SPRG2, pointer);
}

void platform_run_boot(void (*work)(u32 index))
{
	trap_install_vectors();
	work_here(0, work);
	trap_remove_vectors();
}

/* Called from start.S. */
void secondary_main(u32 index)
{
	struct slot *slot = &slots[index];

	for (;;) {
		while (!slot->work)
			relax();
		synchronise();
		work_here(index, slot->work);
		synchronise();
		slot->work = NULL;
		synchronise();
		if (firmware->stop_self)
			firmware->stop_self();
	}
}

static bool takes_work(u32 index)
{
	return slots[index].processor && !slots[index].retired;
}

static bool is_busy(u32 index)
{
	struct slot *slot = &slots[index];

	if (slot->started && !slot->work && firmware->stop_self)
		slot->started = firmware->cpu_state(cpu_ids[index]) != CPU_STOPPED;
	return slot->work || (slot->started && firmware->stop_self);
}

static void give_work(u32 index, void (*work)(u32 index))
{
	struct slot *slot = &slots[index];

	slot->work = work;
	synchronise();
	if (!slot->started)
		slot->started = firmware->start_cpu(cpu_ids[index], secondary_start);
	if (!slot->started)
		slot->work = NULL;
}

void platform_run_others(void (*work)(u32 index), u32 seconds)
{
	u64 deadline = deadline_in(1000ULL * seconds);

	trap_install_vectors();
	for (u32 index = 1; index < count; index++)
		if (takes_work(index) && !is_busy(index))
			give_work(index, work);
	for (u32 index = 1; index < count; index++) {
		while (takes_work(index) && is_busy(index) && !deadline_passed(deadline)) {
			if (is_hypervisor())
				relax();
			else
				papr_yield();
		}
	}
	trap_remove_vectors();
}

u32 platform_cpus_unreached(struct text *why)
{
	if (unreached)
		text_add(why, "in the device tree, %s%s", unreached_names,
			 unreached > UNREACHED_NAMED ? ", and more" : "");
	return unreached;
}
