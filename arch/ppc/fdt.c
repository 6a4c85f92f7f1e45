#include "arch/ppc/fdt.h"

#define MAGIC 0xd00dfeed
#define HEADER_SIZE 40
enum {
	AT_MAGIC = 0,
	AT_SIZE = 4,
	AT_STRUCTURE = 8,
	AT_STRINGS = 12,
	AT_RESERVED = 16
};
enum token {
	OUTSIDE,
	BEGIN_NODE,
	END_NODE,
	PROPERTY,
	NOP
};

/* Zero outside the tree, which ends every walk. */
static u32 cell(const struct fdt *tree, u64 at)
{
	return at + 4 <= tree->size ? __builtin_bswap32(le32(tree->data + at)) : 0;
}

static u64 two_cells(const struct fdt *tree, u64 at)
{
	return (u64)cell(tree, at) << 32 | cell(tree, at + 4);
}

static struct span string(const struct fdt *tree, u64 at)
{
	struct span text = { (const char *)tree->data + MIN(at, tree->size), 0 };

	while (at + text.length < tree->size && text.at[text.length])
		text.length++;
	return text;
}

static u64 after_token(const struct fdt *tree, u64 at)
{
	if (cell(tree, at) == BEGIN_NODE)
		return at + 4 + ALIGN_UP(string(tree, at + 4).length + 1, 4);
	if (cell(tree, at) == PROPERTY)
		return at + 12 + ALIGN_UP((u64)cell(tree, at + 4), 4);
	return at + 4;
}

static u64 inside(const struct fdt *tree, u32 node)
{
	return node ? after_token(tree, node - 4) : tree->size;
}

static bool precedes_nodes(u32 token)
{
	return token == PROPERTY || token == NOP;
}

static u32 node_from(const struct fdt *tree, u64 at)
{
	while (precedes_nodes(cell(tree, at)))
		at = after_token(tree, at);
	return cell(tree, at) == BEGIN_NODE ? (u32)at + 4 : 0;
}

bool fdt_open(struct fdt *tree, const void *data, size_t limit)
{
	*tree = (struct fdt){ data, limit < HEADER_SIZE ? 0 : HEADER_SIZE };

	bool good = cell(tree, AT_MAGIC) == MAGIC && cell(tree, AT_SIZE) <= limit;

	tree->size = good ? cell(tree, AT_SIZE) : 0;
	return good;
}

u32 fdt_child(const struct fdt *tree, u32 parent)
{
	return node_from(tree, inside(tree, parent));
}

u32 fdt_sibling(const struct fdt *tree, u32 node)
{
	u64 at = inside(tree, node);

	for (u32 depth = 1; depth; at = after_token(tree, at)) {
		u32 token = cell(tree, at);

		if (token == BEGIN_NODE)
			depth++;
		else if (token == END_NODE)
			depth--;
		else if (!precedes_nodes(token))
			return 0;
	}
	return node_from(tree, at);
}

static bool has_name(const struct fdt *tree, u32 node, struct span wanted)
{
	struct span name = string(tree, node);

	if (!span_has(wanted, '@'))
		name = span_cut(&name, '@');
	return name.length == wanted.length && !memcmp(name.at, wanted.at, name.length);
}

u32 fdt_find(const struct fdt *tree, const char *path)
{
	u32 node = node_from(tree, cell(tree, AT_STRUCTURE));

	for (struct span rest = span_of(path + 1); rest.length;) {
		struct span step = span_cut(&rest, '/');

		node = fdt_child(tree, node);
		while (node && !has_name(tree, node, step))
			node = fdt_sibling(tree, node);
	}
	return node;
}

size_t fdt_property(const struct fdt *tree, u32 node, const char *name, void *value, size_t size)
{
	u64 strings = cell(tree, AT_STRINGS);

	for (u64 at = inside(tree, node); precedes_nodes(cell(tree, at));
	     at = after_token(tree, at)) {
		size_t length = cell(tree, at + 4);

		if (cell(tree, at) != PROPERTY || at + 12 + length > tree->size ||
		    !span_is(string(tree, strings + cell(tree, at + 8)), name))
			continue;
		memcpy(value, tree->data + at + 12, MIN(length, size));
		return MIN(length, size);
	}
	return 0;
}

u64 fdt_skip_reserved(const struct fdt *tree, u64 start, u64 size, u64 align)
{
	const u64 list = cell(tree, AT_RESERVED), nowhere = BIT(62);

	start = ALIGN_UP(start, align);
	for (u64 at = list; two_cells(tree, at + 8) && start < nowhere;) {
		u64 first = MIN(two_cells(tree, at), nowhere);
		u64 end = first + MIN(two_cells(tree, at + 8), nowhere);
		bool overlaps = start < end && first < start + size;

		if (overlaps)
			start = ALIGN_UP(end, align);
		at = overlaps ? list : at + 16; /* the list is in no order */
	}
	return start;
}
