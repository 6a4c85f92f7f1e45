#include "host/cli/explain/symbols.h"

#include <gelf.h>

#include "host/cli/files.h"
#include "host/cli/report/machine.h"

#define SYMBOLS_SIZE_MAX ((size_t)64 << 20)
#define NOTE_HEADER_SIZE 16 /* before the bytes of the linker's build id */
#define BUILD_ID_SIZE 8	    /* that the report gives */
#define IMAGE_SIZE_MAX MIB(256)

static u64 address_of(const struct symbols *s, const char *name)
{
	for (guint i = 0; i < s->list->len; i++) {
		if (!strcmp(g_array_index(s->list, struct symbol, i).name, name))
			return g_array_index(s->list, struct symbol, i).address;
	}
	return 0;
}

/* A section's bytes in the file, or NULL if it has none there. */
static const u8 *section_bytes(const struct symbols *s, const GElf_Shdr *header)
{
	gsize size;
	const u8 *file = g_bytes_get_data(s->file, &size);

	if (header->sh_type == SHT_NOBITS || header->sh_offset > size ||
	    header->sh_size > size - header->sh_offset)
		return NULL;
	return file + header->sh_offset;
}

static void read_symbol_table(struct symbols *s, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, strings, entry.st_name);
		int type = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = { .address = entry.st_value };

		/* nasm names the labels within a macro "..@12.again". */
		if (!name || !*name || *name == '.' || type > STT_FUNC || !g_str_is_ascii(name) ||
		    (entry.st_shndx == SHN_ABS && !g_str_has_prefix(name, "image_")))
			continue;
		symbol.name = g_string_chunk_insert(s->names, name);
		symbol.rank = g_str_has_suffix(name, "_end") ? 0 : strchr(name, '.') ? 1 : 2;
		g_array_append_val(s->list, symbol);
	}
}

static bool read_elf(struct symbols *s, Elf *elf)
{
	GElf_Ehdr file;
	GElf_Shdr header;

	if (!elf || !gelf_getehdr(elf, &file))
		return false;
	s->is_power = file.e_machine == EM_PPC64;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type == SHT_SYMTAB)
			read_symbol_table(s, elf, section, header.sh_link);
		if (header.sh_flags & SHF_EXECINSTR && !s->code && section_bytes(s, &header)) {
			s->code = section_bytes(s, &header);
			s->code_start = header.sh_addr;
			s->code_size = header.sh_size;
		}
	}
	s->start = address_of(s, "image_start");
	s->end = address_of(s, "image_end");
	return s->code && s->end - s->start - 1 < IMAGE_SIZE_MAX;
}

/* The build id as the report gives it, or an empty string. */
static char *read_build_id(const struct symbols *s, Elf *elf)
{
	u64 address = address_of(s, "build_id_note") + NOTE_HEADER_SIZE;
	GString *id = g_string_new(NULL);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const u8 *bytes = section_bytes(s, &header);
		u64 offset = address - header.sh_addr;

		if (!bytes || !(header.sh_flags & SHF_ALLOC) || offset >= header.sh_size ||
		    header.sh_size - offset < BUILD_ID_SIZE)
			continue;
		for (size_t i = 0; i < BUILD_ID_SIZE; i++)
			g_string_append_printf(id, "%02x", bytes[offset + i]);
	}
	return g_string_free(id, FALSE);
}

/* The first release gave no build id, so its version and commit have to do. */
static bool is_same_build(const struct symbols *s, Elf *elf, const struct log *log)
{
	struct span wanted = word_value(log_fact(log, "image"), "id");
	const char *build = log_fact(log, "build");
	g_autofree char *id = read_build_id(s, elf);
	g_autofree char *version = g_strndup(build, strcspn(build, " "));

	if (wanted.length || *id)
		return span_is(wanted, id);
	return s->is_power == !!strstr(build, "arch ppc") &&
	       memmem(g_bytes_get_data(s->file, NULL), g_bytes_get_size(s->file), version,
		      strlen(version) + 1);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return a->address == b->address ? a->rank - b->rank : a->address < b->address ? -1 : 1;
}

static void relocate(struct symbols *s, u64 start)
{
	u64 shift = start - s->start;

	s->start += shift;
	s->end += shift;
	s->code_start += shift;
	for (guint i = 0; i < s->list->len; i++)
		g_array_index(s->list, struct symbol, i).address += shift;
	g_array_sort(s->list, compare_symbols);
}

struct symbols *symbols_load(const struct log *log, const char *path, char **why)
{
	const char *image = log_fact(log, "image"), *build = log_fact(log, "build");
	g_autofree char *installed = NULL;
	struct symbols *s;
	Elf *elf;

	*why = NULL;
	if (!image || !build) {
		*why = g_strdup("the log does not say which firmware was loaded where");
		return NULL;
	}
	if (!path)
		path = installed = files_companion(strstr(build, "arch ppc") ? "pmucheck-ppc.sym"
									     : "pmucheck-x86.sym");
	s = g_new0(struct symbols, 1);
	s->file = files_read(path, SYMBOLS_SIZE_MAX);
	s->list = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	s->names = g_string_chunk_new(KIB(64));
	elf_version(EV_CURRENT);
	elf = elf_memory((char *)g_bytes_get_data(s->file, NULL), g_bytes_get_size(s->file));
	if (!read_elf(s, elf))
		*why = g_strdup_printf("%s does not hold the symbols of a pmucheck firmware",
				       installed ? "the installation" : path);
	else if (!is_same_build(s, elf, log))
		*why = g_strdup_printf(
			"%s are of another build than the log's (%s); give that build's with --symbols",
			installed ? "the installed symbols" : "those symbols", build);
	elf_end(elf);
	if (*why)
		g_clear_pointer(&s, symbols_free);
	else
		relocate(s, g_ascii_strtoull(image, NULL, 16));
	return s;
}

void symbols_free(struct symbols *s)
{
	g_bytes_unref(s->file);
	g_array_unref(s->list);
	g_string_chunk_free(s->names);
	g_free(s);
}

const struct symbol *symbols_find(const struct symbols *s, u64 address)
{
	guint low = 0, high;

	if (!s || address < s->code_start || address >= s->end)
		return NULL;
	for (high = s->list->len; low < high;) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(s->list, struct symbol, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &g_array_index(s->list, struct symbol, low - 1) : NULL;
}

bool next_address(const char **text, u64 *address)
{
	const char *number = strstr(*text, "0x");
	char *end;

	if (!number)
		return false;
	*address = g_ascii_strtoull(number, &end, 16);
	*text = end;
	return true;
}

void symbols_print(FILE *out, const struct symbols *s, const char *text)
{
	u64 address;

	for (const char *done = text; next_address(&text, &address); done = text) {
		const struct symbol *symbol = symbols_find(s, address);

		fwrite(done, 1, (size_t)(text - done), out);
		if (symbol && address == symbol->address)
			fprintf(out, " <%s>", symbol->name);
		else if (symbol)
			fprintf(out, " <%s+0x%llx>", symbol->name, address - symbol->address);
	}
	fputs(text, out);
}
