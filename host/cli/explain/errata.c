/* The firmware's own list of errata, as far as they can show in a failed check. */
#include "arch/x86/errata.h"
#include "host/cli/explain/explain.h"
#include "lib/catalogue.h"

#define PARTS_NAMED 4
#define CORE_TYPE_ATOM 0x20U /* CPUID.1AH:EAX[31:24] */
#define CORE_TYPE_CORE 0x40U

/* From "... model=06_97 stepping=2 microcode=0x12 core=P.1", which every release prints. Only AMD's
 * parts have "ibs=" among their capabilities. */
static struct x86_caps caps_in_log(const struct log *log, const struct cpu_group *cpu)
{
	const char *name = cpu->name;
	struct x86_caps caps = { .hypervisor = log_fact(log, "hypervisor") };
	struct span core = word_value(name, "core");
	char *model;

	caps.family = (u32)g_ascii_strtoull(word_value(name, "model").at, &model, 16);
	caps.model = *model == '_' ? (u32)g_ascii_strtoull(model + 1, NULL, 16) : 0;
	caps.stepping = (u32)g_ascii_strtoull(word_value(name, "stepping").at, NULL, 10);
	caps.microcode = (u32)g_ascii_strtoull(word_value(name, "microcode").at, NULL, 16);
	if (span_has(core, '.'))
		caps.core.eax = (*core.at == 'P' ? CORE_TYPE_CORE : CORE_TYPE_ATOM) << 24 |
				(u32)g_ascii_strtoull(strchr(core.at, '.') + 1, NULL, 10);
	caps.bits = word_value(cpu->caps, "ibs").length ? CAP_AMD : CAP_INTEL;
	return caps;
}

static bool is_of_amd(const struct erratum *row)
{
	static const struct {
		enum x86_model_name model;
		enum x86_core core;
	} parts[] = {
#define INTEL(...)
#define AMD(name, words, core, ...) { MODEL_##name, CORE_##core },
#include "arch/x86/models.def"
#undef INTEL
#undef AMD
	};

	for (size_t i = 0; i < COUNT(parts); i++) {
		if (row->model == parts[i].model || row->core == parts[i].core)
			return true;
	}
	return false;
}

static void print_other_parts(FILE *out, enum erratum_name name)
{
	size_t count = 0;

	for (const struct erratum *row = erratum_rows(name); row->id; row++) {
		if (count++ < PARTS_NAMED)
			fprintf(out, "%s%s (%s)",
				count > 1 ? ", " : "    Of other parts: ", row->id,
				model_row_name(row->model, row->core));
	}
	if (count > PARTS_NAMED)
		fprintf(out, " and %zu more", count - PARTS_NAMED);
	fputc('\n', out);
}

void explain_errata(FILE *out, const struct log *log, const char *id, const struct cpu_group *cpu)
{
	const char *heading = "\n  Errata that can show in this check\n";
	struct x86_caps caps;

	if (!cpu || !word_value(cpu->name, "model").length)
		return;
	caps = caps_in_log(log, cpu);
	for (int of_this_part = 1; of_this_part >= 0; of_this_part--) {
		for (enum erratum_name name = 0; name < ERRATUM_COUNT; name++) {
			struct symptom symptom = erratum_symptom(name);
			const struct erratum *row = erratum_of(&caps, name);

			if (!symptom.checks || !globs_match(symptom.checks, id) ||
			    !!row != of_this_part)
				continue;
			if (!row && is_of_amd(erratum_rows(name)) != (caps.bits == CAP_AMD))
				continue;
			fputs(heading, out);
			heading = "";
			if (row)
				fprintf(out, "    Of this part: %s\n", row->id);
			else
				print_other_parts(out, name);
			fprintf(out, "      %s\n", symptom.words);
		}
	}
}
