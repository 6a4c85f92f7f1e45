/* Turns trace bytes into packets. */
#include "lib/decode/pt_packet.h"

#define PSB_HALF 0x8202820282028202
#define PSB_TAIL_MIN 6 /* no other packet can swallow more than ten bytes */
#define CYC_MAX_SIZE 9 /* 61 bits; one more byte would not fit the count */

/* Packets that start with HEADER_EXTENDED, by their second byte. */
static const struct {
	u8 kind, size;
} extended[256] = {
	[0x03] = { PKT_CBR, 4 },       [0x12] = { PKT_PTW, 6 },	   [0x13] = { PKT_CFE, 4 },
	[0x22] = { PKT_PWRE, 4 },      [0x23] = { PKT_PSBEND, 2 }, [0x32] = { PKT_PTW, 10 },
	[0x33] = { PKT_BEP, 2 },       [0x43] = { PKT_PIP, 8 },	   [0x53] = { PKT_EVD, 11 },
	[0x62] = { PKT_EXSTOP, 2 },    [0x63] = { PKT_BBP, 3 },	   [0x73] = { PKT_TMA, 7 },
	[0x82] = { PKT_PSB, 16 },      [0x92] = { PKT_PTW, 6 },	   [0xa2] = { PKT_PWRX, 7 },
	[0x83] = { PKT_TRACESTOP, 2 }, [0xa3] = { PKT_TNT, 8 },	   [0xb2] = { PKT_PTW, 10 },
	[0xb3] = { PKT_BEP, 2 },       [0xc2] = { PKT_MWAIT, 10 }, [0xc3] = { PKT_MNT, 11 },
	[0xc8] = { PKT_VMCS, 7 },      [0xe2] = { PKT_EXSTOP, 2 }, [0xf3] = { PKT_OVF, 2 },
};

static bool is_psb(const u8 *b)
{
	return le64(b) == PSB_HALF && le64(b + 8) == PSB_HALF;
}

/*
 * The parsers may read PACKET_MAX_SIZE bytes. Each sets the size, and returns false for a
 * reserved encoding; the size is then the number of bytes that it took to tell.
 */
static bool parse_long_tnt(const u8 *b, struct packet *p)
{
	u64 marked = le64(b) >> 16;

	if (marked < 2)
		return false;
	p->tnt.count = (u8)(63 - __builtin_clzll(marked));
	p->value = marked ^ BIT(p->tnt.count);
	return true;
}

static void parse_power(const u8 *b, struct packet *p)
{
	if (p->kind == PKT_MWAIT) {
		p->mwait.hints = b[2];
		p->mwait.extensions = b[6] & 3;
	} else if (p->kind == PKT_PWRE) {
		p->pwre.hardware = b[2] >> 7;
		p->pwre.state = b[3] >> 4;
		p->pwre.substate = b[3] & 0xf;
	} else {
		p->pwrx.last = b[2] >> 4;
		p->pwrx.deepest = b[2] & 0xf;
		p->pwrx.wake = b[3] & 0xf;
	}
}

static bool parse_extended(const u8 *b, struct packet *p)
{
	p->kind = extended[b[1]].kind;
	p->size = MAX(extended[b[1]].size, 2);
	switch (p->kind) {
	case PKT_PAD: /* a gap in the table */
		return false;
	case PKT_PSB:
		return is_psb(b);
	case PKT_TNT:
		return parse_long_tnt(b, p);
	case PKT_MNT:
		p->value = le64(b + 3);
		return b[2] == 0x88;
	case PKT_PIP:
		p->value = le64(b) >> 17 << 5;
		p->pip.non_root = b[2] & 1;
		break;
	case PKT_VMCS:
		p->value = (le64(b + 2) & BITS(39, 0)) << 12;
		break;
	case PKT_TMA:
		p->value = le16(b + 2);
		p->tma.fast = le16(b + 5) & 0x1ff;
		break;
	case PKT_CBR:
		p->value = b[2];
		break;
	case PKT_PTW:
		p->ptw.bytes = (u8)(p->size - 2);
		p->value = p->ptw.bytes == 8 ? le64(b + 2) : le32(b + 2);
		/* fall through */
	case PKT_EXSTOP:
	case PKT_BEP:
		p->fup_follows = b[1] & EXTENDED_FUP_FOLLOWS;
		break;
	case PKT_MWAIT:
	case PKT_PWRE:
	case PKT_PWRX:
		parse_power(b, p);
		break;
	case PKT_BBP:
		p->block.type = b[2] & 0x1f;
		p->block.bytes = b[2] >> 7 ? 4 : 8;
		break;
	case PKT_CFE:
		p->fup_follows = b[2] >> 7;
		p->cfe.type = b[2] & 0x1f;
		p->cfe.vector = b[3];
		break;
	case PKT_EVD:
		p->evd.type = b[2] & 0x3f;
		p->value = le64(b + 3);
		break;
	default:
		break;
	}
	return true;
}

