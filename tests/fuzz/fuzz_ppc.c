/* Any bytes, as a flat device tree, as `ppc.events`, and as sample registers. */
#include <glib.h>

#include "arch/ppc/events/event_list.h"
#include "arch/ppc/fdt.h"
#include "arch/ppc/samples.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void as_tree(const u8 *data, size_t size)
{
	struct fdt tree;
	char value[16];

	if (!fdt_open(&tree, data, size))
		return;
	for (u32 node = fdt_child(&tree, fdt_find(&tree, "/cpus")); node;
	     node = fdt_sibling(&tree, node))
		g_assert(fdt_property(&tree, node, "reg", value, sizeof(value)) <= sizeof(value));
	g_assert(fdt_skip_reserved(&tree, 0x1001, 0x4000, 0x1000) % 0x1000 == 0);
}

static void as_events(const struct model *model, const u8 *data, size_t size)
{
	g_autofree char *setting = g_strndup((const char *)data, size);
	struct event_list list;
	char reason[160];
	struct text why = TEXT(reason);

	if (event_list_read(model, setting, &list, &why))
		g_assert(list.count && list.count <= pmc_count(model));
	else
		g_assert(why.length);
}

static void as_sample(const struct model *model, const u8 *data)
{
	static const struct loop_instruction loads[0x88 / 4];
	const struct sample_truth truth = {
		.loop = 0x100, .loop_end = 0x188, .instructions = loads, .kinds = ANY_KIND
	};
	struct power_registers raw;

	memcpy(&raw, data, sizeof(raw));

	struct power_sample sample = power_decode(model->layout, &raw);

	g_assert(sample_judge(model, &truth, &sample).kind < KIND_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const u32 versions[] = { 0x39, 0x3b, 0x3e, 0x4a, 0x4d, 0x4e, 0x80 };
	const struct model *model = model_find(versions[size % COUNT(versions)] << 16);

	as_tree(data, size);
	as_events(model, data, size);
	if (size >= sizeof(struct power_registers))
		as_sample(model, data);
	return 0;
}
