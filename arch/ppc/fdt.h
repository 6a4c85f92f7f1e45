/* A reader of flat device trees. A node is the offset of its name, and 0 is none. */
#ifndef ARCH_PPC_FDT_H
#define ARCH_PPC_FDT_H

#include "lib/text.h"

struct fdt {
	const u8 *data;
	u32 size;
};

/* False unless `data` starts a tree of at most `limit` bytes. Nothing outside it is ever read. */
bool fdt_open(struct fdt *tree, const void *data, size_t limit);

/* A step of the path matches with or without its unit address. */
u32 fdt_find(const struct fdt *tree, const char *path);
u32 fdt_child(const struct fdt *tree, u32 parent);
u32 fdt_sibling(const struct fdt *tree, u32 node);

/* Copies at most `size` bytes, and returns how many. */
size_t fdt_property(const struct fdt *tree, u32 node, const char *name, void *value, size_t size);

/* The first aligned address from `start` on with `size` bytes free of the tree's reservations. */
u64 fdt_skip_reserved(const struct fdt *tree, u64 start, u64 size, u64 align);

#endif
