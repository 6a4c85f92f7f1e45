/*
 * The branches of a trace as two plain lists, for a caller that knows what they should be. How TNT
 * bits were split into packets, and how addresses were compressed, no longer shows in them.
 */
#ifndef LIB_DECODE_PT_GATHER_H
#define LIB_DECODE_PT_GATHER_H

#include "lib/decode/pt_rules.h"

#define GATHER_BITS 16384
#define GATHER_TARGETS 512
#define GATHER_BLOCK 128 /* bytes of trace by which the lists can overshoot those two */
#define TNT_MAX_COUNT 47

struct target {
	u64 ip;
	u64 bits_before; /* how many of the list's TNT bits came ahead of this TIP */
};

/* Start with zeros. After stream_gather(), two targets with an IP of 0 follow the last. */
struct gathered {
	size_t bit_count, target_count;
	struct target targets[GATHER_TARGETS + GATHER_BLOCK / 3 + 3];
	u8 bits[GATHER_BITS / 8 + GATHER_BLOCK +
		16]; /* the oldest is the top bit of the first byte */
};

enum gather_end {
	GATHER_FULL,
	GATHER_STOPPED, /* at a packet that is no TNT, TIP, filler or timing */
	GATHER_END,
};

/*
 * Adds to the lists, and applies the stream rules to all that it reads, *stop included. The counts
 * in s are kept up, except tnt_taken.
 */
enum gather_end stream_gather(struct stream *s, struct packet_reader *r, struct gathered *g,
			      struct packet *stop);

/* Makes room, by forgetting that many targets and whole bytes of bits. */
void gathered_drop(struct gathered *g, size_t targets, size_t bit_bytes);

/* At least 57 bits from that one on, the oldest on top. Those past bit_count are undefined. */
static inline u64 gathered_bits(const struct gathered *g, size_t first)
{
	return __builtin_bswap64(le64(g->bits + first / 8)) << first % 8;
}

#endif
