/* What the workloads of route.asm need, and what they do. */
#include "arch/x86/workloads/branches.h"
#include "arch/x86/apic.h"
#include "arch/x86/insn.h"
#include "arch/x86/usermode.h"

#define MSR_EFER 0xc0000080
#define EFER_SCE BIT(0)
#define MSR_STAR 0xc0000081
#define STAR_SYSCALL BITS(47, 32)
#define STAR_SYSRET BITS(63, 48)
#define MSR_LSTAR 0xc0000082
#define MSR_FMASK 0xc0000084

#define UNALIGNED 0xa5c /* shows a fault address that is rounded to its page */

#define DESCRIPTOR_LONG BIT(53)
#define DESCRIPTOR_32BIT BIT(54)

/* route.asm has the same values. */
enum turn_kind {
	TURN_END, /* the last RET */
	TURN_NOT_TAKEN,
	TURN_TAKEN,
	TURN_JUMP,
	TURN_CALL,
	TURN_INDIRECT_JUMP, /* or far transfer */
	TURN_INDIRECT_CALL,
	TURN_RETURN,
	TURN_FORGED_RETURN,
	TURN_MODE,	/* a far transfer; the detail is MODE_EXEC_64 or MODE_EXEC_32 */
	TURN_EXCEPTION, /* the detail is the vector; the handler resumes at `to` */
	TURN_SOFTWARE,	/* likewise, for INT n */
	TURN_BAD_FETCH, /* an indirect jump to the unmapped page, resumed likewise */
	TURN_FLAG,	/* the detail is IF afterwards */
	TURN_IRET,	/* likewise */
	TURN_DISABLE,
	TURN_ENABLE,
};

/* The first argument of each. route.asm knows the first two members. */
struct route {
	u64 unmapped;
	u64 far_pointer;
	const struct turn *turns;
};

void route_far(const struct route *route);
void route_32bit(struct route *route);
void route_exceptions(const struct route *route);
extern const struct turn route_far_turns[], route_32bit_turns[], route_exceptions_turns[];
extern const u8 route_syscall[], route_handler[], route_handler_with_code[], route_handler_iret[],
	route_witness[], route_witness_iret[];
extern const u8 recursion_top[], recursion_test[], recursion_call[], recursion_return[];
extern const u8 burst_top[], burst_wide[], burst_narrow[], burst_test[], burst_return[];

static const u8 *handler_of(unsigned vector)
{
	return vector == VECTOR_GP || vector == VECTOR_PF ? route_handler_with_code : route_handler;
}

static void track_exception(struct tracker *k, const struct route *route, const struct turn *turn,
			    u64 at, u64 to)
{
	const struct delivery delivery = { at, (u64)handler_of(turn->detail), route->unmapped,
					   (u8)turn->detail, turn->kind == TURN_SOFTWARE };
	bool interrupts = k->interrupts;

	track_delivery(k, &delivery);
	track_iret(k, (u64)route_handler_iret, to, interrupts);
}

static void track_turn(struct tracker *k, const struct route *route, const struct turn *turn,
		       u64 at, u64 to)
{
	static void (*const plain[])(struct tracker *, u64, u64) = {
		[TURN_JUMP] = track_jump,
		[TURN_CALL] = track_call,
		[TURN_INDIRECT_JUMP] = track_indirect_jump,
		[TURN_INDIRECT_CALL] = track_indirect_call,
		[TURN_ENABLE] = track_enable,
	};

	switch (turn->kind) {
	case TURN_NOT_TAKEN:
	case TURN_TAKEN:
		track_conditional(k, at, turn->kind == TURN_TAKEN, to);
		break;
	case TURN_RETURN:
	case TURN_FORGED_RETURN:
		track_return(k, at, to, turn->kind == TURN_RETURN ? RETURN_PLAIN : RETURN_FORGED);
		break;
	case TURN_MODE:
		track_mode_change(k, at, to, (u8)turn->detail);
		break;
	case TURN_BAD_FETCH:
		track_indirect_jump(k, at, route->unmapped);
		track_exception(k, route, turn, route->unmapped, to);
		break;
	case TURN_EXCEPTION:
	case TURN_SOFTWARE:
		track_exception(k, route, turn, at, to);
		break;
	case TURN_FLAG:
		track_flag(k, at, to, turn->detail);
		break;
	case TURN_IRET:
		track_iret(k, at, to, turn->detail);
		break;
	case TURN_DISABLE:
		track_disable(k, at);
		break;
	default:
		plain[turn->kind](k, at, to);
	}
}

static u64 absolute(const s32 *relative)
{
	return (u64)relative + (u64)*relative;
}

