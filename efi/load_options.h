/* Tells settings in UEFI load options from the junk that boot managers also pass. */
#ifndef EFI_LOAD_OPTIONS_H
#define EFI_LOAD_OPTIONS_H

#include "lib/text.h"

/* Adds the words in UTF-8, without a leading program name. Adds nothing and is false for junk. */
bool load_options_words(const u8 *data, size_t size, struct text *words);

void add_as_utf8(struct text *text, u16 character);

#endif
