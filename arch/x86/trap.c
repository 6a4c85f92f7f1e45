#include "arch/x86/trap.h"
#include "arch/x86/percpu.h"

#define STUB_SIZE 16
#define GATE_INTERRUPT_RING3 0xeeULL

extern const u8 trap_stubs[];

static void set_gate(struct trap_state *s, unsigned vector, const void *handler)
{
	u64 to = (uintptr_t)(handler ? handler : trap_stubs + vector * STUB_SIZE);

	s->idt[vector].low = (to & 0xffff) | (u64)s->selector << 16 | GATE_INTERRUPT_RING3 << 40 |
			     (to >> 16 & 0xffff) << 48;
	s->idt[vector].high = to >> 32;
}

static void reset_gates(struct trap_state *s)
{
	for (unsigned vector = 0; vector < COUNT(s->idt); vector++)
		set_gate(s, vector, NULL);
	s->gates_changed = false;
}

void trap_quiesce(struct x86_cpu *x86)
{
	memset(x86->trap.hooks, 0, sizeof(x86->trap.hooks));
	if (x86->trap.gates_changed)
		reset_gates(&x86->trap);
}

void trap_enter(struct x86_cpu *x86, struct check *t)
{
	struct trap_state *s = &x86->trap;
	struct table_register ours = { sizeof(s->idt) - 1, s->idt };
	u16 selector;

	__asm__ volatile("mov %%cs, %0" : "=r"(selector));
	s->gates_changed |= s->selector != selector;
	s->selector = selector;
	s->check = t;
	trap_quiesce(x86);
	memset((void *)s->counts, 0, sizeof(s->counts));
	__asm__ volatile("sidt %0; lidt %1" : "=m"(s->platform_idt) : "m"(ours) : "memory");
}

void trap_leave(struct x86_cpu *x86)
{
	__asm__ volatile("lidt %0" : : "m"(x86->trap.platform_idt) : "memory");
}

struct hook *trap_find_hook(struct trap_state *s, u8 vector)
{
	for (size_t i = 0; i < COUNT(s->hooks); i++)
		if (s->hooks[i].call && s->hooks[i].vector == vector)
			return &s->hooks[i];
	return NULL;
}

void trap_hook(struct check *t, u8 vector, trap_hook_t *hook, void *arg)
{
	struct trap_state *s = &x86_of(t)->trap;
	struct hook *slot = trap_find_hook(s, vector);

	for (size_t i = 0; i < COUNT(s->hooks) && !slot; i++)
		if (!s->hooks[i].call)
			slot = &s->hooks[i];
	if (!slot)
		ABORT(t, "the check broke: too many trap hooks");
	*slot = (struct hook){ hook, arg, vector };
}

void trap_gate(struct check *t, u8 vector, const void *handler)
{
	x86_of(t)->trap.gates_changed = true;
	set_gate(&x86_of(t)->trap, vector, handler);
}

u64 trap_entry(const struct check *t, u8 vector)
{
	const struct gate *gate = &x86_of(t)->trap.idt[vector];

	return gate->high << 32 | gate->low >> 48 << 16 | (gate->low & 0xffff);
}

u32 trap_count(const struct check *t, u8 vector)
{
	return x86_of(t)->trap.counts[vector];
}

struct disturbance disturbance_mark(struct check *t)
{
	const struct trap_state *s = &x86_of(t)->trap;
	u64 smis = 0;

	if (s->has_smi_count)
		rdmsr_guarded(MSR_SMI_COUNT, &smis);
	return (struct disturbance){ (u32)smis, s->stray_nmis, s->strays };
}

const char *disturbance_since(struct check *t, struct disturbance mark)
{
	struct disturbance now = disturbance_mark(t);

	if (now.smis != mark.smis)
		return "an SMI";
	if (now.nmis != mark.nmis)
		return "an NMI";
	return now.strays != mark.strays ? "an interrupt of the platform's" : NULL;
}

bool disturbance_counts_smis(const struct check *t)
{
	return x86_of(t)->trap.has_smi_count && !caps_of(t)->hypervisor;
}
