#include "arch/x86/usermode.h"
#include "arch/x86/image.h"
#include "arch/x86/msr.h"
#include "arch/x86/paging.h"
#include "arch/x86/percpu.h"

#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101
#define CR4_LASS BIT(27)

/* Flat segments, already marked accessed. */
#define DESCRIPTOR_CODE 0x00af9b000000ffffULL
#define DESCRIPTOR_DATA 0x00cf93000000ffffULL
#define DESCRIPTOR_RING3 BITS(46, 45)
#define DESCRIPTOR_TSS (0x89ULL << 40)
#define DESCRIPTOR_TSS_BUSY BIT(41)

struct selectors {
	u16 cs, ss, ds, es, fs, gs, tr;
};

void selectors_save(struct selectors *selectors);
void selectors_load(const struct selectors *selectors); /* all but TR */

struct space {
	struct usermode usermode;
	u64 gdt[SELECTOR_TSS / 8 + 2];
	struct table_register platform_gdt;
	struct selectors platform;
};

static void load_gdt(const struct table_register *gdt)
{
	__asm__ volatile("lgdt %0" : : "m"(*gdt) : "memory");
}

static void load_tr(u16 selector)
{
	__asm__ volatile("ltr %0" : : "r"(selector) : "memory");
}

/* A step of its own, so that no fault can leave GDTR pointing into memory that is reused. */
static void restore_gdt(struct check *t, void *arg)
{
	const struct space *s = arg;

	(void)t;
	load_gdt(&s->platform_gdt);
}

/* A null TR cannot be loaded, so ours then stays. It lies past the end of the platform's GDT. */
static void restore_selectors(struct check *t, void *arg)
{
	struct space *s = arg;

	(void)t;
	selectors_load(&s->platform);
	if (s->platform.tr >= 8 && s->platform.tr < s->platform_gdt.limit) {
		s->gdt[s->platform.tr / 8] &= ~DESCRIPTOR_TSS_BUSY;
		load_tr(s->platform.tr);
	}
}

static void load_segments(struct check *t, struct space *s)
{
	struct x86_cpu *x86 = x86_of(t);
	struct table_register ours = { sizeof(s->gdt) - 1, s->gdt };
	u64 tss = (uintptr_t)x86->tss, stack = (uintptr_t)x86->trap_stack + TRAP_STACK_SIZE;

	__asm__ volatile("sgdt %0" : "=m"(s->platform_gdt));
	if (s->platform_gdt.limit >= SELECTOR_CODE)
		SKIP(t, "the platform's GDT leaves no room for ring-3 segments");
	memcpy(s->gdt, s->platform_gdt.base, s->platform_gdt.limit + 1U);
	s->gdt[SELECTOR_CODE / 8] = DESCRIPTOR_CODE;
	s->gdt[SELECTOR_DATA / 8] = DESCRIPTOR_DATA;
	s->gdt[SELECTOR_USER_DATA / 8] = DESCRIPTOR_DATA | DESCRIPTOR_RING3;
	s->gdt[SELECTOR_USER_CODE / 8] = DESCRIPTOR_CODE | DESCRIPTOR_RING3;
	s->gdt[SELECTOR_TSS / 8] = DESCRIPTOR_TSS | (sizeof(x86->tss) - 1) |
				   (tss & BITS(23, 0)) << 16 | (tss & BITS(31, 24)) << 32;
	s->gdt[SELECTOR_TSS / 8 + 1] = tss >> 32;
	x86->tss[1] = (u32)stack; /* RSP0 */
	x86->tss[2] = (u32)(stack >> 32);
	x86->tss[25] = sizeof(x86->tss) << 16; /* no I/O bitmap */

	/* Going to ring 3 drops FS and GS, and loading them again overwrites their bases. */
	msr_preserve(t, MSR_FS_BASE);
	msr_preserve(t, MSR_GS_BASE);
	selectors_save(&s->platform);
	check_defer(t, restore_gdt, s);
	check_defer(t, restore_selectors, s);
	load_gdt(&ours);
	load_tr(SELECTOR_TSS);
}

const struct usermode *usermode_open(struct check *t)
{
	struct table_register gdt;
	struct space *s;
	u64 *root;

	__asm__ volatile("sgdt %0" : "=m"(gdt));
	if ((uintptr_t)gdt.base - (uintptr_t)x86_of(t)->arena < CHECK_ARENA_SIZE)
		return &((struct space *)((u8 *)gdt.base - offsetof(struct space, gdt)))->usermode;
	s = check_alloc(t, sizeof(*s), 16);
	root = paging_copy_root(t, &s->usermode.unmapped);
	paging_open(t, root, image_start, (size_t)(image_end - image_start));
	paging_open(t, root, x86_of(t)->stack, STACK_SIZE);
	paging_open(t, root, x86_of(t)->arena, CHECK_ARENA_SIZE);
	s->usermode.cr3[0] = (uintptr_t)root;
	s->usermode.cr3[1] =
		(uintptr_t)memcpy(check_reserve(t, PAGE_SIZE, PAGE_SIZE), root, PAGE_SIZE);

	load_segments(t, s);
	trap_gate(t, VECTOR_USER_RETURN, usermode_back);
	/* Without PGE and PCIDE, no translation outlives a change of CR3. */
	write_cr4(read_cr4() & ~(CR4_SMEP | CR4_SMAP | CR4_PKE | CR4_LASS | CR4_PGE | CR4_PCIDE));
	write_cr3(s->usermode.cr3[0]);
	return &s->usermode;
}
