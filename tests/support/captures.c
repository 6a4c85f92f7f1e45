#include "tests/support/captures.h"

#include "host/cli/report/capture.h"
#include "lib/report.h"

#define SKIPPED "ok 3 pebs.regs # SKIP CPUID.1:EDX[21] (DS) is 0\n"

const char passing[] =
	HEADER "# start pt.flow.maze\nok 1 pt.flow.maze\n#   branches: 4096\n"
	       "# start pt.msr.ctl\nok 2 pt.msr.ctl # XFAIL BDM106 [RET]\n" SKIPPED
	       "# pmucheck: PASS pass=1 fail=0 skip=1 inconclusive=0 known=1 exercised=1 crc32=";
const char failing[] =
	HEADER "# start pt.flow.maze\nnot ok 1 pt.flow.maze\n#   expected: 1\n#   observed: 0\n"
	       "#   context:   000025 tip 0x6a9a640, \"quoted\" <&> \\EFI\\root, ok 2 or not ok 3\n"
	       "# start pt.msr.ctl\nok 2 pt.msr.ctl\n" SKIPPED
	       "# pmucheck: FAIL pass=1 fail=1 skip=1 inconclusive=0 known=0 exercised=1 crc32=";

int roll(size_t sides)
{
	static GRand *dice;

	dice = dice ? dice : g_rand_new_with_seed(1);
	return g_rand_int_range(dice, 0, (gint32)sides);
}

char *sealed(const char *text)
{
	return g_strdup_printf("%s%08x\n", text, report_crc(0, text, strlen(text)));
}

struct log *read_bytes(const char *bytes, size_t size)
{
	size_t most = roll(2) && size < MIB(1) ? 8 : 8192;
	struct capture *capture = capture_new();
	struct log *log;

	for (size_t at = 0, piece; at < size; at += piece) {
		g_autofree char *copy = NULL;

		piece = 1 + (size_t)roll(MIN(most, size - at));
		copy = g_memdup2(bytes + at, piece);
		capture_feed(capture, copy, piece);
	}
	capture_end(capture);
	log = log_from_scan("test", capture->result);
	capture_free(capture);
	return log;
}

enum outcome outcome_of(const char *text)
{
	struct log *log = read_bytes(text, strlen(text));
	enum outcome outcome = log->outcome;

	log_free(log);
	return outcome;
}
