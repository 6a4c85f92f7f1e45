/* The user's own event, from `count.event=`. */
#include "arch/x86/count/measure.h"
#include "arch/x86/count/request.h"
#include "arch/x86/usermode.h"

#define ROUNDS 1024
#define ENOUGH_TO_WRAP 64

static struct count_request read_request(struct check *t)
{
	struct count_request request;
	char data[144];
	struct text error = TEXT(data);

	if (!count_parse_request(caps_of(t), t->settings->value[KEY_COUNT_EVENT], &request, &error))
		SKIP(t, "%s", data);
	return request;
}

static void vet_request(struct check *t)
{
	read_request(t);
}

/* An event of ring 3 alone is counted there, in the loops that can run there. */
static u64 run_request(struct counting *c, const struct count_request *request, enum count_loop id)
{
	const struct workload *loop =
		count_make_loop(c, id, id == LOOP_EXITS ? ROUNDS / 16 : ROUNDS);
	const struct workload in_ring3 = workload_in_ring3(loop);
	bool user = !(request->select & SELECT_OS);

	if (user && id == LOOP_EXITS)
		return 0;
	count_run(c, user ? &in_ring3 : loop);
	return c->counts[request->counter];
}

static void plan_request(struct counting *c, const struct count_request *request, u64 enable,
			 u64 start)
{
	count_only(c, request->counter, PMU_INSTRUCTIONS);
	c->selects[request->counter] = request->select | enable;
	c->starts[request->counter] = start;
}

static void count_known_answer(struct counting *c, const struct count_request *request)
{
	plan_request(c, request, SELECT_ENABLE, 0);
	run_request(c, request,
		    request->id == PMU_CALLS || request->id == PMU_RETURNS ? LOOP_CALLS
									   : LOOP_MIXED);

	u64 truth = count_truth(c, request->id);
	struct range allowed = count_allowed(c, request->id, truth);

	if (truth)
		EXPECT_EXACT(c, c->counts[request->counter], allowed.first - ENOUGH_TO_WRAP / 2,
			     allowed.last + ENOUGH_TO_WRAP / 2, "the count of %s in %s",
			     c->events[request->id].name, count_loop_name(c->loop_id));
}

/* A first run may have had events that later ones lack, so it wraps early. */
static void count_to_overflow(struct counting *c, const struct count_request *request,
			      enum count_loop loop)
{
	unsigned n = request->counter;

	plan_request(c, request, SELECT_ENABLE, -2ULL);
	if (run_request(c, request, loop) < ENOUGH_TO_WRAP / 2)
		check_left_out(c->check, "the overflow: the event did not recur");
	else if (c->pmu->caps.status_msr)
		EXPECT(c->check, c->status & BIT(n),
		       COUNTER_NAME " wrapped, but its status bit is clear", COUNTER_ARGS(n));
}

static void custom(struct check *t)
{
	struct counting *c = count_open(t);
	const struct count_request request = read_request(t);
	enum count_loop best = LOOP_NOPS;
	u64 most = 0;

	if (!(request.select & SELECT_OS))
		usermode_open(t);
	if (request.id != PMU_EVENT_COUNT)
		MEASURE(c, count_known_answer(c, &request));
	plan_request(c, &request, SELECT_ENABLE, 0);
	for (enum count_loop loop = 0; loop <= LOOP_FLOPS; loop++) {
		u64 counted = run_request(c, &request, loop);

		if (counted > most) {
			most = counted;
			best = loop;
		}
	}
	if (!most)
		INCONCLUSIVE(t,
			     "no loop raised event 0x%llx on " COUNTER_NAME
			     "; it may need another counter=",
			     request.select & ~SELECT_RINGS, COUNTER_ARGS(request.counter));
	check_measured(t, "event 0x%llx on " COUNTER_NAME ": at most %llu, in %s",
		       request.select & ~SELECT_RINGS, COUNTER_ARGS(request.counter), most,
		       count_loop_name(best));
	if (most >= ENOUGH_TO_WRAP)
		count_to_overflow(c, &request, best);
	plan_request(c, &request, 0, 0);
	EXPECT_EQ(t, run_request(c, &request, best), 0,
		  "the event's count while its enable was clear");
}
CHECK(custom, "count.event.custom",
      "The event of count.event= counts, overflows, and stops when disabled", .unit = UNIT_COUNTERS,
      .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1",
      .setting = KEY_COUNT_EVENT, .vet = vet_request);