static u64 route_story(struct tracker *k, const void *arg)
{
	const struct route *route = arg;
	const struct turn *turn = route->turns;

	for (; turn->kind != TURN_END; turn++)
		track_turn(k, route, turn, absolute(&turn->at), absolute(&turn->to));
	return absolute(&turn->at);
}

static void restore_dr6(struct check *t, void *arg)
{
	(void)t;
	__asm__ volatile("mov %0, %%dr6" : : "r"(arg));
}

static const u8 route_vectors[] = { VECTOR_DE, VECTOR_DB, VECTOR_BP,	  VECTOR_UD,
				    VECTOR_GP, VECTOR_PF, VECTOR_SOFTWARE };

static void open_gates(struct flow *f)
{
	for (size_t i = 0; i < COUNT(route_vectors); i++)
		trap_gate(f->trace->check, route_vectors[i], handler_of(route_vectors[i]));
}

/* At once, since all other code counts on the usual handlers. */
static void close_gates(struct flow *f)
{
	for (size_t i = 0; i < COUNT(route_vectors); i++)
		trap_gate(f->trace->check, route_vectors[i], NULL);
}

struct flow *route_open(struct check *t, const void *workload, const struct turn *turns)
{
	struct flow *f = flow_open(trace_open(t, PAGE_SIZE));
	struct route *route = check_alloc(t, sizeof(*route), 1);

	route->turns = turns;
	flow_expect(f, workload, route_story, route);
	return f;
}

struct flow *route_open_exceptions(struct check *t)
{
	struct flow *f = route_open(t, route_exceptions, route_exceptions_turns);
	void *dr6;

	((struct route *)f->arg)->unmapped = (u64)usermode_open(t)->unmapped + UNALIGNED;
	__asm__ volatile("mov %%dr6, %0" : "=r"(dr6));
	check_defer(t, restore_dr6, dr6);
	f->before = open_gates;
	f->after = close_gates;
	return f;
}

struct flow *route_open_far(struct check *t)
{
	usermode_open(t);
	msr_write(t, MSR_STAR,
		  FIELD_PUT(STAR_SYSCALL, SELECTOR_CODE) |
			  FIELD_PUT(STAR_SYSRET, SELECTOR_USER_DATA - 8));
	msr_write(t, MSR_LSTAR, (u64)route_syscall);
	msr_write(t, MSR_FMASK, 0);
	msr_write(t, MSR_EFER, msr_read(t, MSR_EFER) | EFER_SCE);
	return route_open(t, route_far, route_far_turns);
}

static void allow_32bit(struct flow *f)
{
	f->trace->facts.only_64bit = false;
}

struct flow *route_open_32bit(struct check *t)
{
	struct flow *f = route_open(t, route_32bit, route_32bit_turns);
	struct table_register gdt;

	if (((u64)f->arg | (u64)route_32bit_turns) >> 32)
		SKIP(t, "32-bit code needs the image and its memory below 4 GiB");
	usermode_open(t);
	__asm__ volatile("sgdt %0" : "=m"(gdt));
	((u64 *)gdt.base)[SELECTOR_CODE / 8] ^= DESCRIPTOR_LONG | DESCRIPTOR_32BIT;
	f->before = allow_32bit;
	return f;
}

void route_await(struct flow *f, u8 vector)
{
	f->interruption =
		(struct interruption){ 0, (u64)route_witness, (u64)route_witness_iret, vector };
	trap_gate(f->trace->check, vector, route_witness);
	write_cr2(0);
}

void route_note_interrupt(struct flow *f)
{
	f->interruption.at = read_cr2();
	trap_gate(f->trace->check, f->interruption.vector, NULL);
	if (f->interruption.at)
		apic_eoi(f->trace->check);
}

u64 recursion_story(struct tracker *k, const void *arg)
{
	const u64 *depth = arg;

	for (u64 i = 0; i < *depth; i++) {
		track_conditional(k, (u64)recursion_test, false, (u64)recursion_call);
		track_call(k, (u64)recursion_call, (u64)recursion_top);
	}
	track_conditional(k, (u64)recursion_test, true, (u64)recursion_return);
	for (u64 i = 0; i < *depth; i++)
		track_return(k, (u64)recursion_return, (u64)recursion_return, RETURN_RECURSIVE);
	return (u64)recursion_return;
}

u64 burst_story(struct tracker *k, const void *arg)
{
	const struct burst *burst = arg;

	for (u64 i = 0; i < burst->count && !k->failed; i++) {
		bool more = i + 1 < burst->count;

		track_ptwrite(k, (u64)burst_wide, burst->values[i], 8);
		track_ptwrite(k, (u64)burst_narrow, (u32)burst->values[i], 4);
		track_conditional(k, (u64)burst_test, more, (u64)(more ? burst_top : burst_return));
	}
	return (u64)burst_return;
}
