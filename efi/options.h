/* Where settings come from: pmucheck.cfg, then the shell's arguments or the load options. */
#ifndef EFI_OPTIONS_H
#define EFI_OPTIONS_H

#include "lib/settings.h"

void options_read(struct settings *settings);

/* The report's line on where they came from. */
void options_describe(void);

bool options_from_shell(void);

#endif
