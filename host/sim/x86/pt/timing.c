/*
 * TSC, TMA, MTC, CYC and CBR (SDM 35.3.6 and 35.8.3). The crystal clock and the core clock both
 * derive from the TSC.
 */
#include "host/sim/x86/pt/unit.h"

/* No instruction takes this many TSC ticks: software has written the TSC. */
#define TSC_JUMP SIM_BIT(28)

__extension__ typedef unsigned __int128 wide;

static uint64_t crystal_at(const struct pt *t, uint64_t tsc)
{
	return (uint64_t)((wide)tsc * t->cpu->id->tsc_denominator / t->cpu->id->tsc_numerator) +
	       t->platform.crystal_offset;
}

/* The first TSC value at which the crystal clock reads `crystal`. */
static uint64_t tsc_at(const struct pt *t, uint64_t crystal)
{
	const wide scaled =
		(wide)(crystal - t->platform.crystal_offset) * t->cpu->id->tsc_numerator;

	return (uint64_t)((scaled + t->cpu->id->tsc_denominator - 1) / t->cpu->id->tsc_denominator);
}

static uint64_t mtc_at(const struct pt *t, uint64_t tsc)
{
	return crystal_at(t, tsc) >> ctl_field(t->config.ctl, CTL_MTC_FREQ);
}

static void schedule_mtc(struct pt *t, uint64_t mtc)
{
	t->timing.mtc = mtc;
	t->timing.next_mtc = configured(t, CTL_MTC_EN)
				     ? tsc_at(t, mtc << ctl_field(t->config.ctl, CTL_MTC_FREQ))
				     : UINT64_MAX;
}

static void run_until(struct pt *t, uint64_t tsc)
{
	struct timing *time = &t->timing;

	time->cycles += (tsc - time->now) * time->ratio;
	time->now = tsc;
}

static void send_mtc(struct pt *t, uint64_t mtc)
{
	t->timing.sent_mtc = mtc;
	SEND(t, PK_MTC, .value = mtc & 0xff);
}

static void pass_mtc(struct pt *t)
{
	struct timing *time = &t->timing;
	const bool skipped = time->after_tma ? chance(t, t->choices.late_first_mtcs)
					     : chance(t, t->choices.skipped_mtcs);

	run_until(t, time->next_mtc);
	if (!skipped)
		send_mtc(t, time->mtc);
	time->after_tma = false;
	schedule_mtc(t, time->mtc + 1);
}

void timing_send_missed_mtc(struct pt *t)
{
	if (configured(t, CTL_MTC_EN) && t->timing.sent_mtc != t->timing.mtc - 1)
		send_mtc(t, t->timing.mtc - 1);
}

static void skip_to_present(struct pt *t)
{
	t->timing.now = t->timing.earliest = t->cpu->tsc;
	schedule_mtc(t, mtc_at(t, t->timing.now) + 1);
}

void timing_start(struct pt *t)
{
	const unsigned int threshold = ctl_field(t->config.ctl, CTL_CYC_THRESH);
	struct timing *time = &t->timing;

	time->ratio = (uint8_t)t->cpu->core_ratio;
	time->cycles = 0;
	time->cyc_threshold = (uint64_t)t->cpu->id->bus_ratio << (threshold ? threshold - 1 : 0);
	skip_to_present(t);
}

void timing_advance(struct pt *t, uint64_t tsc)
{
	struct timing *time = &t->timing;

	if (!configured(t, CTL_MTC_EN | CTL_CYC_EN))
		return;
	if (t->cpu->tsc - time->now >= TSC_JUMP && tsc - time->now >= TSC_JUMP) {
		timing_resume(t);
		return;
	}
	while (tsc >= time->next_mtc && t->trigger_en)
		pass_mtc(t);
	if (tsc > time->now)
		run_until(t, tsc);
}

void timing_approach(struct pt *t)
{
	uint64_t tsc = t->cpu->tsc;

	if (tsc >= t->timing.next_mtc && chance(t, t->choices.held_mtcs))
		tsc = tsc_at(t, mtc_at(t, tsc) << ctl_field(t->config.ctl, CTL_MTC_FREQ)) - 1;
	timing_advance(t, tsc);
}

void timing_intrude(struct pt *t)
{
	timing_advance(t, t->cpu->tsc);
	if (!chance(t, t->choices.intrusions))
		return;
	if (chance(t, 2))
		timing_send_status(t);
	else
		SEND(t, PK_CBR, .value = t->timing.ratio);
}

/* The TSC is read some cycles before its packet is sent, so the last MTCs can be later than it. */
static uint64_t read_tsc(struct pt *t, uint64_t now)
{
	struct timing *time = &t->timing;
	const uint64_t lag = (uint64_t)t->choices.tsc_lag * t->cpu->id->bus_ratio / time->ratio;

	time->earliest = now - MIN(lag, now - time->earliest);
	return time->earliest;
}

void timing_send_status(struct pt *t)
{
	struct timing *time = &t->timing;
	const uint64_t now = configured(t, CTL_MTC_EN | CTL_CYC_EN) ? time->now : t->cpu->tsc;
	const uint64_t tsc = read_tsc(t, now);

	if (configured(t, CTL_TSC_EN))
		SEND(t, PK_TSC, .value = tsc & SIM_MASK(56));
	if (configured(t, CTL_TSC_EN) && configured(t, CTL_MTC_EN)) {
		const uint64_t crystal = crystal_at(t, tsc);

		/* Real parts let an MTC overtake the TMA. */
		if (t->cpu->tsc >= time->next_mtc && time->next_mtc == now + 1)
			pass_mtc(t);
		else
			time->after_tma = true;
		SEND(t, PK_TMA, .value = crystal & 0xffff,
		     .extra = (uint32_t)(tsc - tsc_at(t, crystal)));
	}
	SEND(t, PK_CBR, .value = time->ratio);
}

void timing_resume(struct pt *t)
{
	skip_to_present(t);
	timing_send_status(t);
}

uint64_t timing_take_cycles(struct pt *t)
{
	struct timing *time = &t->timing;
	uint64_t cycles;

	if (time->cycles < time->cyc_threshold)
		return 0;
	cycles = time->cycles / t->cpu->id->bus_ratio;
	time->cycles -= cycles * t->cpu->id->bus_ratio;
	return cycles;
}
