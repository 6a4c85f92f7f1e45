/* Single-stepping on branches. Each #DB is judged as the record of a branch with no source. */
#include "arch/x86/lbr/recorder.h"
#include "arch/x86/pmu/registers.h"
#include "arch/x86/workloads/branch_script.h"

#define RFLAGS_TF BIT(8)
#define DR6_SINGLE_STEP BIT(14)
#define DR6_NOTHING 0xffff0ff0ULL
#define STEPS 60
#define MOST_TRAPS (8 * STEPS)

extern const u8 stepped_run[], stepped_returned[], workload_returned[];

struct stepper {
	struct recorder recorder;
	struct branch_record traps[MOST_TRAPS];
	size_t count;
	u32 btf_left_set, not_single_steps;
};

static u64 read_dr6(void)
{
	u64 value;

	__asm__ volatile("mov %%dr6, %0" : "=r"(value));
	return value;
}

static void write_dr6(struct check *t, void *value)
{
	(void)t;
	__asm__ volatile("mov %0, %%dr6" : : "r"(value));
}

/* The run is judged as a plain call of the inner workload, which returns to workload_returned. */
static void note_trap(struct check *t, struct trap_frame *frame, void *arg)
{
	struct stepper *s = arg;

	s->btf_left_set += !!(msr_read(t, MSR_DEBUGCTL) & DEBUGCTL_BTF);
	s->not_single_steps += !(read_dr6() & DR6_SINGLE_STEP);
	write_dr6(t, (void *)DR6_NOTHING);
	s->traps[s->count++] = (struct branch_record){ .to = frame->rip == (u64)stepped_returned
								     ? (u64)workload_returned
								     : frame->rip };
	if (s->count == MOST_TRAPS || frame->rip == (u64)stepped_returned)
		frame->rflags &= ~RFLAGS_TF;
	msr_write(t, MSR_DEBUGCTL, DEBUGCTL_BTF);
}

static void clear_traps(struct recorder *r)
{
	((struct stepper *)r)->count = 0;
}

/* A hypervisor may keep the bit without acting on it: then the second trap is a plain step. */
static const char *collect_traps(struct recorder *r)
{
	struct stepper *s = (struct stepper *)r;

	r->output = (struct branch_output){ .records = s->traps, .count = s->count };
	if (caps_of(r->check)->hypervisor && s->count == MOST_TRAPS)
		SKIP(r->check, "the hypervisor keeps DEBUGCTL.BTF, but steps every instruction");
	return NULL;
}

static void step(struct check *t)
{
	const bool guest = caps_of(t)->hypervisor;
	struct stepper *s = check_alloc(t, sizeof(*s), 8);
	struct recorder *r = &s->recorder;
	u32 *script = recorder_new_script(t);
	const struct workload inner = script_workload(script, NULL);
	const struct workload stepped = workload_around(&inner, stepped_run, NULL);

	if (!has(t, CAP_AMD))
		caps_require(t, CAP_INTEL);
	if (guest && (msr_try_write(t, MSR_DEBUGCTL, DEBUGCTL_BTF) || !msr_read(t, MSR_DEBUGCTL)))
		SKIP(t, "the hypervisor drops DEBUGCTL.BTF");
	check_defer(t, write_dr6, (void *)read_dr6());
	trap_hook(t, VECTOR_DB, note_trap, s);
	recorder_init(r, t, "bts");
	r->clear = clear_traps;
	r->collect = collect_traps;
	r->on_off = (struct msr_switch){ MSR_DEBUGCTL, DEBUGCTL_BTF, 0 };
	r->judged_as = &inner;
	r->rules = (struct branch_rules){ .filter = NO_FILTER, .no_sources = true };

	script[0] = script_word(SCRIPT_CONDITIONAL, 0);
	script[1] = script_word(SCRIPT_CONDITIONAL, 1);
	script_plan(script + 2, STEPS - 2, SCRIPT_PLAIN_STEPS, &r->random);
	/* AMD's manual does not say whether a branch that is not taken ends a step. */
	for (size_t i = 0; i < STEPS && has(t, CAP_AMD); i++)
		script[i] |= script_word(0, 1);
	check_case(t, "each record is a #DB, which should come at the target of a taken branch");
	recorder_run(r, &stepped);
	EXPECT_EQ(t, s->not_single_steps, 0, "the number of those #DB with DR6.BS clear");
	if (!guest) /* a #DB that a hypervisor delivers leaves DEBUGCTL alone */
		EXPECT_EQ(t, s->btf_left_set, 0,
			  "the number of those #DB that left DEBUGCTL.BTF set");
}

CHECK(step, "bts.step", "With BTF, a single step ends at the target of each taken branch",
      .spec = SDM "vol. 3, 19.4.3; " APM "13.1.6.2");
