/* The files of a bundle that are made from a log. Each function returns a new string. */
#ifndef HOST_CLI_BUNDLE_BUNDLE_H
#define HOST_CLI_BUNDLE_BUNDLE_H

#include "host/cli/report/log.h"

/* The report without the serial number, UUID and asset tag. An intact one stays intact. */
GString *anonymous_report(const struct log *log);

/* A CPU file for `run --cpu`, or NULL if the log has no CPUID leaves. */
GString *cpu_file(const struct log *log);

#endif