static bool parse_cyc(const u8 *b, struct packet *p)
{
	bool more = b[0] & HEADER_CYC_MORE;

	p->kind = PKT_CYC;
	p->value = b[0] >> 3;
	for (; more && p->size < CYC_MAX_SIZE; p->size++) {
		p->value |= (u64)(b[p->size] >> 1) << (7 * p->size - 2);
		more = b[p->size] & 1;
	}
	return !more;
}

/* For a CYC whose second byte could start an OVF. Without the third byte, it counts as cut. */
static void find_ovf_in_cyc(const u8 *b, size_t have, struct packet *p)
{
	if (have < 3) {
		p->size = 3;
	} else if (b[2] == EXTENDED_OVF) {
		p->size = 1;
		p->value = b[0] >> 3;
	}
}

static bool parse_ip(const u8 *b, enum packet_kind kind, u64 last_ip, struct packet *p)
{
	p->kind = kind;
	p->ip.bytes = b[0] >> 5;
	if (!p->ip.bytes)
		return true;
	p->size = (u8)(1 + IP_PAYLOAD_SIZE(b[0]));
	p->value = packet_expand_ip(last_ip, p->ip.bytes, le64(b + 1));
	return p->size > 1;
}

/* Headers whose low five bits are 0x19. */
static bool parse_fixed(const u8 *b, struct packet *p)
{
	switch (b[0]) {
	case 0x19:
		p->kind = PKT_TSC;
		p->size = 8;
		p->value = le64(b) >> 8;
		return true;
	case HEADER_MTC:
		p->kind = PKT_MTC;
		p->size = 2;
		p->value = b[1];
		return true;
	case 0x99:
		p->kind = b[1] >> 5 ? PKT_MODE_TSX : PKT_MODE_EXEC;
		p->size = 2;
		p->value = b[1] & (p->kind == PKT_MODE_TSX ? 3 : 7);
		return b[1] >> 5 < 2;
	case 0xd9:
		p->kind = PKT_TRIG;
		p->size = b[1] & BIT(6) ? 5 : 3;
		p->fup_follows = b[1] >> 7;
		p->trig.more = b[1] & BIT(5);
		p->trig.triggers = b[2];
		p->value = p->size == 5 ? le16(b + 3) : 0;
		return true;
	default:
		return false;
	}
}

static bool parse(const struct packet_reader *r, const u8 *b, struct packet *p)
{
	*p = (struct packet){ .offset = reader_offset(r), .size = 1, .in_psb = r->in_psb };
	if (r->item_bytes && (b[0] & 7) == 4) {
		p->kind = PKT_BIP;
		p->size = (u8)(1 + r->item_bytes);
		p->block.type = r->block_type;
		p->block.bytes = r->item_bytes;
		p->block.id = b[0] >> 3;
		p->value = r->item_bytes == 8 ? le64(b + 1) : le32(b + 1);
		return true;
	}
	if (HEADER_IS_TNT(b[0])) {
		p->kind = PKT_TNT;
		p->tnt.count = (u8)TNT_COUNT(b[0]);
		p->value = (u64)TNT_BITS(b[0]);
		return true;
	}
	if (!(b[0] & 1))
		return !b[0] || parse_extended(b, p);
	if (HEADER_IS_CYC(b[0]))
		return parse_cyc(b, p);
	switch (b[0] & HEADER_IP_MASK) {
	case HEADER_TIP:
		return parse_ip(b, PKT_TIP, r->last_ip, p);
	case HEADER_FUP:
		return parse_ip(b, PKT_FUP, r->last_ip, p);
	case 0x11:
		return parse_ip(b, PKT_TIP_PGE, r->last_ip, p);
	case 0x01:
		return parse_ip(b, PKT_TIP_PGD, r->last_ip, p);
	default:
		return parse_fixed(b, p);
	}
}

/* Keeps what later packets need in order to be read. */
static void remember(struct packet_reader *r, struct packet *p)
{
	switch (p->kind) {
	case PKT_TIP:
	case PKT_TIP_PGE:
	case PKT_TIP_PGD:
	case PKT_FUP:
		if (p->ip.bytes)
			r->last_ip = p->value;
		break;
	case PKT_PSB:
		r->last_ip = 0;
		r->item_bytes = 0;
		r->in_psb = p->in_psb = true;
		break;
	case PKT_OVF:
		r->item_bytes = 0;
		r->in_psb = p->in_psb = false;
		break;
	case PKT_PSBEND:
		r->in_psb = false;
		break;
	case PKT_BBP:
		r->block_type = p->block.type;
		r->item_bytes = p->block.bytes;
		break;
	case PKT_BEP:
		r->item_bytes = 0;
		break;
	default:
		break;
	}
}

static size_t span_left(const struct packet_reader *r)
{
	return (size_t)(r->end - r->pos);
}

/* count must not exceed reader_left(). */
static void advance(struct packet_reader *r, size_t count)
{
	while (count >= span_left(r) && r->more_count) {
		count -= span_left(r);
		r->pos = r->more->bytes;
		r->end = r->pos + r->more->size;
		r->end_offset += r->more->size;
		r->more++;
		r->more_count--;
	}
	r->pos += count;
}

