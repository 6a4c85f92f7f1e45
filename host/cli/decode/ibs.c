/* `pmucheck decode ibs`: lists the IBS samples that the firmware kept. */
#include <errno.h>
#include <stdio.h>

#include "host/cli/cli.h"
#include "host/cli/report/failure.h"
#include "lib/decode/ibs.h"

static int list(FILE *in, const char *name)
{
	for (u64 offset = 0; !ferror(stdout); offset += IBS_SAMPLE_SIZE) {
		u8 bytes[IBS_SAMPLE_SIZE];
		char lines[IBS_TEXT_SIZE];
		struct text text = TEXT(lines);
		struct ibs_sample sample;
		const size_t size = fread(bytes, 1, sizeof(bytes), in);

		if (ferror(in))
			cli_die(STATUS_USAGE, "cannot read %s: %s", name, g_strerror(errno));
		if (!size && !offset)
			cli_die(STATUS_USAGE, "%s is empty", name);
		if (!size)
			break;
		if (size < sizeof(bytes) || !ibs_read(bytes, &sample)) {
			cli_say("%s: offset 0x%llx (%llu): %s", name, offset, offset,
				size < sizeof(bytes)
					? "it ends inside a sample"
					: "this is no IBS sample as pmucheck keeps them");
			return STATUS_FAIL;
		}
		ibs_format(&sample, &text);
		printf("%010llx  sample %llu %s", offset, offset / IBS_SAMPLE_SIZE, lines);
	}
	return STATUS_PASS;
}

int decode_ibs_main(int argc, char **argv)
{
	g_autofree char *buffer = NULL, *name = NULL;
	const GOptionEntry options[] = { BUFFER_OPTION(&buffer), G_OPTION_ENTRY_NULL };

	cli_options(
		&argc, &argv, options, "FILE",
		"Lists the IBS samples that a check kept. FILE is a dump, a log that carries one,\n"
		"or - for standard input.\n"
		"Exits 1, with the offset, at a sample that is cut short or malformed.");
	if (argc != 2)
		cli_die(STATUS_USAGE, "decode ibs takes one FILE (see --help)");

	FILE *in = fdopen(buffer_open(argv[1], "ibs", buffer, &name), "rb");

	if (!in)
		cli_die(STATUS_USAGE, "cannot open %s: %s", name, g_strerror(errno));

	const int status = list(in, name);

	fclose(in);
	return status;
}
