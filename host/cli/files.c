#include "host/cli/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program_folder(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);

	if (!program)
		cli_die(STATUS_USAGE, "cannot find this program's folder; is /proc mounted?");
	return g_path_get_dirname(program);
}

static bool in_build_tree(const char *folder)
{
	g_autofree char *generated = g_build_filename(folder, "generated", "version.h", NULL);

	return g_file_test(generated, G_FILE_TEST_EXISTS);
}

char *files_companion(const char *name)
{
	g_autofree char *folder = program_folder();
	g_autofree char *beside = g_build_filename(folder, name, NULL);
	g_autofree char *library = g_canonicalize_filename("../lib/pmucheck", folder);
	char *path = in_build_tree(folder) || !access(beside, F_OK)
			     ? g_steal_pointer(&beside)
			     : g_build_filename(library, name, NULL);

	if (access(path, R_OK))
		cli_die(STATUS_USAGE, "cannot read %s: %s; run make, or install again", path,
			g_strerror(errno));
	return path;
}

char *files_cache(void)
{
	const char *chosen = g_getenv("PMUCHECK_CACHE");
	g_autofree char *folder = program_folder();

	if (chosen && *chosen)
		return g_strdup(chosen);
	if (in_build_tree(folder))
		return g_build_filename(folder, "states", NULL);
	return g_build_filename(g_get_user_cache_dir(), "pmucheck", NULL);
}

GBytes *files_read(const char *path, size_t most)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "rbe") : stdin;
	char *data = g_malloc(most + 1);
	size_t size = file ? fread(data, 1, most + 1, file) : 0;

	if (!file || ferror(file))
		cli_die(STATUS_USAGE, "cannot read %s: %s", path, g_strerror(errno));
	if (size > most)
		cli_die(STATUS_USAGE, "%s is larger than %zu KiB", path, most >> 10);
	if (file != stdin)
		fclose(file);
	return g_bytes_new_take(data, size);
}

int files_scratch(const void *data, size_t size)
{
	int fd = memfd_create("pmucheck", 0);

	if (fd < 0 || (size && pwrite(fd, data, size, 0) != (ssize_t)size))
		cli_die(STATUS_INCOMPLETE, "cannot make a scratch file: %s", g_strerror(errno));
	return fd;
}

char *files_fd_path(int fd)
{
	return g_strdup_printf("/proc/self/fd/%d", fd);
}

void files_run(GStrvBuilder *builder, const char *package, int output)
{
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	int errors = files_scratch(NULL, 0), status;
	char complaint[256] = "";
	GPid pid;

	if (!g_spawn_async_with_fds(NULL, argv, NULL,
				    G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
					    G_SPAWN_DO_NOT_REAP_CHILD,
				    NULL, NULL, &pid, -1, output < 0 ? errors : output, errors,
				    NULL))
		cli_die(STATUS_USAGE, "cannot run %s; install the package %s", argv[0], package);
	if (waitpid(pid, &status, 0) != pid || status) {
		if (pread(errors, complaint, sizeof(complaint) - 1, 0) < 0)
			complaint[0] = '\0';
		cli_die(STATUS_INCOMPLETE, "%s failed: %s", argv[0],
			g_strdelimit(g_strstrip(complaint), "\n", ' '));
	}
	close(errors);
}