/* Copies the next bytes, across spans, and pads with zeros. Returns how many there were. */
static size_t gather(struct packet_reader r, u8 *to, size_t size)
{
	size_t got = 0;

	memset(to, 0, size);
	for (advance(&r, 0); got < size && span_left(&r); advance(&r, 1))
		to[got++] = *r.pos;
	return got;
}

/* Only a PSB's 02 82 pairs can follow each other, but a payload just before it may end in some. */
static void skip_false_start(struct packet_reader *r)
{
	struct packet_reader ahead = *r;
	size_t pairs = 0;
	u8 pair[2];

	for (; gather(ahead, pair, 2) == 2 && le16(pair) == (u16)PSB_HALF; pairs++)
		advance(&ahead, 2);
	advance(r, pairs % 8 * 2);
}

/* Stops at the next PSB, or else among the last bytes, which could still begin one. */
static bool find_psb(struct packet_reader *r)
{
	u8 window[PACKET_MAX_SIZE];

	for (;; advance(r, 1)) {
		const u8 *pos = r->pos;

		/* Every PSB covers one of the eight-byte words that this loop samples. */
		while (r->end - pos >= 24 && le64(pos + 8) != PSB_HALF &&
		       le64(pos + 8) != (PSB_HALF << 8 | PSB_HALF >> 56))
			pos += 8;
		r->pos = pos;
		if (span_left(r) < sizeof(window)) {
			if (gather(*r, window, sizeof(window)) < sizeof(window))
				return false;
			pos = window;
		}
		if (is_psb(pos))
			break;
	}
	skip_false_start(r);
	r->lost = false;
	r->item_bytes = 0;
	return true;
}

/*
 * A packet that was cut short takes its missing bytes from the PSB after it. What is left of that
 * PSB is no packet. Returns its size, if `b` is such a rest and not a PSB damaged in the middle.
 */
static u8 psb_tail_size(const u8 *b)
{
	u8 size = 0;

	while (size < PACKET_MAX_SIZE && le16(b + size) == (u16)PSB_HALF)
		size += 2;
	if (size < PSB_TAIL_MIN || (size < 14 && le16(b + 14) == (u16)PSB_HALF))
		return 0;
	return size;
}

static void take_psb_tail(struct packet_reader *r, struct packet *p)
{
	advance(r, r->psb_tail);
	r->psb_tail = 0;
	r->lost = false;
	*p = (struct packet){ .offset = reader_offset(r) - PACKET_MAX_SIZE,
			      .kind = PKT_PSB,
			      .size = PACKET_MAX_SIZE };
	remember(r, p);
}

void reader_init(struct packet_reader *r, const u8 *bytes, size_t size)
{
	*r = (struct packet_reader){ .pos = bytes, .end = bytes + size, .end_offset = size };
}

void reader_init_spans(struct packet_reader *r, const struct byte_span *spans, size_t count)
{
	*r = (struct packet_reader){ .more = spans, .more_count = count };
	advance(r, 0);
}

void reader_refill(struct packet_reader *r, const u8 *bytes, size_t size)
{
	r->end_offset = reader_offset(r) + size;
	r->pos = bytes;
	r->end = bytes + size;
}

u64 reader_left(const struct packet_reader *r)
{
	u64 left = span_left(r);

	for (size_t i = 0; i < r->more_count; i++)
		left += r->more[i].size;
	return left;
}

bool reader_next(struct packet_reader *r, struct packet *p)
{
	u8 window[PACKET_MAX_SIZE];
	const u8 *b;
	size_t have;
	bool good;

	if (r->lost) {
		if (r->psb_tail) {
			take_psb_tail(r, p);
			return true;
		}
		if (!find_psb(r))
			return false;
	}
	b = r->pos;
	have = span_left(r);
	if (have < sizeof(window)) {
		have = gather(*r, window, sizeof(window));
		b = window;
	}
	good = parse(r, b, p);
	if (r->ovf_cuts_cyc && p->kind == PKT_CYC && b[0] & HEADER_CYC_MORE &&
	    b[1] == HEADER_EXTENDED)
		find_ovf_in_cyc(b, have, p);
	if (p->size > have)
		return false;
	if (!good) {
		*p = (struct packet){ .offset = p->offset, .kind = PKT_BAD, .size = 1 };
		p->value = (u64)b[0] << 8 | b[1];
		r->lost = true;
		if (psb_tail_size(b) && p->offset + psb_tail_size(b) >= PACKET_MAX_SIZE)
			r->psb_tail = psb_tail_size(b) - 1;
	}
	remember(r, p);
	advance(r, p->size);
	return true;
}

bool reader_find(struct packet_reader *r, u32 kinds, struct packet *p)
{
	while (reader_next(r, p))
		if (kinds & PKT_SET(p->kind))
			return true;
	return false;
}
