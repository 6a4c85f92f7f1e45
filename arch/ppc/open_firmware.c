/* SLOF and VOF: the IEEE 1275 client interface, and RTAS for CPUs and power. */
#include "arch/ppc/firmware.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/papr.h"

#define FAILED 0xffffffffU
#define CELLS_MAX 8

/* Both interfaces take 32-bit cells, so all that we pass them lies below 4 GiB. */
#define CELL(pointer) ((u32)(uintptr_t)(pointer))
#define CELLS(...) (const u32[]){ __VA_ARGS__ }, COUNT(((const u32[]){ __VA_ARGS__ }))

struct request {
	u32 service, inputs, outputs;
	u32 cell[CELLS_MAX];
};

static struct firmware open_firmware;
static uintptr_t client_entry;
static u32 screen, keyboard; /* the firmware's own console, unless that is the terminal */
static u32 terminal;	     /* the hypervisor's; 0 if there is none */

static struct {
	u32 base, entry;
	u32 query_cpu, start_cpu, stop_self, power_off, reboot, time_of_day; /* tokens, or FAILED */
} rtas;

static struct request request_for(u32 service, const u32 *inputs, size_t count, u32 outputs)
{
	struct request request = { service, (u32)count, outputs, { 0 } };

	for (size_t i = 0; i < count + outputs; i++)
		request.cell[i] = i < count ? inputs[i] : FAILED;
	return request;
}

/* Returns the last of the outputs. */
static u32 client(const char *service, u32 outputs, const u32 *inputs, size_t count)
{
	struct request request = request_for(CELL(service), inputs, count, outputs);

	if ((s32)firmware_call32((uintptr_t)&request, 0, client_entry) < 0 || !outputs)
		return FAILED;
	return request.cell[count + outputs - 1];
}

/* Returns the last of the outputs, or FAILED if the first, the status, is not 0. */
static u32 rtas_call(u32 token, u32 outputs, const u32 *inputs, size_t count)
{
	_Alignas(8) struct request request = request_for(token, inputs, count, outputs);

	if (!rtas.entry || token == FAILED)
		return FAILED;
	firmware_call32((uintptr_t)&request, rtas.base, rtas.entry);
	return outputs && !request.cell[count] ? request.cell[count + outputs - 1] : FAILED;
}

static u32 or_none(u32 handle)
{
	return handle == FAILED ? 0 : handle;
}

static node find(const char *path)
{
	return or_none(client("finddevice", 1, CELLS(CELL(path))));
}

static node child(node parent)
{
	return parent ? or_none(client("child", 1, CELLS(parent))) : 0;
}

static node sibling(node of)
{
	return or_none(client("peer", 1, CELLS(of)));
}

static size_t property(node of, const char *name, void *value, size_t size)
{
	u32 length = of ? client("getprop", 1, CELLS(of, CELL(name), CELL(value), (u32)size)) : 0;

	return MIN(or_none(length), size);
}

static void describe(struct text *name)
{
	char model[64];

	tree_string(find("/openprom"), "model", model, sizeof(model));
	text_add(name, "Open Firmware %s", model);
}

static void write(const char *text, size_t length)
{
	if (terminal)
		papr_write(terminal, text, length);
	if (screen)
		client("write", 1, CELLS(screen, CELL(text), (u32)length));
}

static bool key_pressed(void)
{
	char key;

	return (terminal && papr_key_pressed(terminal)) ||
	       (keyboard && client("read", 1, CELLS(keyboard, CELL(&key), 1)) == 1);
}

static void *alloc(size_t size, size_t align)
{
	u32 address = or_none(client("claim", 1, CELLS(0, (u32)size, (u32)align)));

	return (void *)(uintptr_t)address;
}

/* The file lies in the root of the first partition of the device that we were loaded from. */
static bool read_settings(struct settings *settings)
{
	static u8 data[SETTINGS_FILE_MAX + 1];
	char device[256], name[sizeof(device) + sizeof(SETTINGS_NAME) + 4];
	struct span rest =
		span_of(tree_string(find("/chosen"), "bootpath", device, sizeof(device)));
	struct span disk = span_cut(&rest, ':');
	struct text path = TEXT(name);

	if (!disk.length || !tree_string_is(find(device), "device_type", "block"))
		return false;
	text_add(&path, "%.*s:1,\\" SETTINGS_NAME, SPAN_ARGS(disk));

	u32 file = or_none(client("open", 1, CELLS(CELL(name))));

	if (!file)
		return false;

	u32 size = client("read", 1, CELLS(file, CELL(data), sizeof(data)));

	client("close", 0, CELLS(file));
	if (size > sizeof(data))
		settings_refuse(settings, SETTINGS_NAME, "the firmware cannot read it");
	else
		settings_read_file(settings, SETTINGS_NAME, data, size);
	return true;
}

