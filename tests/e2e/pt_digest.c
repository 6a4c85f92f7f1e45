/* Sends seeded traces through all paths of the PT decoder, and prints totals to compare by host. */
#include <stdio.h>

#include "tests/support/pt_paths.h"

#define TRACES 80
#define TRACE_SIZE 8192

/* PSB, CBR, MODE.Exec, FUP and PSBEND. */
static const char start[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
			    "\x02\x03\x20\x00\x99\x01\x3d\x00\x10\x02\x23";

/* Turns the random bytes at `at` into a packet, and returns its size. */
static size_t shape_packet(u8 *at, u64 choice, u8 *mtc)
{
	switch (choice) {
	case 0:
		at[0] = 0; /* PAD */
		return 1;
	case 1:
		at[0] = HEADER_MTC;
		*mtc = (u8)(*mtc + (at[1] % 64 ? 1 : at[2])); /* now and then out of step */
		at[1] = *mtc;
		return 2;
	case 2:
		at[0] |= 3; /* CYC */
		at[1] &= 0xfe;
		return at[0] & HEADER_CYC_MORE ? 2 : 1;
	case 3:
		at[0] = (u8)(HEADER_TIP | "\1\2\3\4\6"[at[0] % 5] << 5);
		return 1 + IP_PAYLOAD_SIZE(at[0]);
	case 29:
		at[0] = HEADER_EXTENDED;
		at[1] = EXTENDED_LONG_TNT;
		at[2] %= 64; /* few branches; none is reserved */
		memset(at + 3, 0, 5);
		return 8;
	case 30:
	case 31:
		at[0] = HEADER_EXTENDED;
		at[1] = choice == 30 ? EXTENDED_PIP : EXTENDED_LONG_TNT;
		return 8;
	default:
		at[0] = MAX(at[0] & 0xfe, 4); /* a short TNT */
		return 1;
	}
}

/* What an idle core sends, with or without CYCs. */
static size_t shape_idle_packet(u8 *at, bool cycs, u8 *mtc)
{
	size_t size = 0;

	if (cycs) {
		at[0] |= at[2] % 32 ? HEADER_CYC_MORE : 0;
		size = shape_packet(at, 2, mtc);
	}
	return size + shape_packet(at + size, 1, mtc);
}

int main(void)
{
	static const u8 kinds[] = { PKT_PAD, PKT_MTC, PKT_CYC, PKT_TIP, PKT_PIP, PKT_TNT };
	static u8 bytes[TRACE_SIZE + PACKET_MAX_SIZE];
	u64 seed = 1, counts[COUNT(kinds)] = { 0 }, bits = 0, taken = 0, faults = 0;

	for (size_t trace = 0; trace < TRACES; trace++) {
		size_t size = sizeof(start) - 1;
		struct stream s;
		u8 mtc = 0;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = i < size ? (u8)start[i] : (u8)random_next(&seed);
		while (size < TRACE_SIZE) {
			u64 choice = random_next(&seed) % (trace % 2 ? 32 : 8);

			size += size / 512 % 4 == 1
					? shape_idle_packet(bytes + size, trace % 3, &mtc)
					: shape_packet(bytes + size, choice, &mtc);
		}
		pt_paths_check(&s, NULL, bytes, size, trace * 97);
		for (size_t i = 0; i < COUNT(kinds); i++)
			counts[i] += s.count[kinds[i]];
		bits += s.tnt_bits;
		taken += s.tnt_taken;
		faults += s.fault_count;
	}
	for (size_t i = 0; i < COUNT(kinds); i++)
		printf("%llu ", counts[i]);
	printf("%llu %llu %llu\n", bits, taken, faults);
	return 0;
}