static bool read_clock(struct date *now)
{
	_Alignas(8) struct request request = request_for(rtas.time_of_day, NULL, 0, CELLS_MAX);
	const u32 *cell = request.cell;

	if (!rtas.entry || rtas.time_of_day == FAILED)
		return false;
	firmware_call32((uintptr_t)&request, rtas.base, rtas.entry);
	*now = (struct date){ cell[1], cell[2], cell[3], cell[4], cell[5], cell[6] };
	return !cell[0];
}

static enum cpu_state cpu_state(u32 id)
{
	u32 state = rtas_call(rtas.query_cpu, 2, CELLS(id));

	return state == FAILED ? CPU_UNKNOWN : state ? CPU_RUNNING : CPU_STOPPED;
}

static bool start_cpu(u32 id, void (*entry)(void))
{
	return rtas_call(rtas.start_cpu, 1, CELLS(id, CELL(entry), id)) != FAILED;
}

/* The one RTAS call that may overlap with another. */
static void stop_self(void)
{
	rtas_call(rtas.stop_self, 1, NULL, 0);
}

static void leave(enum exit_mode how)
{
	if (how == EXIT_POWEROFF)
		rtas_call(rtas.power_off, 1, CELLS(FAILED, FAILED)); /* any source may power on */
	else if (how == EXIT_REBOOT)
		rtas_call(rtas.reboot, 1, NULL, 0);
	else if (how == EXIT_RETURN)
		client("exit", 0, NULL, 0);
}

static void find_consoles(void)
{
	node chosen = find("/chosen"), vty = is_hypervisor() ? 0 : child(find("/vdevice"));
	u32 output = tree_cell(chosen, "stdout", 0);
	node console = output ? or_none(client("instance-to-package", 1, CELLS(output))) : 0;

	while (vty && !tree_string_is(vty, "compatible", "hvterm1"))
		vty = sibling(vty);
	/* VOF discards what is written through it, so a terminal is always driven directly. */
	if (vty && tree_string_is(console, "compatible", "hvterm1")) {
		vty = console;
	} else {
		screen = output;
		keyboard = tree_cell(chosen, "stdin", 0);
	}
	terminal = tree_cell(vty, "reg", 0);
	open_firmware.console = !terminal ? "Open Firmware"
				: screen  ? "hypervisor terminal and Open Firmware"
					  : "hypervisor terminal";
}

static void start_rtas(void)
{
	node services = find("/rtas");
	u32 size = tree_cell(services, "rtas-size", 0);
	u32 instance = size ? or_none(client("open", 1, CELLS(CELL("/rtas")))) : 0;

	rtas.base = instance ? CELL(alloc(size, PAGE_SIZE)) : 0;
	if (rtas.base)
		rtas.entry = or_none(client("call-method", 2,
					    CELLS(CELL("instantiate-rtas"), instance, rtas.base)));
	rtas.query_cpu = tree_cell(services, "query-cpu-stopped-state", FAILED);
	rtas.start_cpu = tree_cell(services, "start-cpu", FAILED);
	rtas.stop_self = tree_cell(services, "stop-self", FAILED);
	rtas.power_off = tree_cell(services, "power-off", FAILED);
	rtas.reboot = tree_cell(services, "system-reboot", FAILED);
	rtas.time_of_day = tree_cell(services, "get-time-of-day", FAILED);
	if (rtas.stop_self == FAILED || rtas.query_cpu == FAILED)
		open_firmware.stop_self = NULL;
}

void open_firmware_start(uintptr_t client_interface)
{
	client_entry = client_interface;
	open_firmware = (struct firmware){
		.settings_place = "on the boot volume",
		.find = find,
		.child = child,
		.sibling = sibling,
		.property = property,
		.describe = describe,
		.write = write,
		.key_pressed = key_pressed,
		.alloc = alloc,
		.read_clock = read_clock,
		.read_settings = read_settings,
		.cpu_state = cpu_state,
		.start_cpu = start_cpu,
		.stop_self = stop_self,
		.leave = leave,
	};
	firmware = &open_firmware;
	/* Not every loader claims the image; this fails, harmlessly, where one has. */
	client("claim", 1, CELLS(CELL(image_start), CELL(image_end) - CELL(image_start), 0));
	find_consoles();
	start_rtas();
}
